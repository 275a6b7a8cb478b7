"""Several n-gram models as one back-off model, as SRILM's static interpolation makes it."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from slm._core.arrays import Doubles, Ids
from slm.data.text.vocabulary import END_ID, RESERVED, START_ID, UNKNOWN_ID
from slm.io.progress import tick
from slm.lm.ngram.levels import Collector, Level, ngrams_of
from slm.lm.ngram.model import NgramModel
from slm.lm.ngram.table import NEVER, ROWS_AT_ONCE

LEAST_MASS = 1e-12


def merged(
    models: Sequence[NgramModel], weights: Sequence[float]
) -> tuple[list[str], list[Level], list[Ids]]:
    """The words, the levels and their `suffixes`.

    Each n-gram of any model gets the mixture's probability, and backoffs make up the rest. As in a
    live mixture, a model shares its `<unk>` with the words that it lacks.
    """
    words = list(dict.fromkeys(word for model in models for word in model.vocabulary.words))
    ids = {word: number for number, word in enumerate((*RESERVED, *words))}
    collector = Collector(len(ids), max(model.order for model in models))
    into_members = []
    for model in models:
        into_union = np.array([ids[word] for word in model.vocabulary.symbols], np.int32)
        into_members.append(np.full(len(ids), UNKNOWN_ID, np.int32))
        into_members[-1][into_union] = np.arange(len(into_union))
        for order in range(2, model.order + 1):
            for section in model.table.sections(order):
                tick(f"Collecting {order}-grams.")
                for first in range(order - 1):  # a pruned model may lack the suffixes
                    collector.numbers(into_union[section.words[:, first:]])
    levels = collector.levels()
    for order, level in enumerate(levels, 1):
        for first in range(0, len(level.words), ROWS_AT_ONCE):
            tick(f"Scoring {order}-grams: {first:,} of {len(level.words):,}.")
            ngrams = ngrams_of(levels[:order], rows := slice(first, first + ROWS_AT_ONCE))
            parts = []
            for model, weight, own in zip(models, weights, into_members, strict=True):
                sharers = 1 + len(ids) - len(model.vocabulary.symbols)
                share = np.where(own[ngrams[:, -1]] == UNKNOWN_ID, weight / sharers, weight)
                parts.append(share * np.exp(model.table.logprobs(own[ngrams])))
            level.logprobs[rows] = np.log(np.maximum(sum(parts), np.exp(NEVER)))
        level.logprobs[level.words <= START_ID] = NEVER
    links = suffixes(levels)
    normalise(levels, links)
    return words, levels, links


def suffixes(levels: Sequence[Level]) -> list[Ids]:
    """For each n-gram, the one that lacks its first word. All of those must be there."""
    links = [levels[0].parents, *(level.words for level in levels[1:2])]
    for shorter, level in pairwise(levels[1:]):
        keys = shorter.parents.astype(np.int64) << 32 | shorter.words
        wanted = links[-1][level.parents].astype(np.int64) << 32 | level.words
        links.append(np.searchsorted(keys, wanted).astype(np.int32))
    return links


def probabilities(level: Level) -> Doubles:
    return np.exp(level.logprobs, dtype=np.float64)


def summed(places: Ids, values: Doubles, size: int) -> Doubles:
    return np.asarray(np.bincount(places, values, size), np.float64)


def normalise(levels: Sequence[Level], links: Sequence[Ids]) -> None:
    """Sets the backoffs so that every context's words sum to 1."""
    unigrams = levels[0].logprobs[END_ID:]
    unigrams -= np.log(np.exp(unigrams, dtype=np.float64).sum())
    for shorter, level, link in zip(levels, levels[1:], links[1:], strict=False):
        size = len(shorter.words)
        own = summed(level.parents, probabilities(level), size)
        left_below = 1 - summed(level.parents, probabilities(shorter)[link], size)
        # A context that lists every word, or too much, has no backoff to make up the difference.
        is_full = (own > 1 - LEAST_MASS) | ((left_below < 1e-6) & (own > 0))
        level.logprobs[:] -= np.log(np.where(is_full, own, 1))[level.parents]
        ratios = np.where(is_full, LEAST_MASS, (1 - own) / np.maximum(left_below, LEAST_MASS))
        shorter.backoffs[:] = np.log(ratios)
    levels[-1].backoffs[:] = 0
