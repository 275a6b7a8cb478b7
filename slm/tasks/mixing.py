"""Fits a mixture's weights, and sets it beside its members. Each member scores a text once."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from slm._core.arrays import Doubles
from slm.data.blocks import TextBlock
from slm.io.errors import InputError
from slm.lm.mixture import MixtureModel, fit_weights
from slm.parallel.jobs import Workers
from slm.tasks.bootstrap import bootstrap_intervals
from slm.tasks.perplexity import Observer, Perplexity, Timed, rescorer, scored_blocks

# The bootstrap resamples groups of sentences, so that its memory is bounded.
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
    observe: Observer | None = None,
    documents: bool = False,
) -> Comparison:
    """As `measure_perplexity`, with a paired bootstrap over sentences. No text gives no members."""
    total, alone = Perplexity(), [Perplexity() for _ in mixture.members]
    # For each group: its tokens, the mixture's log probability, and then each member's.
    groups = np.zeros((_MOST_GROUPS, 2 + len(alone)))
    rescore, *rescore_own = (rescorer(each, documents) for each in (mixture, *mixture.members))
    for block, timed in scored_blocks(mixture.members, text, workers, total):
        start = time.perf_counter()
        mixed = mixture.combine([each.scores for each in timed])
        seconds = time.perf_counter() - start + sum(each.seconds for each in timed)
        mixed, seconds = rescore(block, Timed(mixed, seconds))
        timed = [function(block, each) for function, each in zip(rescore_own, timed, strict=True)]
        for own, each in zip(alone, timed, strict=True):
            own.add(block, *each)
        over_union = mixture.over_union([each.scores for each in timed])
        rows = np.vstack([np.ones(len(block.tokens)), mixed.closed, over_union])
        by_sentence = np.add.reduceat(rows, block.ends - block.lengths, axis=1).T
        np.add.at(groups, (total.sentences + np.arange(len(block))) % _MOST_GROUPS, by_sentence)
        total.add(block, mixed, seconds)
        if observe:
            observe(block, mixed, total)
    if not total.sentences:
        return Comparison(total, [])
    for own in alone:
        own.skipped = total.skipped
    intervals = bootstrap_intervals(groups[: total.sentences], _differences, _RESAMPLES, seed)
    sums = groups.sum(axis=0, keepdims=True)
    over_union, differences = _perplexities(sums)[0, 1:].tolist(), _differences(sums)[0].tolist()
    return Comparison(total, list(map(Member, alone, over_union, differences, intervals)))


def _perplexities(sums: Doubles) -> Doubles:
    with np.errstate(over="ignore"):
        return np.exp(-sums[:, 1:] / sums[:, :1])


def _differences(sums: Doubles) -> Doubles:
    """Each member's perplexity less the mixture's."""
    perplexities = _perplexities(sums)
    with np.errstate(invalid="ignore"):
        return perplexities[:, 1:] - perplexities[:, :1]
