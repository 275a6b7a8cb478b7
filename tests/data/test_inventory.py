import json

from slm.data.moves import Inventory, Move, MoveKind, Step
from slm.data.trees.headed import Label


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
