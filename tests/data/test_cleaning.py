import pytest
from hypothesis import given
from hypothesis import strategies as st

from slm.data.text.normaliser import Normaliser
from slm.data.trees.brackets import format_tree
from slm.data.trees.cleaning import clean, text_forms
from tests.oracles.treebank import cleaned, parse, treebank_trees


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("( (S (NP-SBJ-1 (-NONE- *)) (VP=2 (VB Go) (. !))))", "(TOP (S (VP (VB go))))"),
        ("(ADVP|PRT (RB|RP up))", "(TOP (ADVP (RB up)))"),
        ("(ROOT (A a) (B b))", "(TOP (A a) (B b))"),
        ("( (TOP (-LRB- x)))", "(TOP (-LRB- x))"),
        ("( (S (A a) ( (B b))))", "(TOP (S (A a) (X (B b))))"),
        ("( (CODE (A a)) (ID one))", "(TOP)"),
        ("( (S (ID idiom) (ID (A a))) (ID one))", "(TOP (S (ID idiom) (ID (A a))))"),
        ("(NN dog)", "(TOP (NN dog))"),
    ],
)
def test_examples(text, expected):
    assert format_tree(clean(parse(text), Normaliser())) == expected


@given(treebank_trees, st.builds(Normaliser, st.booleans()))
def test_cleaning_agrees_with_the_recursive_version(tree, normaliser):
    assert clean(tree, normaliser) == cleaned(tree, normaliser)
    assert normaliser.tokens(text_forms(tree)) == cleaned(tree, normaliser).words()
