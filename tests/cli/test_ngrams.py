"""N-grams and mixtures, as a user runs them."""

import re
import shutil
from pathlib import Path

import pytest

import slm
from slm.lm.storage import save_model
from tests.cli.test_commands import fields, run
from tests.lm.test_arpa import CLEAN
from tests.tiny import random_model
from tests.tiny_ngrams import FIXTURES, synthetic_text

RAW = "W1, w2. Don't w3!\n" * 9


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("train", "dev", "test")):
        Path(name).write_text("\n".join(map(" ".join, synthetic_text(60, seed=seed))))
    save_model(random_model(), "slm")
    Path("hi.arpa").write_text(CLEAN, "utf-8")
    run("ngram", "train", "--like", "slm", "-o", "like")


@pytest.mark.parametrize("output", ["out", "out.arpa", "out.arpa.gz"])
def test_an_ngram_works_wherever_a_model_does(output):
    run("ngram", "dev", "-o", output)
    made = fields("ngram", "train", "-o", output, "--order", 4, "--dev", "dev")
    assert fields("ppl", output, "dev")["ppl"] == pytest.approx(made["dev_ppl"])
    assert fields("info", output)["ngrams"] == made["ngrams"]
    assert "order:4" in run("info", output).stdout
    assert sum(p for _, p in fields("next", output, "w1", "--top", 0)["words"]) == pytest.approx(1)
    assert run("text", "-", "--model", output, stdin="w1 W1 .").stdout == "w1 <unk> <unk>\n"
    assert "no parses" in run("parse", output, "test", status=1).stderr


def test_an_arpa_file_may_be_piped():
    assert fields("ppl", "-", "test", stdin=CLEAN)["ppl"] == fields("ppl", "hi.arpa", "test")["ppl"]


def test_like_borrows_how_text_is_read():
    def reading(model):
        return run("text", "-", "--raw", "--model", model, stdin="W1, w9 w2.").stdout

    run("ngram", "train", "--like", "slm", "--own-vocab", "-o", "own")
    Path("words").write_text("W9 7\n")
    run("ngram", "train", "--like", "slm", "--vocab", "words", "-o", "listed")
    assert reading("like") == reading("slm") == "w1 <unk> w2\n"
    assert (reading("own"), reading("listed")) == ("w1 w9 w2\n", "<unk> w9 <unk>\n")
    assert "no normaliser" in run("ngram", "train", "--like", "slm", "-o", "a.arpa").stderr


def test_raw_is_advised_and_then_stored():
    assert "--raw" in run("ngram", "-", "-o", "out", stdin=RAW).stderr
    assert fields("next", "out", "Don't")["prefix"] == ["Don't"]
    assert "--raw" not in run("ngram", "-", "-o", "out", "--raw", stdin=RAW).stderr
    assert fields("next", "out", "Don't")["prefix"] == ["Do", "n't"]


def test_mix_weight_is_the_mixed_in_model_s():
    mixed = fields("ppl", "slm", "test", "--mix", "like", "--mix-weight", 1)
    assert mixed["weights"] == [0, 1]
    for member, name in zip(mixed["members"], ("slm", "like"), strict=True):
        alone = fields("ppl", name, "test") | {"seconds": member["seconds"]}
        assert alone.items() <= member.items()
    assert mixed["ppl"] == mixed["members"][1]["ppl"]
    assert fields("ppl", "slm", "test", "--mix", "like")["weights"] == [0.5, 0.5]


def test_a_saved_mixture_is_the_tuned_one():
    run("ngram", "train", "--order", 2, "-o", "own.arpa")
    flags = "--mix", "like", "--mix", "own.arpa", "--tune", "dev", "--depth", 2
    tuned = fields("ppl", "slm", "test", *flags)
    result = run("mix", "slm", "like", "own.arpa", *flags[4:], "-o", "mix")
    assert "vocabularies differ" in result.stderr
    Path("own.arpa").unlink()
    saved = fields("ppl", "mix", "test")
    assert (saved["ppl"], saved["weights"]) == (tuned["ppl"], tuned["weights"])
    rows = run("ppl", "mix", "test").stdout.splitlines()[:5]
    assert [row.split()[0] for row in rows] == ["model", "slm", "like", "own.arpa", "mixture"]
    assert f"{tuned['members'][0]['ppl_union']:.2f}" in rows[1]
    kinds = [member["kind"] for member in fields("info", "mix")["members"]]
    assert kinds == ["structured", "ngram", "arpa"]


