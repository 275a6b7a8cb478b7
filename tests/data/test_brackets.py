import pytest
from hypothesis import given
from hypothesis import strategies as st

from slm.data.text.normaliser import Normaliser
from slm.data.trees.binarisation import clean
from slm.data.trees.brackets import format_tree, read_brackets
from slm.data.trees.tree import Tree
from slm.io.errors import InputError
from tests.oracles.treebank import parse, treebank_trees


def outcomes(text):
    """Each tree's words, or the line of the error in its place."""
    return [
        item.line if isinstance(item, InputError) else " ".join(item.words())
        for item in read_brackets(text.split("\n"), "test")
    ]


def test_a_tree_reads_as_written():
    noun_phrase = Tree("NP-SBJ", [Tree("NN", word="a\u2009b")])
    assert parse("((S (NP-SBJ (NN a\u2009b)) (VB go)))") == Tree(
        "", [Tree("S", [noun_phrase, Tree("VB", word="go")])]
    )


@given(treebank_trees, st.sampled_from([" ", "\t", "\n  ", " \n\n "]))
def test_writing_and_reading_restores_a_tree_in_any_layout(tree, space):
    text = format_tree(tree)
    assert parse(text) == tree
    assert parse(text.replace("(", "( ").replace(")", " )").replace(" ", space)) == tree


def test_brackets_and_spaces_in_words_survive():
    tree = Tree("TOP", [Tree("X", word=word) for word in ["(", "f(x)", ":)", "a\xa0b", "c d"]])
    restored = clean(parse(format_tree(tree)), Normaliser(keep_punctuation=True))
    assert restored.words() == ["(", "f(x)", ":)", "a\xa0b", "c\xa0d"]


def test_brackets_count_and_lines_do_not():
    text = "*x* banner *x*\n# note\n(S (A a)) (S (B b))\n(ROOT (S (C c)\n(VP (# #))))\n(TOP)"
    assert outcomes(text) == ["a", "b", "c #", ""]


@pytest.mark.parametrize("outer", ["( {})", "(ROOT {})", "{}"])
@pytest.mark.parametrize(
    ("bad", "line"),
    [
        ("(S (A x)\n  (B y)", 2),
        ("(S (A x))))\n  (B y))", 2),
        ("(S (A x)\n  (B y)))", 3),
        ("(S (A x)\n  (B y z))", 3),
        ("(S (A x)\n  (B))", 3),
        ("(S (A x)\n  y)", 3),
        ("(S x\n  (B y))", 3),
    ],
)
def test_a_bad_tree_costs_only_itself(outer, bad, line):
    trees = ["(S (A a))", bad, "(S (B b)\n  (C c))", "(S (D d))"]
    assert outcomes("\n".join(map(outer.format, trees))) == ["a", line, "b c", "d"]


def test_each_unclosed_tree_is_reported():
    assert outcomes("(S (A a)\n(S (B b))\n(S (C c)\n(S (D d))") == [1, "b", 3, "d"]


@given(st.lists(st.sampled_from(["(", ")", "(S", "(A a)", " ", "\n", "b", "#", "(ROOT"])))
def test_any_input_gives_sound_trees_or_errors(pieces):
    for item in read_brackets("".join(pieces).split("\n"), "test"):
        assert isinstance(item, InputError) or parse(format_tree(item)) == item
