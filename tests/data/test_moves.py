import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from slm.data.moves import Inventory, Move, MoveKind, Step, build, derive, format_steps
from slm.data.text.normaliser import Normaliser
from slm.data.trees.binarisation import as_tree, binarise, clean, unbinarise
from slm.data.trees.brackets import format_tree
from slm.data.trees.heads import HeadRules
from slm.data.trees.tree import Label
from tests.oracles.treebank import cleaned, parse, treebank_trees

RULES = HeadRules.english()
UNARY, LEFT, RIGHT = (Move(kind, Label(("X",))) for kind in MoveKind)
labels = st.builds(Label, st.sampled_from([("S",), ("S", "VP")]), st.booleans())


@st.composite
def legal_steps(draw):
    steps = []
    heads = 0
    for position in range(draw(st.integers(0, 8))):
        kinds = draw(st.lists(st.just(MoveKind.UNARY), max_size=1))
        adjoins = draw(st.lists(st.sampled_from([LEFT.kind, RIGHT.kind]), max_size=heads))
        heads += 1 - len(adjoins)
        moves = tuple(Move(kind, draw(labels)) for kind in kinds + adjoins)
        steps.append(Step(f"w{position}", "T", moves))
    return steps


def test_the_moves_of_a_sentence():
    tree = parse("(TOP (S (NP (DT the) (JJ old) (NN dog)) (VP (VBZ eats) (NP (NN meat)))))")
    assert format_steps(derive(binarise(tree, RULES))) == (
        "the/DT null old/JJ null dog/NN adjoin-right(NP') adjoin-right(NP) null eats/VBZ null "
        "meat/NN unary(NP) adjoin-left(VP) adjoin-right(S) null"
    )


def test_an_adjoin_keeps_the_headword_on_its_side():
    for move, headword in [(LEFT, "a"), (RIGHT, "b")]:
        assert build([Step("a", "T", ()), Step("b", "T", (move,))])[0].word == headword


@given(treebank_trees)
def test_moves_rebuild_their_tree(tree):
    forest = binarise(cleaned(tree, Normaliser()), RULES)
    assert build(derive(forest)) == forest


@given(legal_steps())
def test_every_legal_derivation_is_the_only_one_of_its_tree(steps):
    forest = build(steps)
    assert derive(forest) == steps
    assert unbinarise(forest).words() == [step.word for step in steps]


@pytest.mark.parametrize("moves", [(UNARY, UNARY), (LEFT, UNARY), (LEFT, RIGHT)])
def test_illegal_moves_are_refused(moves):
    with pytest.raises(ValueError, match="after 'b'"):
        build([Step("a", "T", ()), Step("b", "T", moves)])


def test_derivations_share_their_moves():
    first, second = (derive(binarise(parse("(TOP (S (VP (VB go))))"), RULES)) for _ in range(2))
    assert first[0].moves is second[0].moves


@pytest.mark.parametrize(
    ("opening", "closing"), [("(S (A a) ", ")"), ("(S ", " (A a))"), ("(S ", ")")]
)
def test_depth_is_no_limit(opening, closing):
    text = f"(TOP {opening * 10_000}(A a){closing * 10_000})"
    tree = clean(parse(text), Normaliser())
    forest = binarise(tree, RULES)
    assert build(derive(forest)) == forest
    assert unbinarise(forest) == tree
    assert format_tree(tree) == text
    assert as_tree(forest).words() == tree.words()
    assert min(len(repr(tree)), len(repr(forest))) > 10_000


def unary(*chain):
    return Move(MoveKind.UNARY, Label(chain, False))


JOIN = Move(MoveKind.ADJOIN_RIGHT, Label(("A+B'",), True))
COMMON = [Step("a", "DT", (unary("S", "NP"),)), Step("b", "NN", (unary("NP"), JOIN))]
RARE = [Step("c", "NN", (unary("SBAR", "S", "VP"),))]


def through(inventory, steps):
    return inventory.decode([step.word for step in steps], inventory.encode(steps))


def test_numbers_give_back_the_steps_even_after_storage():
    inventory = Inventory.collect([COMMON, RARE], 1)
    restored = Inventory.from_json(json.loads(json.dumps(inventory.to_json())))
    for steps in (COMMON, RARE):
        assert restored.encode(steps) == inventory.encode(steps)
        assert through(restored, steps) == steps


def test_a_rare_chain_keeps_its_top_label():
    inventory = Inventory.collect([COMMON, COMMON, RARE], 2)
    assert through(inventory, COMMON) == COMMON
    assert through(inventory, RARE) == [Step("c", "NN", (unary("SBAR"),))]


def test_held_out_tags_and_moves_that_training_lacked_get_stand_ins():
    inventory = Inventory.collect([RARE], 1)
    assert through(inventory, COMMON) == [
        step._replace(word=word) for step in RARE for word in "ab"
    ]