def test_a_binary_asks_for_its_words_only_when_they_are_needed():
    pytest.importorskip("kenlm")
    shutil.copy(FIXTURES / "synthetic.trie.bin", "bin")
    assert fields("info", "bin")["vocab_size"] is None
    assert run("text", "-", "--model", "bin", stdin="w1 x").stdout == "w1 <unk>\n"
    for command in (("next", "bin", "w1"), ("ppl", "slm", "test", "--mix", "bin")):
        assert "--words FILE" in run(*command, status=1).stderr
        run(*command, "--words", "train")
    run("mix", "slm", "bin", "--weight", 0.5, "--weight", 0.5, "--words", "train", "-o", "mix")
    assert sum(p for _, p in fields("next", "mix", "", "--top", 0)["words"]) == pytest.approx(1)


def test_per_word_is_srilm_s_debug_2():
    Path("hi.arpa").write_text(CLEAN.replace("-0.1", "-1").replace("-0.2\n", "-1\n"), "utf-8")
    Path("t.txt").write_text("hi ho\n\n")
    totals = "1 sentences, 2 words, 0 OOVs\n0 zeroprobs, logprob= -3.5 ppl= 14.68 ppl1= 56.23\n"
    printed = run("ppl", "hi.arpa", "t.txt", "--per-word").stdout
    assert re.sub(r"\d\.\d{5,}|\d\d\.\d+", lambda n: f"{float(n[0]):.4g}", printed) == (
        "hi ho\n"
        "\tp( hi | <s> ) \t= [2gram] 0.1 [ -1 ]\n"
        "\tp( <unk> | hi ...) \t= [1gram] 0.01 [ -2 ]\n"
        "\tp( </s> | <unk> ...) \t= [1gram] 0.3162 [ -0.5 ]\n"
        f"{totals}\nfile t.txt: {totals}"
    )
    (sentence,) = fields("ppl", "hi.arpa", "t.txt", "--per-word")["per_word"]
    assert sentence == {"words": ["hi", "ho"], "logprobs10": pytest.approx([-1, -2, -0.5])}
    assert "= [slm] " in run("ppl", "slm", "test", "--per-word").stdout


