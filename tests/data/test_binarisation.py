from hypothesis import given
from hypothesis import strategies as st

from slm.data.text.normaliser import Normaliser
from slm.data.trees.binarisation import as_tree, binarise, unbinarise
from slm.data.trees.brackets import format_tree
from slm.data.trees.headed import LEFT, Label, adjoin, leaf, unary
from slm.data.trees.heads import HeadRules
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
