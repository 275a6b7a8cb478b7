import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slm.lm.ngram import smoothing as di
from slm.lm.ngram.counts import EventCounts
from slm.lm.ngram.smoothing import held_out_discounts, kneser_ney, modified_discounts
from tests.oracles.counts import DeletedInterpolation, KneserNey

WIDTH, SYMBOLS, OUTCOMES = 2, 3, 4
EVENTS = st.lists(
    st.tuples(
        st.lists(st.integers(0, SYMBOLS - 1), max_size=WIDTH).map(tuple),
        st.integers(0, OUTCOMES - 2),
        st.sampled_from([0.125, 0.25, 0.5, 0.75, 1, 1, 1.5, 3]),
        st.integers(0, 4),
    ),
    min_size=1,
    max_size=30,
)


def arrays(events):
    contexts, outcomes, weights, sentences = zip(*events, strict=True)
    padded = [[*context, *[-1] * WIDTH][:WIDTH] for context in contexts]
    kinds = np.int32, np.int32, np.float32, np.int32
    return list(map(np.array, (padded, outcomes, weights, sentences), kinds))


def counted(events):
    counts = EventCounts(WIDTH)
    counts.add(*arrays(events))
    return counts


def assert_matches(backoff, probability):
    for length in range(WIDTH + 1):
        for context in itertools.product(range(SYMBOLS + 1), repeat=length):
            expected = [probability(context, outcome) for outcome in range(OUTCOMES)]
            contexts, outcomes, *_ = arrays([(context, y, 1, 0) for y in range(OUTCOMES)])
            one_by_one = np.exp(backoff.table.logprobs(contexts, outcomes)[0])
            together = np.exp(backoff.table.distribution(contexts[0]))
            np.testing.assert_allclose([one_by_one, together], [expected] * 2, rtol=1e-4)
            assert together.sum() == pytest.approx(1, abs=1e-5)


def drawn_events(count, seed):
    random = np.random.default_rng(seed)
    contexts = random.zipf(1.4, (count, WIDTH)) % 25
    outcomes = (random.zipf(1.7, count) + contexts[:, 0] + (contexts[:, 1] == 1)) % 30
    return [(tuple(c), y, 1, 0) for c, y in zip(contexts.tolist(), outcomes.tolist(), strict=True)]


@settings(max_examples=40)
@given(EVENTS)
def test_fractional_kneser_ney_equals_enumeration(events):
    levels, oracle = counted(events).levels(continuation=True), KneserNey(events, WIDTH, OUTCOMES)
    discounts = [(0.4, 0.9, 1.7), (0.7, 1.2, 2.5), (0.9, 0.3, 1.1)]
    assert_matches(
        kneser_ney(levels, discounts, OUTCOMES), lambda *e: oracle.probability(*e, discounts)
    )


def test_modified_discounts_come_from_expected_counts_of_counts():
    events = [
        (context, outcome, (0.5, 1, 1, 1, 1, 1, 1, 1.25)[at % 8], at // 3)
        for at, (context, outcome, *_) in enumerate(drawn_events(250, 0))
    ]
    found, unsafe = modified_discounts(counted(events).levels(continuation=True))
    oracle = KneserNey(events, WIDTH, 30)
    np.testing.assert_allclose(found, list(map(oracle.modified_discounts, range(3))), rtol=1e-4)
    assert WIDTH not in unsafe


def test_weights_are_summed_within_a_sentence_only():
    def presence(sentences):
        events = [((0, 0), 0, 0.5, sentence) for sentence in sentences]
        return counted(events).levels(continuation=True)[0].counts.means().tolist()

    assert (presence([0, 0]), presence([0, 1])) == ([1], [0.75])


@settings(max_examples=40)
@given(EVENTS)
def test_deleted_interpolation_equals_its_definition(events):
    weights = np.random.default_rng(0).uniform(0.1, 0.9, (WIDTH + 1, len(di._BUCKET_EDGES) + 1))
    weights[:, 0] = 0
    backoff = di.deleted_interpolation(counted(events).levels(False), list(weights), OUTCOMES)
    oracle = DeletedInterpolation(events, OUTCOMES)

    def weight_of(length, count):
        return weights[length][sum(edge < count for edge in di._BUCKET_EDGES)]

    assert_matches(backoff, lambda *event: oracle.probability(*event, weight_of))


def test_no_other_discounts_suit_held_out_events_better():
    events, held_out = drawn_events(600, 0), drawn_events(200, 1)
    counts, oracle = counted(events), KneserNey(events, WIDTH, 30)
    levels = counts.levels(continuation=True)
    best = np.array(held_out_discounts(levels, counts.trace(*arrays(held_out)[:2]), 30))

    def likelihood(discounts):
        return sum(math.log(oracle.probability(c, y, discounts)) for c, y, *_ in held_out)

    assert ((best > 0) & (best < 1)).all()
    reached = likelihood(best)
    for steps in itertools.product((-0.01, 0, 0.01), repeat=WIDTH + 1):
        assert likelihood((best + np.c_[list(steps)]).clip(0.01, 0.999)) <= reached + 1e-3


def test_no_other_weights_suit_held_out_events_better():
    """But for the half event on each side that keeps a weight from 0 and 1."""
    counts, held_out = counted(drawn_events(3000, 0)), arrays(drawn_events(3000, 1))[:2]
    levels = counts.levels(continuation=False)
    best = np.array(di.held_out_weights(levels, counts.trace(*held_out), 30))

    def objective(weights):
        logprobs = di.deleted_interpolation(levels, list(weights), 30).table.logprobs(*held_out)[0]
        return (
            logprobs.sum(dtype=float)
            + np.log(weights * (1 - weights), where=best > 0, out=0 * best).sum() / 2
        )

    reached = objective(best)
    assert reached > objective(np.where(best > 0, 0.5, 0)) + 20
    for level, bucket, power in itertools.product(range(3), range(1, 28), (0.7, 1.4)):
        changed = best.copy()
        changed[level, bucket] **= power
        assert objective(changed) < reached + 0.05
