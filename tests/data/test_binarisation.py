import pytest
from hypothesis import given
from hypothesis import strategies as st

from slm.data.text.normaliser import Normaliser
from slm.data.trees.binarisation import as_tree, binarise, clean, text_forms, unbinarise
from slm.data.trees.brackets import format_tree
from slm.data.trees.heads import HeadRules
from slm.data.trees.tree import LEFT, Label, adjoin, leaf, unary
from tests.oracles.treebank import cleaned, parse, treebank_trees

RULES = HeadRules.english()


def test_sisters_join_outward_from_the_head_and_chains_fold():
    tree = parse("(TOP (S (VP (RB a) (RB b) (VB c) (NP (NML (NN d))) (RB e))) (UH f))")
    assert format_tree(as_tree(binarise(tree, RULES))) == (
        "(TOP (S+VP< (VP'< (VP'> (RB a) (VP'> (RB b) (VB c))) (NP+NML (NN d))) (RB e)) (UH f))"
    )


@given(treebank_trees, st.builds(Normaliser, st.booleans()))
def test_unbinarising_restores_the_tree(tree, normaliser):
    tree = cleaned(tree, normaliser)
    assert unbinarise(binarise(tree, RULES)) == tree


@given(treebank_trees)
def test_punctuation_never_heads_a_phrase_that_has_a_word(tree):
    marks = {",", ".", "("}
    for top in binarise(cleaned(tree, Normaliser(keep_punctuation=True)), RULES):
        for node in top.bottom_up():
            if node.word in marks and not node.label.primed:
                assert {below.word for below in node.bottom_up()} <= marks | {"'"}


def test_primed_nodes_are_spliced_out_wherever_they_stand():
    primed = Label(("NP",), primed=True)
    pair = adjoin(primed, unary(primed, leaf("a", "A")), leaf("b", "B"), LEFT)
    forest = [pair, adjoin(Label(("VP",)), pair, leaf("c", "C"), LEFT)]
    assert format_tree(unbinarise(forest)) == "(TOP (A a) (B b) (VP (A a) (B b) (C c)))"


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
