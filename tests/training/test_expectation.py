import math
from collections import Counter

import numpy as np
import pytest

from slm._core.search import ContextReader
from slm.data.blocks import TextBlock
from slm.training.expectation import find_parses
from tests.oracles import exhaustive_search
from tests.tiny import random_model

SENTENCES = [["w1", "unseen"], ["w4"], ["w0", "w3", "w0"]]
MODEL = random_model().with_search(10**5, math.inf)
TEXT = TextBlock.of(SENTENCES).ids(MODEL.vocabulary)


@pytest.fixture(scope="module")
def joint():
    """For each sentence, log P(W, T) of every parse."""
    return [exhaustive_search.search(MODEL, words)[1] for words in SENTENCES]


def tag_weights(examples, sentence):
    events = examples.events("tagger", ContextReader([]), np.array([sentence], np.int32))
    return np.bincount(events.outcomes, events.weights, 2)


def expected_tags(parses):
    total, counts = np.logaddexp.reduce(list(parses.values())), Counter()
    for steps, logprob in parses.items():
        for step in steps:
            counts[step.tag] += math.exp(logprob - total)
    return [counts[tag] for tag in MODEL.inventory.tags]


@pytest.mark.parametrize("count", [1, 10, 10**6])
def test_weights_are_the_exhaustive_posteriors_of_the_best_parses(joint, count):
    weights, logprob = find_parses(MODEL, TEXT, count, 2).posteriors()
    best = [np.sort(list(parses.values()))[::-1][:count] for parses in joint]
    totals = [np.logaddexp.reduce(each) for each in best]
    exact = np.concatenate([np.exp(each - total) for each, total in zip(best, totals, strict=True)])
    np.testing.assert_allclose(weights, exact, rtol=1e-3)
    assert logprob == pytest.approx(sum(totals), abs=1e-3)


def test_merged_events_weigh_their_expected_counts(joint):
    examples = find_parses(MODEL, TEXT, 10**6, 1).examples(TEXT, MODEL.inventory.table)
    for sentence, parses in enumerate(joint):
        np.testing.assert_allclose(
            tag_weights(examples, sentence), expected_tags(parses), rtol=1e-3
        )
    assert examples.all_events("predictor").weights.sum() == pytest.approx(len(TEXT), rel=1e-4)


def test_drawn_parses_have_the_same_weights_on_average(joint):
    parses, random = find_parses(MODEL, TEXT, 10**6, 1), np.random.default_rng(0)
    draws = [parses.examples(TEXT, MODEL.inventory.table, random) for _ in range(600)]
    assert {examples.count("predictor") for examples in draws} == {len(TEXT)}
    for sentence, exact in enumerate(joint):
        mean = np.mean([tag_weights(examples, sentence) for examples in draws], axis=0)
        np.testing.assert_allclose(mean, expected_tags(exact), atol=0.1)