def test_per_word_leaves_unknown_words_unscored_in_a_closed_vocabulary():
    Path("hi.arpa").write_text(CLEAN.replace("<unk>", "other"), "utf-8")
    lines = run("ppl", "hi.arpa", "-", "--per-word", stdin="ho").stdout.splitlines()
    assert lines[1] == "\tp( <unk> | <s> ) \t= [OOV] 0 [ -inf ]"
    assert lines[3] == "1 sentences, 1 words, 1 OOVs"
    assert lines[4] == "0 zeroprobs, logprob= -0.5 ppl= 3.162278 ppl1= undefined"


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("ngram train -o dev", 1, "is not a model"),
        ("ngram train -o missing/a.arpa", 1, "folder does not exist"),
        ("ngram - -o hi.arpa", 1, "no words"),
        ("ngram train -o like --dev -", 1, "no words"),
        ("ngram train -o like --order 0", 2, "--order"),
        ("ppl slm test --mix like --mix-weight 1.5", 1, "from 0 to 1"),
        ("ppl slm test --mix like --mix-weight nan", 1, "from 0 to 1"),
        ("ppl slm test --mix like --mix like --mix-weight .6 --mix-weight .6", 1, "sum to 1.2"),
        ("ppl slm test --mix-weight .6", 2, "one --mix-weight for each"),
        ("ppl slm test --tune dev", 2, "--mix"),
        ("ppl slm test --mix like --tune -", 1, "no words to tune"),
        ("ppl slm - --mix like", 1, "no words"),
        ("ppl missing test", 1, "missing: "),
        ("ppl . test", 1, "cannot be read"),
        ("mix slm like -o like", 2, "--tune"),
        ("mix slm like --tune dev -o hi.arpa", 2, "ARPA"),
        ("mix slm like --weight .6 --weight .6 -o like", 1, "sum to 1.2"),
    ],
)
def test_a_refusal_spares_every_file(command, status, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run(*command.split(), status=status, stdin="\n").stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("name", ["ptb_mikolov/ptb.valid.txt", "book_text/dev.txt"])
def test_tokenised_corpora_draw_no_advice(data_dir, name):
    assert run("ngram", data_dir / name, "-o", "out").stderr == ""


@pytest.mark.parametrize("model_encoding", ["utf-8", "koi8-r"])
def test_the_named_encoding_reads_the_text_and_spares_a_utf_8_model(tmp_path, model_encoding):
    text, model = tmp_path / "text", tmp_path / "model.arpa"
    text.write_text("кот спит дома\n", "koi8-r")
    run("ngram", text, "--encoding", "koi8-r", "-o", model)
    model.write_text(model.read_text("utf-8"), model_encoding)
    scored = fields("ppl", model, text, "--encoding", "koi8-r", "--per-word")
    assert (scored["oovs"], scored["per_word"][0]["words"]) == (0, ["кот", "спит", "дома"])
    assert "'koi9' is not an encoding" in run("text", text, "--encoding", "koi9", status=1).stderr


def write_arpa(words):
    """Each word has a score of its own, alone and after `d`."""
    unigrams = "".join(f"-{at}.1\t{word}\t-0.2\n" for at, word in enumerate(["d", *words]))
    bigrams = "".join(f"-0.{at}\td {word}\n" for at, word in enumerate(words, 1))
    Path("lm.arpa").write_bytes(
        f"\\data\\\nngram 1={len(words) + 4}\nngram 2={len(words)}\n\n\\1-grams:\n"
        f"-9\t<unk>\t0\n-99\t<s>\t0\n-1\t</s>\t0\n{unigrams}\n"
        f"\\2-grams:\n{bigrams}\n\\end\\\n".encode()
    )


@pytest.mark.parametrize(
    "words",
    [
        [";", "\u037e"],
        ["cafe\u0301", "caf\xe9"],
        ["\u212b", "A\u030a"],
        ["\uf900", "\u8c48", "e\u0301"],
        ["sank", "\fsank", "end\fnext", "sank\v", "\f"],
        ["a", "a\x1c", "a\x85", "a\xa0b", "\u2028", "\u2000", "\u2002"],
    ],
)
def test_words_that_an_arpa_file_keeps_apart_score_as_in_kenlm(words):
    kenlm = pytest.importorskip("kenlm")
    write_arpa(words)
    lines = [f"d {word} {word}" for word in words]
    Path("text").write_bytes("\n".join(lines).encode())
    expected = list(map(kenlm.Model("lm.arpa").score, lines))
    assert list(map(slm.load("lm.arpa").score, lines)) == pytest.approx(expected, abs=1e-5)
    run("mix", "lm.arpa", "lm.arpa", "--weight", 0.5, "--weight", 0.5, "-o", "mix.slm")
    for model in ("lm.arpa", "mix.slm"):
        scored = fields("ppl", model, "text", "--per-word")["per_word"]
        assert [sum(each["logprobs10"]) for each in scored] == pytest.approx(expected, abs=1e-5)
    assert "repeats" not in run("info", "lm.arpa").stderr


@pytest.mark.parametrize("others", [[], [";", "\u037e"]])
@pytest.mark.parametrize("listed", ["caf\xe9", "cafe\u0301"])
def test_a_word_with_one_spelling_is_found_however_its_accents_are_typed(listed, others):
    write_arpa([listed, *others])
    scored = fields("ppl", "lm.arpa", "-", stdin="d caf\xe9\nd cafe\u0301\n")
    assert (scored["oovs"], scored["logprob10"]) == (0, pytest.approx(2 * (-0.1 - 0.1 - 1.2)))
