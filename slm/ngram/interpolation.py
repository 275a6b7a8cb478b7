"""What both kinds of smoothing share: P(y | context) = own share + γ · P(y | shorter context)."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from slm.arrays import Doubles, Ids
from slm.ngram.backoff import Backoff, Level
from slm.ngram.counts import CountLevel


class Shares(NamedTuple):
    own: Doubles  # by entry
    passed_down: Doubles  # γ, by context


def by_context(level: CountLevel, values: Doubles) -> Doubles:
    """Sums the entries' values."""
    return np.asarray(np.bincount(level.contexts, values, len(level.parents)), np.float64)


def ratio(parts: Doubles, totals: Doubles, otherwise: float = 0.0) -> Doubles:
    ratios: Doubles = np.divide(parts, totals, out=np.full(len(parts), otherwise), where=totals > 0)
    return ratios


def picked(values: Doubles, at: Ids) -> Doubles:
    """0 where `at` is -1."""
    return np.append(values, 0.0)[at]


def interpolate(levels: Sequence[CountLevel], shares: Iterable[Shares], outcomes: int) -> Backoff:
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
