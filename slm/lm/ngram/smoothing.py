"""Kneser-Ney and deleted interpolation: P(y | context) = own share + γ · P(y | shorter context)."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from slm._core.arrays import Doubles, Ids
from slm.lm.ngram.backoff import Backoff, Level
from slm.lm.ngram.counts import CountLevel, Trace


class Shares(NamedTuple):
    own: Doubles  # by entry
    passed_down: Doubles  # γ, by context


def _by_context(level: CountLevel, values: Doubles) -> Doubles:
    """Sums the entries' values."""
    return np.asarray(np.bincount(level.contexts, values, len(level.parents)), np.float64)


def _ratio(parts: Doubles, totals: Doubles, otherwise: float = 0.0) -> Doubles:
    ratios: Doubles = np.divide(parts, totals, out=np.full(len(parts), otherwise), where=totals > 0)
    return ratios


def _picked(values: Doubles, at: Ids) -> Doubles:
    """0 where `at` is -1."""
    return np.append(values, 0.0)[at]


def _interpolate(levels: Sequence[CountLevel], shares: Iterable[Shares], outcomes: int) -> Backoff:
    """The last level mixes with the uniform distribution."""
    below = np.full(1, 1 / outcomes)
    table: list[Level] = []
    for level, (own, passed_down) in zip(levels, shares, strict=True):
        own += passed_down[level.contexts] * below[level.lower]
        below = own
        if level is levels[0]:
            unigrams = np.full(outcomes, passed_down[0] / outcomes)
            unigrams[level.outcomes] = own
            continue
        backoffs, logprobs = np.log(passed_down).astype(np.float32), np.log(own).astype(np.float32)
        table.append(
            Level.of_entries(
                level.parents, level.symbols, backoffs, level.contexts, level.outcomes, logprobs
            )
        )
    return Backoff(np.log(unigrams).astype(np.float32), table)


Discounts = tuple[float, float, float]  # of a count of 1, of 2, and of 3 or more

SAFE_DISCOUNTS = (0.5, 1.0, 1.5)
# A held-out discount stays inside these, so that no outcome is ever impossible or uncounted.
_LEAST, _MOST = 0.01, 0.999
_USUAL = 0.75


def kneser_ney(
    levels: Sequence[CountLevel], discounts: Sequence[Discounts], outcomes: int
) -> Backoff:
    return _interpolate(levels, map(_discounted_shares, levels, discounts), outcomes)


def _discounted_shares(level: CountLevel, discounts: Discounts) -> Shares:
    counts, taken = level.counts.means(), level.counts.discounted(*discounts)
    totals = _by_context(level, counts)
    counts -= taken
    own = _ratio(counts.clip(0, out=counts), totals[level.contexts])
    return Shares(own, _ratio(_by_context(level, taken), totals, 1.0))


def modified_discounts(levels: Sequence[CountLevel]) -> tuple[list[Discounts], list[int]]:
    """Chen and Goodman's, as KenLM has them; and the levels that had to take SAFE_DISCOUNTS."""
    found = [from_counts_of_counts(level.counts.counts_of_counts()) for level in levels]
    unsafe = [at for at, level in enumerate(levels) if len(level.outcomes) and not found[at]]
    return [discounts or SAFE_DISCOUNTS for discounts in found], unsafe


def from_counts_of_counts(t: Sequence[float]) -> Discounts | None:
    if min(t[:3]) <= 0:
        return None
    y = t[0] / (t[0] + 2 * t[1])
    one, two, more = (k - (k + 1) * y * t[k] / t[k - 1] for k in (1, 2, 3))
    return (one, two, more) if min(one, two, more) > 0 else None


def held_out_discounts(
    levels: Sequence[CountLevel], held_out: Sequence[Trace], outcomes: int
) -> list[Discounts]:
    """One for each level, which together maximise the held-out likelihood."""
    from scipy.optimize import minimize

    terms = list(map(_held_out_terms, levels, held_out))

    def loss(discounts: Doubles) -> float:
        below = np.full(len(held_out[0].contexts), 1 / outcomes)
        for discount, (frequency, presence, variety, unseen) in zip(discounts, terms, strict=True):
            below = frequency - discount * presence + (discount * variety + unseen) * below
        return float(-np.log(below).sum())

    best = minimize(loss, [_USUAL] * len(levels), bounds=[(_LEAST, _MOST)] * len(levels), tol=1e-11)
    return [(discount,) * 3 for discount in best.x.tolist()]


def _held_out_terms(level: CountLevel, trace: Trace) -> tuple[Doubles, ...]:
    counts, present = level.counts.means(), level.counts.discounted(1, 1, 1)
    totals = _picked(_by_context(level, counts), trace.contexts)
    return (
        _ratio(_picked(counts, trace.entries), totals),
        _ratio(_picked(present, trace.entries), totals),
        _ratio(_picked(_by_context(level, present), trace.contexts), totals),
        (totals == 0).astype(np.float64),
    )


# Bucket 0 is an unseen context. Fractional counts need the buckets below 1.
_BUCKET_EDGES = np.array([0, 0.02, 0.1, 0.3, 0.7, *(2 ** np.arange(0.5, 16, 0.5))])
_MOST_ITERATIONS = 60
_WEIGHT_TOLERANCE = 1e-3


def deleted_interpolation(
    levels: Sequence[CountLevel], weights: Sequence[Doubles], outcomes: int
) -> Backoff:
    """`weights` has, for each level and bucket, the weight of the level's own frequencies."""
    return _interpolate(levels, map(_weighted_shares, levels, weights), outcomes)


def _weighted_shares(level: CountLevel, weights: Doubles) -> Shares:
    counts = level.counts.means()
    totals = _by_context(level, counts)
    own = weights[_buckets(totals)]
    return Shares(counts * _ratio(own, totals)[level.contexts], 1 - own)


def _buckets(totals: Doubles) -> Ids:
    return np.searchsorted(_BUCKET_EDGES, totals).astype(np.int32)


def held_out_weights(
    levels: Sequence[CountLevel], held_out: Sequence[Trace], outcomes: int
) -> list[Doubles]:
    """By EM. Each bucket starts with half an event on each side, so no weight reaches 0 or 1."""
    frequencies, buckets = [], []
    for level, trace in zip(levels, held_out, strict=True):
        counts = level.counts.means()
        totals = _picked(_by_context(level, counts), trace.contexts)
        frequencies.append(_ratio(_picked(counts, trace.entries), totals))
        buckets.append(_buckets(totals))
    size = len(_BUCKET_EDGES) + 1
    weights = np.full((len(levels), size), 0.5)
    weights[:, 0] = 0
    for _ in range(_MOST_ITERATIONS):
        before = weights.copy()
        own = [before[at][bucket] for at, bucket in enumerate(buckets)]
        mixed = [np.full(len(buckets[0]), 1 / outcomes)]
        for weight, frequency in zip(own, frequencies, strict=True):
            mixed.append(weight * frequency + (1 - weight) * mixed[-1])
        reaching = np.ones(len(buckets[0]))  # the chance that no longer context gave the event
        for at in reversed(range(len(levels))):
            given = reaching * own[at] * frequencies[at] / mixed[at + 1]
            here, all_ = (np.bincount(buckets[at], each, size) for each in (given, reaching))
            weights[at, 1:] = (here[1:] + 0.5) / (all_[1:] + 1)
            reaching -= given
        if np.abs(weights - before).max() < _WEIGHT_TOLERANCE:
            break
    return list(weights)
