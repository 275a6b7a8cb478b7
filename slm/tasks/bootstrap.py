"""Confidence intervals by a paired bootstrap over sentences or utterances."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from slm._core.arrays import Doubles


def bootstrap_intervals(
    samples: ArrayLike, statistics: Callable[[Doubles], Doubles], resamples: int, seed: int
) -> list[tuple[float, float]]:
    """The 95% percentile interval of each statistic.

    `samples` is [sample, count]: counts that add up over samples, such as tokens or errors.
    `statistics` takes the resamples' totals, [resample, count], to [resample, statistic].
    """
    counts = np.array(samples, dtype=np.float64).T.copy()
    size = counts.shape[1]
    random = np.random.default_rng(seed)
    draws = (random.integers(size, size=size) for _ in range(resamples))
    totals = np.array([counts.take(draw, axis=1).sum(axis=1) for draw in draws])
    with np.errstate(over="ignore", invalid="ignore"):  # a perplexity can be infinite
        bounds = np.percentile(statistics(totals), [2.5, 97.5], axis=0)
    return [(float(low), float(high)) for low, high in bounds.T]
