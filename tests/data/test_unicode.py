"""Text in any script is read as Unicode says, and a stored model reads as it always did."""

import subprocess
import sys
from collections import Counter

import pytest

from slm.data.corpus import Corpus, read_blocks, split_sentence, words_by_chunk
from slm.data.text.mismatch import mismatch
from slm.data.text.normaliser import AS_TYPED, Normaliser
from slm.data.text.segmentation import sentence_spans, split_sentences
from slm.data.text.tokeniser import Tokeniser
from slm.data.text.vocabulary import UNKNOWN_ID, Vocabulary
from slm.io.errors import InputError

PAPER, ENGLISH = Normaliser(), Tokeniser.english()
FIRST_NORMALISER = dict.fromkeys(
    ["keep_punctuation", "keep_case", "keep_numbers", "as_typed"], False
)


def learn(leaves):
    """`_` stands for a space inside a word."""
    counts = Counter(leaf.replace("_", "\xa0") for leaf in leaves.split())
    return Tokeniser.from_json(Tokeniser.learn(counts).to_json())


def shown(tokens):
    return " ".join(tokens).replace("\xa0", "_")


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    "mark", "\xad\u034f\u061c\u200c\u200d\u200e\u202b\u2060\u2066\ufe0f\ufeff\U000e0041"
)
def test_invisible_characters_change_no_word(mark, raw):
    line = f"{mark}the {mark} mar{mark}ket{mark} cafe{mark}\u0301 1{mark}0 .{mark}"
    assert split_sentence(line, PAPER, ENGLISH, raw).tokens == ["the", "market", "café", "N"]


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("words", [["ខ្ញុំ", "ទៅ", "ផ្សារ"], ["the", "market"]])
def test_a_zero_width_space_parts_words(tmp_path, words, raw):
    line = "\u200b".join(words) + "\u200b \u200b"
    (tmp_path / "text").write_text(line, "utf-8")
    (block,) = read_blocks(Corpus((str(tmp_path / "text"),)), PAPER, ENGLISH, raw)
    assert block.sentences() == [words]
    assert split_sentence(line, PAPER, ENGLISH, raw).tokens == words
    assert words_by_chunk(line.split(), PAPER, ENGLISH if raw else None) == [words, []]


@pytest.mark.parametrize(
    "word",
    ["می\u200cخواهم", "क्\u200dष", "അവന്\u200d", "র\u200d্যাব", "ᠬᠠᠷ\u180eᠠ"],
)
def test_joiners_that_spell_a_word_stay(word):
    assert split_sentence(f"\u200c{word} \u200c", PAPER, ENGLISH, raw=True).tokens == [word]


def test_stray_joiners_go_and_an_emoji_keeps_its_own():
    forms = ["می\u200c\u200cخواهم\u200c", "👩\u200d🔬", "❤\ufe0f"]
    assert PAPER.tokens(forms) == ["می\u200cخواهم", "👩\u200d🔬", "❤"]


def test_text_that_is_taken_as_typed_keeps_them():
    assert split_sentence("a\xadb\u200bc", AS_TYPED).tokens == ["a\xadb\u200bc"]


def test_marks_that_invisible_characters_keep_apart_have_a_limit_too():
    with pytest.raises(InputError, match="combining marks"):
        PAPER.token("a" + "\u0301\u0323\xad" * 1000)


@pytest.mark.parametrize(
    "word", ["cel·les", "דו״ח", 'צה"ל', "ג׳ירפה", "וכו׳", "ինչո՞ւ", "գնա՛", "a‧b", "a‿b", "١٬٠٠٠٫٥"]
)
def test_no_word_is_cut_at_a_mark_inside_it(word):
    assert ENGLISH.split(f"({word}),") == ["(", word, ")", ","]


def test_an_emoji_is_one_token():
    emoji = ["👩🏽\u200d🔬", "👍🏿", "🇫🇷", "🇩🇪", "✅"]
    assert ENGLISH.split("hi" + "".join(emoji)) == ["hi", *emoji]


