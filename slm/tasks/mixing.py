"""Fits a mixture's weights, and sets it beside its members. Each member scores a text once."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from slm._core.arrays import Doubles
from slm.data.blocks import TextBlock
from slm.io.errors import InputError
from slm.lm.base import Scores
from slm.lm.mixture import MixtureModel, fit_weights
from slm.parallel.jobs import Workers
from slm.tasks.perplexity import Perplexity, ScoreObserver, scored_blocks

_MOST_GROUPS = 10_000
_RESAMPLES = 1000


def tune_mixture(
    mixture: MixtureModel, text: Iterable[TextBlock], workers: Workers, name: str | None = None
) -> MixtureModel:
    """The same members with the weights that suit the text, which errors call `name`."""
    logprobs = [
        mixture.over_union([each.scores for each in timed])
        for _, timed in scored_blocks(mixture.members, text, workers, Perplexity())
    ]
    if not logprobs:
        raise InputError("there are no words to tune the weights on", "Give text or trees", name)
    return mixture.with_weights(fit_weights(np.hstack(logprobs)))


@dataclass(frozen=True)
class Member:
    alone: Perplexity  # over its own vocabulary
    ppl_union: float  # over the mixture's, which is the figure to compare
    difference: float  # ppl_union less the mixture's perplexity
    interval: tuple[float, float]  # 95%, of the difference


@dataclass(frozen=True)
class Comparison:
    mixture: Perplexity
    members: list[Member]


def compare_members(
    mixture: MixtureModel,
    text: Iterable[TextBlock],
    workers: Workers,
    seed: int,
    after_block: Callable[[Perplexity], None] | None = None,
    observe: ScoreObserver | None = None,
) -> Comparison:
    """As `measure_perplexity`, with a paired bootstrap over sentences. No text gives no members."""
    total, alone = Perplexity(), [Perplexity() for _ in mixture.members]
    over_union = [Perplexity() for _ in mixture.members]
    bootstrap = _Bootstrap(1 + len(alone))
    for block, timed in scored_blocks(mixture.members, text, workers, total):
        for own, each in zip(alone, timed, strict=True):
            own.add(block, *each)
        scores = [each.scores for each in timed]
        start = time.perf_counter()
        mixed, shared = mixture.combine(scores), mixture.over_union(scores)
        total.seconds += time.perf_counter() - start
        total.add(block, mixed)
        for own, logprobs in zip(over_union, shared, strict=True):
            own.add(block, Scores(logprobs, mixed.unknown))
        bootstrap.add(block, np.vstack([mixed.logprobs, shared]))
        if observe:
            observe(block, mixed)
        if after_block:
            after_block(total)
    if not total.sentences:
        return Comparison(total, [])
    members = []
    for own, union, interval in zip(alone, over_union, bootstrap.intervals(seed), strict=True):
        own.skipped = total.skipped
        total.seconds += own.seconds
        members.append(Member(own, union.ppl, union.ppl - total.ppl, interval))
    return Comparison(total, members)


class _Bootstrap:
    """Sentences are dealt in turn to a bounded number of groups, and the groups are resampled."""

    def __init__(self, models: int) -> None:
        self._sums = np.zeros((_MOST_GROUPS, 1 + models))  # tokens, then each model's logprob
        self._sentences = 0

    def add(self, block: TextBlock, logprobs: Doubles) -> None:
        sums = np.add.reduceat(logprobs, block.ends - block.lengths, axis=1)
        groups = (self._sentences + np.arange(len(block))) % _MOST_GROUPS
        np.add.at(self._sums, groups, np.vstack([block.lengths, sums]).T)
        self._sentences += len(block)

    def intervals(self, seed: int) -> list[tuple[float, float]]:
        """Of each later model's perplexity less the first one's."""
        random, sums = np.random.default_rng(seed), self._sums[: self._sentences].T.copy()
        groups = sums.shape[1]
        draws = (random.integers(groups, size=groups) for _ in range(_RESAMPLES))
        totals = np.array([sums.take(draw, axis=1).sum(axis=1) for draw in draws])
        with np.errstate(over="ignore", invalid="ignore"):
            perplexities = np.exp(-totals[:, 1:] / totals[:, :1])
            bounds = np.percentile(perplexities[:, 1:] - perplexities[:, :1], [2.5, 97.5], axis=0)
        return [(float(low), float(high)) for low, high in bounds.T]
