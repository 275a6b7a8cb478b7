import pytest
from hypothesis import given, settings

from slm.data.text.normaliser import Normaliser
from slm.data.trees.tree import Tree
from slm.tasks.parsing import BracketScores
from tests.oracles.treebank import cleaned, parse, treebank_trees


def score(*pairs):
    scores = BracketScores()
    for gold, predicted in pairs:
        scores.add(parse(gold), parse(predicted))
    return scores.sentences, scores.precision, scores.recall, scores.f1, scores.tagging


def test_totals_are_over_all_sentences():
    gold = "(TOP (S (NP (D a) (N b)) (VP (V c) (NP (N d)))))"
    predicted = "(TOP (S (D a) (VP (V b) (V c) (NP (N d)))))"
    assert score((gold, predicted), (gold, gold)) == pytest.approx((2, 6 / 7, 6 / 8, 0.8, 7 / 8))


def test_spans_are_matched_as_multisets():
    assert score(("(TOP (NP (NP (N a))))", "(TOP (NP (N a)))"))[1:3] == (1, 0.5)


def test_punctuation_is_ignored_and_a_particle_is_an_adverb():
    gold = "(TOP (S (PRT (R a)) (X (, ,)) (VP (V b)) (. .)))"
    predicted = "(TOP (S (ADVP (R a) (N ,)) (VP (V b) (. .))))"
    assert score((gold, predicted)) == (1, 1, 1, 1, 1)


def test_nothing_scores_zero():
    assert score(("(TOP)", "(TOP)")) == (1, 0, 0, 0, 0)


def test_trees_over_different_tokens_are_refused():
    with pytest.raises(ValueError, match="same tokens"):
        score(("(TOP (A a))", "(TOP (A a) (B b))"))


@settings(max_examples=30)
@given(treebank_trees)
def test_one_right_bracket_recalls_one_in_all(tree):
    phrase = Tree("ALL", [Tree("W", word="w"), *cleaned(tree, Normaliser()).children])
    counted = [
        node
        for node in phrase.nodes()
        if node.children and any(leaf.label != "," for leaf in node.leaves())
    ]
    scores = BracketScores()
    scores.add(Tree("TOP", [phrase]), Tree("TOP", [Tree("ALL", phrase.leaves())]))
    assert (scores.precision, scores.recall) == (1, 1 / len(counted))
