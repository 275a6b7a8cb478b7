"""Deleted interpolation: relative frequencies, with weights that depend on the context's count."""

from collections.abc import Sequence

import numpy as np

from slm.arrays import Doubles, Ids
from slm.ngram.backoff import Backoff
from slm.ngram.counts import CountLevel, Trace
from slm.ngram.interpolation import Shares, by_context, interpolate, picked, ratio

# Bucket 0 is an unseen context. Fractional counts need the buckets below 1.
_BUCKET_EDGES = np.array([0, 0.02, 0.1, 0.3, 0.7, *(2 ** np.arange(0.5, 16, 0.5))])
_MOST_ITERATIONS = 60
_TOLERANCE = 1e-3


def deleted_interpolation(
    levels: Sequence[CountLevel], weights: Sequence[Doubles], outcomes: int
) -> Backoff:
    """`weights` has, for each level and bucket, the weight of the level's own frequencies."""
    return interpolate(levels, map(_shares, levels, weights), outcomes)


def _shares(level: CountLevel, weights: Doubles) -> Shares:
    counts = level.counts.means()
    totals = by_context(level, counts)
    own = weights[_buckets(totals)]
    return Shares(counts * ratio(own, totals)[level.contexts], 1 - own)


def _buckets(totals: Doubles) -> Ids:
    return np.searchsorted(_BUCKET_EDGES, totals).astype(np.int32)


def held_out_weights(
    levels: Sequence[CountLevel], held_out: Sequence[Trace], outcomes: int
) -> list[Doubles]:
    """By EM. Each bucket starts with half an event on each side, so no weight reaches 0 or 1."""
    frequencies, buckets = [], []
    for level, trace in zip(levels, held_out, strict=True):
        counts = level.counts.means()
        totals = picked(by_context(level, counts), trace.contexts)
        frequencies.append(ratio(picked(counts, trace.entries), totals))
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
        if np.abs(weights - before).max() < _TOLERANCE:
            break
    return list(weights)
