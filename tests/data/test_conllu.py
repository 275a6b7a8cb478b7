import pytest
from hypothesis import given
from hypothesis import strategies as st

from slm.data.text.normaliser import Normaliser
from slm.data.trees.binarisation import unbinarise
from slm.data.trees.conllu import read_conllu
from slm.data.trees.dependencies import ROOT, Token, dependency_forest
from slm.io.errors import InputError


def row(identifier, form, tag="_", head="_", relation="_"):
    return f"{identifier}\t{form}\t_\t{tag}\tXP\t_\t{head}\t{relation}\t_\t_"


GERMAN = [
    "# text = wohnt im Haus",
    row(1, "wohnt", "VERB", 0, "root"),
    row("2-3", "im"),
    row(2, "in", "ADP", 4, "case"),
    row(3, "dem", "DET", 4, "det"),
    row("3.1", "gap"),
    row(4, "Haus", "NOUN", 1, "obl"),
]


def test_a_multiword_that_its_parts_do_not_spell_stays_one_token():
    assert list(read_conllu(GERMAN, "test")) == [
        [
            Token("wohnt", "VERB", ROOT, "root"),
            Token("im", "ADP+DET", 2, "case"),
            Token("Haus", "NOUN", 0, "obl"),
        ]
    ]


def test_other_multiwords_split_and_odd_forms_survive():
    lines = [row("1-2", "Don’t"), row(1, "Do", head=0), row(2, "n't", head=1), " ", ""]
    lines += [row(1, "_", head=0), row(2, "10 000", head=1)]
    first, second = read_conllu(lines, "test")
    assert [token.form for token in first + second] == ["Do", "n't", "_", "10\xa0000"]
    assert first[0].tag == "XP"


@pytest.mark.parametrize(
    ("bad", "line", "cause"),
    [
        ("2 b _ X", 2, "1 tab-separated fields"),
        (row(3, "b", head=1), 2, "word 2 should come"),
        (row(2, "b"), 2, "not a number"),
        (row(2, "", head=1), 2, "empty"),
        (row(2, "b", head=3), 2, "not a word of this sentence"),
        (row(2, "b", head=2), 1, "cycle"),
        (row("2-3", "b"), 1, "impossible range"),
    ],
)
def test_a_bad_sentence_costs_only_itself(bad, line, cause):
    error, sentence = read_conllu([row(1, "a", head=0), bad, "", *GERMAN], "test")
    assert error.line == line
    assert cause in error.cause
    assert len(sentence) == 3


changes = st.tuples(
    st.integers(1, 6), st.sampled_from([0, 1, 6]), st.sampled_from([*"01234,", "", "1-4", "2-2"])
)


@given(st.lists(changes, max_size=3))
def test_a_mutated_sentence_gives_an_error_or_a_tree_over_its_words(changes):
    rows = [line.split("\t") for line in GERMAN]
    for line, field, value in changes:
        rows[line][field] = value
    (item,) = read_conllu(map("\t".join, rows), "test")
    if not isinstance(item, InputError):
        words = Normaliser().tokens(token.form for token in item)
        assert unbinarise(dependency_forest(item, Normaliser())).words() == words
