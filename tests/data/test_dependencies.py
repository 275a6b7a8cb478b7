from hypothesis import given
from hypothesis import strategies as st

from slm.data.text.normaliser import Normaliser
from slm.data.trees.binarisation import as_tree
from slm.data.trees.brackets import format_tree
from slm.data.trees.dependencies import ROOT, Token, dependency_forest
from tests.oracles.treebank import lifted


@st.composite
def head_lists(draw):
    order = draw(st.permutations(range(draw(st.integers(1, 9)))))
    heads = [ROOT] * len(order)
    for rank, word in enumerate(order[1:], 1):
        heads[word] = order[draw(st.integers(0, rank - 1))]
    return heads


def converted(heads):
    """The heads that the binary tree implies."""
    tokens = [Token(str(word), "X", head, f"of{word}") for word, head in enumerate(heads)]
    (tree,) = dependency_forest(tokens, Normaliser(keep_numbers=True))
    nodes = tree.bottom_up()
    assert [int(node.word) for node in nodes if not node.children] == list(range(len(heads)))
    found = [ROOT] * len(heads)
    for node in nodes:
        if node.children:
            dependent = node.children[1 - node.head].word
            assert str(node.label) == f"of{dependent}"
            found[int(dependent)] = int(node.word)
    return found


@given(head_lists())
def test_a_projective_tree_keeps_its_arcs(heads):
    assert converted(lifted(heads)) == lifted(heads)


@given(head_lists())
def test_a_crossing_arc_is_lifted_no_higher_than_stepwise_lifting_takes_it(heads):
    for word, (found, highest) in enumerate(zip(converted(heads), lifted(heads), strict=True)):
        ancestors = [heads[word]]
        while ancestors[-1] != highest:
            ancestors.append(heads[ancestors[-1]])
        assert found in ancestors


def test_the_dependents_of_punctuation_move_to_its_head():
    tokens = [Token("Go", "V", ROOT, "root"), Token(":", "P", 0, "p"), Token("now", "A", 1, "a")]
    for keep, expected in [
        (False, "(TOP (a< (V go) (A now)))"),
        (True, "(TOP (a< (p< (V go) (P :)) (A now)))"),
    ]:
        assert format_tree(as_tree(dependency_forest(tokens, Normaliser(keep)))) == expected


def test_a_dropped_root_leaves_a_forest():
    tokens = [Token("a", "A", 1, "x"), Token("-", "P", ROOT, "root"), Token("b", "B", 1, "y")]
    assert [tree.word for tree in dependency_forest(tokens, Normaliser())] == ["a", "b"]


def test_a_chain_of_ten_thousand_words_converts():
    heads = list(range(ROOT, 9999))
    assert converted(heads) == heads
