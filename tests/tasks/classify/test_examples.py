import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slm.data.trees.brackets import read_brackets
from slm.io.errors import InputError
from slm.tasks.classify.examples import UNLABELLED
from slm.tasks.classify.labels import binary, labelled, poles
from slm.tasks.classify.parsing import parse_texts, tree_examples
from slm.tasks.classify.training import folds
from tests.tasks.classify.samples import bracketed, reviews, trees

SENTENCE = st.lists(st.sampled_from("abc"), min_size=1, max_size=6).map(" ".join)


@settings(max_examples=25)
@given(st.lists(st.lists(SENTENCE, min_size=1, max_size=3), min_size=1, max_size=5), st.data())
def test_a_selection_equals_those_documents_read_alone(texts, data):
    chosen = data.draw(st.lists(st.integers(0, len(texts) - 1), min_size=1))
    selected = parse_texts(texts, None).select(np.array(chosen))
    alone = [tree for at in chosen for tree in bracketed(parse_texts([texts[at]], None))]
    assert bracketed(selected) == alone
    assert selected.sentences(0) == [sentence.split() for sentence in texts[chosen[0]]]


def test_each_node_keeps_its_label_through_a_selection():
    examples = trees("(3 (2 a) (4 b))", "(1 c)", "(1 (0 (1 d) (2 e)) (2 f))").select(
        np.array([2, 0])
    )
    assert examples.classes == tuple("01234")
    assert examples.labels.tolist() == [1, 3]
    assert examples.phrase_labels.tolist() == [1, 2, 2, 2, 4, 0, 1, 3]
    assert not examples.categories.any()


@pytest.mark.parametrize(
    "lines",
    [
        ["(ROOT (0 (S (DT a) (NP (NN b)) (VB c))))", "(1 (S (DT d)))"],
        ["(0 (0 a) (0 b) (0 c))", "(1 (0 d))"],
    ],
)
def test_trees_of_any_shape_may_be_labelled_only_at_the_root(lines):
    examples = trees(*lines)
    assert bracketed(examples) == [("a", ("b", "c")), "d"]
    assert (examples.classes, examples.labels.tolist()) == (("0", "1"), [0, 1])
    assert examples.phrase_labels is None


@pytest.mark.parametrize(
    ("scale", "sides"),
    [
        ("0 1 2 3 4", [0, 0, UNLABELLED, 1, 1]),
        ("1 4 7 10", [0, 0, 1, 1]),
        ("-1 0 1", [0, UNLABELLED, 1]),
        ("Neutral Positive very_negative", [UNLABELLED, 1, 0]),
    ],
)
def test_a_scale_is_cut_at_its_middle(scale, sides):
    assert poles(scale.split(), scale.split()) == sides


def test_a_test_set_is_cut_where_training_was():
    examples = labelled(parse_texts(["a"] * 3, None), ["2", "3", "4"])
    assert binary(examples, tuple("01234")).labels.tolist() == [UNLABELLED, 1, 1]
    with pytest.raises(InputError, match="one scale"):
        binary(labelled(examples, ["cats", "dogs", "4"]))


def test_folds_part_the_examples_and_share_out_each_class():
    labels = sorted(label for _, label in reviews(20))
    examples = labelled(parse_texts([f"w{at}" for at in range(20)], None), labels)
    held = []
    for rest, fold in folds(examples, 5, seed=1):
        assert sorted([*rest.tokens, *fold.tokens]) == list(range(20))
        assert np.bincount(fold.labels).tolist() == [2, 2]
        held += fold.tokens.tolist()
    assert sorted(held) == list(range(20))


def test_penn_trees_labelled_at_the_root_teach_no_tag_and_have_no_traces():
    lines = [
        "(POS (S (NP (NNP Al) (POS 's)) (-NONE- *T*-1)))",
        "(NEG (S (NP (DT a) (NN dud))))",
        "(1.0 (NN x))",
    ]
    examples = tree_examples(read_brackets(lines, "trees"))
    assert (examples.classes, examples.phrase_labels) == (("1", "NEG", "POS"), None)
    assert "*T*-1" not in examples.words
