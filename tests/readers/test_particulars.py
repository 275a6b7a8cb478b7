"""Forms that only some readers meet, and those that could be taken for something else."""

import io
import os

import pytest

import slm
from slm.data.corpus import Corpus, read_sentences
from slm.data.text.normaliser import Normaliser
from slm.data.trees.brackets import format_tree
from slm.data.trees.tree import Tree
from slm.io import data_files
from slm.io.errors import InputError
from slm.tasks.wer.references import compare_files
from slm.training.inputs import read_inputs
from slm.training.request import Request
from tests.readers import catalogue
from tests.readers.catalogue import TREES, saved

ODD_WORDS = ["f(x)", ")", "a\xa0b", "a\u2028b", "\x85c", "d\x1c", "e\u3000f", "\\end\\", "#"]


@pytest.mark.parametrize(
    ("read", "typed", "clean"),
    [
        ("text", "<s> a b </s>\n<S> c", "a b\nc"),
        ("references", "<s> a b </s> (u1)", "u1 a b"),
        ("references", 'u1,"a, b"\nu2,5 c', "u1 a, b\nu2 5 c"),
        ("references", '{"ID": "u1", "Text": "a"}', "u1 a"),
        ("examples", "text,label\n<s> a b </s>,1", "text,label\na b,1"),
        ("decoded", "0 ||| <s> a </s> ||| f= 1 ||| -1", "0\ta\t-1"),
        ("decoded", "0 ||| a|DT|a b|NN|b ||| f= 1 ||| -1", "0\ta b\t-1"),
        ("decoded", "0 ||| a|b | c|UNK|UNK ||| f= 1 ||| -1", "0\ta|b | c\t-1"),
        ("decoded", "7\t-1\t5 dogs\n7\t-2\t9 dogs", "id,text,score\n7,5 dogs,-1\n7,9 dogs,-2"),
        ("stimuli", "word,rt\nIn,1\nTotal,7", "In Total"),
        ("pairs", "good,bad\na,b\nTotal,", "good,bad\na,b"),
        ("vocabulary", "     12 a\n      3 b", "a\nb"),
        ("vocabulary", 'a,12\n",",5\n"b,c",3', "a\nb,c"),
        ("vocabulary", "word\t5\na\t3", "word\na"),
        ("vectors", "a 0,5 -1", "a 0.5 -1"),
    ],
)
def test_these_read_alike(read, typed, clean, tmp_path):
    one, other = (getattr(catalogue, read)(saved(tmp_path, {"f": x})) for x in (typed, clean))
    assert one == other


def test_curly_quotes_are_no_word_errors(tmp_path):
    saved(tmp_path, {"ref": "u1 don’t go", "hyp": "u1 don't"})
    errors = compare_files(str(tmp_path / "ref"), str(tmp_path / "hyp"), None)
    assert errors["u1"] == (1, 0, 1, 0)


def test_notes_are_passed_over_unless_asked_for_alone(tmp_path, caplog):
    names = ["00README", "LICENSE-MIT", "a.mrg", "license_plates.txt"]
    saved(tmp_path, dict.fromkeys(names, "(S (A a))") | {names[3]: "a note"})
    paths = [str(tmp_path / name) for name in names]
    assert data_files([str(tmp_path)]) == data_files(paths) == paths[2:]
    assert "LICENSE-MIT" in caplog.text
    assert data_files(paths[:1]) == paths[:1]
    list(read_sentences(Corpus((str(tmp_path),)), Normaliser()))
    assert "license_plates.txt is read as plain text" in caplog.text


@pytest.mark.parametrize(("dev", "trees"), [("dogs bark\n", False), (TREES, True)])
def test_piped_dev_data_is_told_by_its_content(dev, trees, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(dev.encode())))
    path = str(saved(tmp_path, {"f": TREES * 20}) / "f")
    inputs = read_inputs(Request(trees=(path,), dev=("-",)), None, tmp_path)
    assert inputs.held_out[0].sentences()[-1] == ["dogs", "bark"]
    assert (len(inputs.treebank.train) == 40) == trees


def test_odd_words_survive_a_tree_and_an_arpa_file(tmp_path):
    tree = Tree("S", [Tree("A", word=word) for word in ODD_WORDS])
    source = Corpus((str(saved(tmp_path, {"f": format_tree(tree)}) / "f"),))
    (sentence,) = read_sentences(source, Normaliser(True, True, True, version=1))
    assert sentence.tokens == ODD_WORDS
    model = slm.train_ngram([ODD_WORDS, ODD_WORDS[::-1]], 2)
    model.save(os.fsencode(tmp_path / "m.arpa"))
    loaded = slm.load(os.fsencode(tmp_path / "m.arpa"))
    assert loaded.vocabulary == model.vocabulary
    line = " ".join(ODD_WORDS)
    assert loaded.score(line) == pytest.approx(model.score(line), abs=1e-4)


@pytest.mark.parametrize("read", ["text", "stimuli"])
@pytest.mark.parametrize(
    ("text", "sign"),
    [
        ('{\n"text": "a b"}', "looks like JSON"),
        ("#BOS 1\nDer\tART\t--\nHund\tNN\t--", "has tabs"),
        ("item;Satz\n1;Er kam.", "looks like a table"),
        ("1,He came.\n2,She went.", "looks like a table"),
        ("".join(f"call-{n} hi there\n" for n in range(5)), "has an id on each line"),
        ("".join(f"{n},000 came, and {n} went\n" for n in range(5)), None),
    ],
)
def test_what_is_not_sentences_is_pointed_out(read, text, sign, tmp_path, caplog):
    getattr(catalogue, read)(saved(tmp_path, {"f": text}))
    assert sign in caplog.text if sign else not caplog.text


@pytest.mark.parametrize(
    ("read", "text", "warning"),
    [
        ("decoded", "u\ta\t-987\nu\tb\t-1,234", "f:2: the comma in -1,234"),
        ("decoded", 'id,text,score\nu,a,"-1,234"', "f:2: the comma in -1,234"),
        ("decoded", "u\ta\t-1,234\nu\tb\t-2,5", None),
        ("decoded", "id;text;score\nu;3,5;-1,234", "f:2: the comma in -1,234"),
        ("decoded", "u\t1,000 men\t-1\nu\tmen\t-2", None),
        ("references", "Run of May\nu1 a\nu2 b", "f:1: this is read as the utterance 'Run'"),
        ("stimuli", "word,rt\nIn,1\nall,2\nTotal,3", "f:4: the row 'Total' may hold totals"),
        ("references", "id,text\nu1,a\nSum,", "f:3: the row 'Sum' may hold totals"),
        ("examples", "text,label\na b,x\nMean,y", None),
        ("references", "ann a\nbob b", None),
    ],
)
def test_a_doubtful_reading_is_pointed_out(read, text, warning, tmp_path, caplog):
    getattr(catalogue, read)(saved(tmp_path, {"f": text}))
    assert warning in caplog.text if warning else not caplog.text


@pytest.mark.parametrize(
    ("read", "text", "remedy"),
    [
        ("text", "(A (B or C) is fine) they said", "--format text"),
        ("decoded", "u1,a,-1,5\nu1,b,-2,25", "a header of id, text and score"),
        ("vocabulary", "a, b, c", "a word a line"),
        ("vocabulary", '{\n"a": 1,\n"b": 2\n}', "a word a line"),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_remedy(read, text, remedy, tmp_path):
    with pytest.raises(InputError, match=remedy):
        getattr(catalogue, read)(saved(tmp_path, {"f": text}))