def test_the_same_marks_come_off_elsewhere():
    assert shown(ENGLISH.split('a· ·b 1·2 "שלום" a:b')) == 'a · · b 1 · 2 " שלום " a : b'


def test_the_dotted_capital_is_an_i_and_the_treebank_decides_on_the_other():
    forms = ["İnsan", "I\u0307NSAN", "Işık", "I"]
    english = PAPER.learn(Counter(["I", "like", "Diyarbakır", "İzmir"]))
    assert (english, english.tokens(forms)) == (PAPER, ["insan", "insan", "işık", "i"])
    turkish = Normaliser.from_json(PAPER.learn(Counter(["bir", "iki", "ışık"])).to_json())
    assert turkish.tokens(forms) == ["insan", "insan", "ışık", "ı"]
    assert turkish.name == "paper+turkic"


def test_words_that_hold_spaces_are_found():
    tokeniser = learn("học_sinh đọc tạp_chí học học_sinh_giỏi 10_000 t._ex. .")
    line = "Học sinh giỏi, học sinh học, sinh đọc (tạp\u202fchí) 25 500 7 500 t. ex. học"
    expected = "Học_sinh_giỏi , học_sinh học , sinh đọc ( tạp_chí ) 25_500 7 500 t._ex. học"
    assert shown(tokeniser.split(line)) == expected
    by_chunk = words_by_chunk(["học", "sinh.", "25", "500"], PAPER, tokeniser)
    assert list(map(shown, by_chunk)) == ["học_sinh", "", "N", ""]


def test_a_stray_space_in_a_leaf_joins_nothing():
    tokeniser = learn("10 mM " * 3 + "salt " * 500 + "10_mM 10_000")
    assert shown(tokeniser.split("10 mM 20 000")) == "10 mM 20_000"


@pytest.mark.parametrize(
    "text",
    [
        "بارش ہوئی۔ | ہم گھر گئے۔\u200f | 5 لوگ",
        "Նա եկավ։ | Ինչո՞ւ եկար։",
        "ሰላም ነው። | ደህና ነህ፧ | አዎ",
        "वह आया॥ | वह गई ।",
        "「来た。」 | 「 行く 。 」 | 雨",
        "რატომ? | არ ვიცი",
        "«Почему?» спросил он. | Да",
    ],
)
def test_sentences_end_at_any_scripts_stop(text):
    chunks = text.replace("|", "").split()
    assert " | ".join(" ".join(chunks[span]) for span in sentence_spans(chunks)) == text


def test_some_stops_need_no_space_after_them():
    assert split_sentences("「来た。」雨？！3.5 km") == [["「来た。」"], ["雨？！"], ["3.5", "km"]]


def test_a_stored_normaliser_keeps_its_rules():
    normaliser = Normaliser.from_json(FIRST_NORMALISER).learn(Counter(["ışık"]))
    assert (normaliser.to_json(), normaliser.name) == (FIRST_NORMALISER, "paper")
    words = split_sentence("İn I a\xadb a\u200bb \u200b a\\/b ٣٫٥", normaliser).tokens
    assert words == ["i\u0307n", "i", "a\xadb", "a\u200bb", "\u200b", "a\\/b", "٣٫٥"]


def test_a_stored_tokeniser_keeps_its_rules():
    stored = learn("học_sinh đọc").to_json()
    del stored["version"]
    tokeniser = Tokeniser.from_json(stored)
    assert tokeniser.to_json() == stored
    line = "học sinh học\xa0sinh cel·les a\u200bb"
    assert shown(tokeniser.split(line)) == "học sinh học_sinh cel · les a\u200bb"


@pytest.mark.parametrize("rules", [PAPER, ENGLISH])
def test_rules_of_a_later_version_are_refused(rules):
    with pytest.raises(ValueError, match="version 99"):
        rules.from_json(rules.to_json() | {"version": 99})


