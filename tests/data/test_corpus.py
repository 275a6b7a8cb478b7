import io
from collections import Counter
from itertools import islice

import pytest

from slm.data.corpus import Corpus, read_forests, read_sentences, split_sentence
from slm.data.moves import build, derive
from slm.data.text.normaliser import AS_TYPED, Normaliser
from slm.data.text.tokeniser import Tokeniser
from slm.data.trees.binarisation import clean, unbinarise
from slm.data.trees.brackets import read_brackets
from slm.data.trees.heads import HeadRules
from slm.io import expand_paths, read_lines
from slm.io.errors import InputError, SettingError

SAMPLE = 400  # trees
PAPER = Normaliser()
TOKENISER = Tokeniser.learn({"do": 1, "n't": 1, ".": 1})
TREES = "( (S (NP (-NONE- *)) (VP (VB Don't) (CD 2)) (. .)))\n( (X (. .)))\n"
CONLLU = "1\tGo\tgo\tVERB\tVB\t_\t0\troot\t_\t_\n"


@pytest.fixture
def source(tmp_path):
    def folder_of(*texts, **options):
        for number, text in enumerate(texts):
            (tmp_path / f"file{number}").write_text(text, encoding="utf-8")
        return Corpus((str(tmp_path),), **options)

    return folder_of


def forest_words(source, forms=None):
    forests = read_forests(source, PAPER, HeadRules.english(), forms)
    return [unbinarise(forest).words() for forest in forests]


def tokens(source, **options):
    return [sentence.tokens for sentence in read_sentences(source, PAPER, TOKENISER, **options)]


def test_each_file_has_its_own_format_and_only_text_is_tokenised(source):
    mixed = source(TREES, CONLLU, "Don't.\n\n(go)")
    assert tokens(mixed, raw=True) == [["don't", "N"], [], ["go"], ["do", "n't"], [], ["go"]]


def test_forests_count_their_leaves_as_typed(source):
    forms = Counter()
    assert forest_words(source(TREES, "\n", CONLLU), forms) == [["don't", "N"], [], ["go"]]
    assert forms == {"Don't": 1, "2": 1, ".": 2, "Go": 1}


def test_text_is_refused_where_trees_are_needed(source):
    with pytest.raises(InputError, match="file0: this is plain text"):
        forest_words(source("dogs bark"))


def test_a_format_can_be_forced(source):
    assert tokens(source("(S (A a))", format="text")) == [["(s", "(a", "a))"]]
    with pytest.raises(SettingError):
        source(format="xml")


def test_a_bad_tree_stops_the_reading_or_is_counted(source, caplog):
    texts = "( (S (A a)\n" + TREES, CONLLU.replace("\t0", "\t7") + "\n" + CONLLU
    with pytest.raises(InputError, match="file0:1: the tree opened here never closes"):
        tokens(source(*texts))
    assert forest_words(source(*texts, skip_bad=True)) == [["don't", "N"], [], ["go"]]
    assert len(caplog.records) == 1
    assert "Skipped 2 malformed trees" in caplog.text


def test_colour_codes_are_pointed_out(source, caplog):
    tokens(source("the \x1b[31mdog\x1b[0m barks"), raw=True)
    assert "file0 has a terminal's colour codes" in caplog.text


def test_standard_input_is_read_once(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(TREES.encode() * 50)))
    assert forest_words(Corpus(("-",))) == [["don't", "N"], []] * 50


@pytest.mark.parametrize("raw", [False, True])
def test_typed_tokens_stay_aligned_and_sentence_marks_go(raw):
    sentence = split_sentence("<s> Dogs , 2 <unk> </S>", PAPER, TOKENISER, raw)
    assert sentence == (["dogs", "N", "<unk>"], ["Dogs", "2", "<unk>"])


@pytest.mark.parametrize(
    ("line", "raw", "warnings"),
    [("We don't go.\n", False, 1), ("We don't go.\n", True, 0), ("We do n't go .\n", False, 0)],
)
@pytest.mark.parametrize("lines", [2, 3000])
def test_untokenised_text_gets_one_warning(source, caplog, line, raw, warnings, lines):
    tokens(source(line * lines), raw=raw)
    assert ["--raw" in message for message in caplog.messages] == [True] * warnings


@pytest.mark.parametrize(
    ("name", "trees", "leaves", "warnings"),
    [
        ("craft/dev.mrg.gz", 2780, 67_652, 0),
        ("ptb_sample", 3914, 94_084, 0),
        ("gum/dev.mrg.gz", 1575, 28_119, 0),
        ("masc", 5846, 95_857 - 900, 0),  # less its CODE leaves, and an untagged *PRO*-1
        ("naturalstories/all-parses.txt.penn", 485, 11_729, 1),
        ("sst/dev.txt", 1101, 21_274, 1),
        ("ud_english_ewt/dev.conllu.gz", 2001, 25_147, 0),
    ],
)
def test_a_real_treebank_goes_to_moves_and_back(data_dir, caplog, name, trees, leaves, warnings):
    source = Corpus((str(data_dir / name),))
    sentences = list(read_sentences(source, AS_TYPED))
    assert (len(sentences), sum(len(each.typed) for each in sentences)) == (trees, leaves)
    rules = HeadRules.english()
    forests = list(islice(read_forests(source, PAPER, rules), SAMPLE))
    assert [build(derive(forest)) for forest in forests] == forests
    restored = [unbinarise(forest) for forest in forests]
    expected = [PAPER.tokens(each.typed) for each in sentences[:SAMPLE]]
    assert [tree.words() for tree in restored] == expected
    if "conllu" not in name:
        paths = expand_paths(source.paths)
        written = (tree for path in paths for tree in read_brackets(read_lines(path), path))
        assert restored == [clean(tree, PAPER) for tree in islice(written, SAMPLE)]
    rules.warn_of_unknown_labels()
    assert len(caplog.records) == warnings
