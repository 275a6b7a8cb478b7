"""Training events against the model's definition, and against what search scores."""

import math

import numpy as np
import pytest

from slm._core.search import Derivations
from slm.lm.structured import ROLES
from slm.training.examples import LEADING_IDS, Examples
from tests.oracles import exhaustive_search
from tests.oracles import network as plain
from tests.tiny import INVENTORY, random_model

WORDS = ["w3", "w0", "w5"]
MODEL = random_model()
PARSES = list(exhaustive_search.search(MODEL, WORDS)[1].items())


def examples_of(weighted_steps):
    derivations = Derivations(INVENTORY.table)
    derivations.add(len(WORDS), [(INVENTORY.encode(steps), w) for steps, w in weighted_steps])
    return Examples(derivations, np.array([*LEADING_IDS, *MODEL.vocabulary.ids(WORDS)], np.int32))


def total_loss(examples):
    networks, first = MODEL.components, np.zeros(1, np.int32)
    return sum(
        plain.loss(networks[role], examples.events(role, networks[role].context.reader(), first))
        for role in ROLES
    )


def test_a_parses_events_multiply_to_its_probability():
    for steps, logprob in PARSES[::13]:
        assert total_loss(examples_of([(steps, 1)])) == pytest.approx(-logprob)


def test_merged_parses_weigh_as_they_do_apart_in_fewer_events():
    random = np.random.default_rng(0)
    chosen = [*random.choice(len(PARSES), 40), 0, 0]
    weights = random.random(len(chosen))
    merged = examples_of([(PARSES[at][0], w) for at, w in zip(chosen, weights, strict=True)])
    apart = -sum(w * PARSES[at][1] for at, w in zip(chosen, weights, strict=True))
    assert total_loss(merged) == pytest.approx(apart, rel=1e-5)
    prefixes = {PARSES[at][0][:end] for at in chosen for end in range(len(WORDS) + 1)}
    assert merged.count("predictor") == len(prefixes)
    assert math.isclose(merged.all_events("predictor").weights[0], weights.sum(), rel_tol=1e-5)


@pytest.mark.parametrize(
    "numbers",
    [
        [0, 2, 1, 0, 1],  # an adjoin that takes in <s>
        [0, 0, 0, 1, 0, 1],  # two unary moves
        [0, 1, 0, 2, 0, 1],  # a unary move after an adjoin
        [2, 1, 0, 1],  # no such tag
        [0, 1],
        [0, 1, 0],
        [0, 1, 0, 1, 0, 1],
    ],
)
def test_an_illegal_parse_is_refused_and_leaves_nothing_behind(numbers):
    derivations = Derivations(INVENTORY.table)
    with pytest.raises(ValueError, match="a parse"):
        derivations.add(2, [(numbers, 1)])
    derivations.add(1, [([0, 1], 1)])
    assert [derivations.event_counts(role).tolist() for role in ROLES] == [[2], [1], [1]]