def test_a_word_is_sought_as_spelled_and_then_composed():
    vocabulary = Vocabulary(["é", ";", "\u037e"])
    assert vocabulary.ids(["e\u0301", ";", "\u037e", "è"]) == [4, 5, 6, UNKNOWN_ID]
    assert "e\u0301" in vocabulary


def test_ascii_text_needs_no_unicode_tables():
    check = (
        "import sys; from slm.data.corpus import *; "
        "split_sentence('We paid $5, (not 6).', Normaliser(), Tokeniser.english(), True); "
        "sys.exit('regex' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


@pytest.mark.parametrize(
    ("typed", "usual"),
    [
        ("long\u2010term non\u2011stop", "long-term non-stop"),
        ("don\u02bct", "don't"),
        ("\ufb01rst o\ufb03ce", "first office"),
        ("\uff24\uff2e\uff21 \uff76\uff9e", "DNA ガ"),
        ("\ufedb\ufe98\ufe90", "كتب"),
    ],
)
def test_a_variant_of_a_letter_or_mark_reads_as_the_usual_one(typed, usual):
    assert ENGLISH.split(typed) == ENGLISH.split(usual)
    assert PAPER.tokens(typed.split()) == usual.lower().split()
    assert Normaliser(version=1).tokens(typed.split()) == typed.lower().split()
    assert "".join(Tokeniser.english(1).split(typed)) == typed.replace(" ", "")


def test_signs_that_mean_something_else_stay():
    forms = ["m²", "5′", "µm", "™", "½", "a–b"]
    assert PAPER.tokens(forms) == forms


@pytest.mark.parametrize(
    "text",
    [
        "Τι κάνεις; | Πού είσαι ; | Εδώ. | We saw TNF-α; Δ fell; ωω rose",
        "ཡིན། | ང་",
        "Er ging. | „ Nein . “ | Sie kam. | » Ja . « | „Gut so . “ | “ Yes . ” | « Oui . » | Non",
        "Am 3. April kamen z.B. Hunde bzw. Katzen. | Berlin, 3. Mai. | He was 35. | Then",
    ],
)
def test_sentence_ends_that_depend_on_the_language(text):
    assert " | ".join(map(" ".join, split_sentences(text.replace("|", "")))) == text


@pytest.mark.parametrize(
    ("line", "normaliser", "tokeniser", "warns"),
    [
        ("the\xa0market", PAPER, ENGLISH, True),
        ("the\u2009market", AS_TYPED, None, True),
        ("bo\xadat", AS_TYPED, ENGLISH, True),
        ("boat\u200e", Normaliser(version=1), None, True),
        ("bo\xadat", PAPER, ENGLISH, False),
        ("học\xa0sinh", PAPER, learn("học_sinh đọc"), False),
        ("می\u200cخواهم\té", AS_TYPED, None, False),
    ],
)
def test_a_hidden_character_that_stays_in_a_word_is_shown(
    tmp_path, caplog, line, normaliser, tokeniser, warns
):
    (tmp_path / "text").write_text("so\n" * 30 + f"{line}\n" * 2, "utf-8")
    list(read_blocks(Corpus((str(tmp_path / "text"),)), normaliser, tokeniser))
    assert caplog.text.count(f"{line!r} is read as one word") == warns


def test_too_many_marks_are_refused_with_their_line(tmp_path):
    (tmp_path / "text").write_text("so\na" + "\u0301\xad\u0323\u034f" * 1000, "utf-8")
    with pytest.raises(InputError, match=r"text:2: .*combining marks"):
        list(read_blocks(Corpus((str(tmp_path / "text"),)), PAPER))


def test_words_that_would_be_joined_are_not_blamed_on_the_language():
    counts, tokeniser = Counter(học=5, sinh=5), learn("học_sinh đọc")
    assert mismatch(counts, "đọc".__eq__, unused_tokeniser=tokeniser).endswith("pass --raw")
