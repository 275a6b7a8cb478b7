"""What a network needs to know of its training words: their frequencies and classes, and which
to hide, so that it learns how often `<unk>` occurs in new text.

A vocabulary chosen from the training text covers that text far better than any other. The words
that new text would lack are rare ones, and those that belong to one stretch of the corpus.
"""

import math
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from slm._core.arrays import Doubles, Ids
from slm._core.ngram import Exchange
from slm._core.nn import Classes
from slm.data.text.vocabulary import END_ID, UNKNOWN_ID, Vocabulary, closed_ids

STRETCHES = 20
_MOST_HIDDEN = 0.75  # of any word's occurrences, so that it is still learned
_SINGLETONS_HIDDEN = 0.5
_LEAST_RATE = 0.01  # since a small held-out text may happen to have no unknown word
_SIGNATURES_HIDDEN = 0.05  # so that a typed `<unk>`, or a word like no other, is learned too
_MOST_SWEEPS = 10
_LARGEST_CLASS = 4  # times the mean size; a word costs time in proportion to its class


class WordStatistics:
    def __init__(
        self,
        vocabulary: Vocabulary,
        sample: Ids,
        stretches: NDArray[np.int64],
        sentences: int,
        held_out: Ids | None,
    ) -> None:
        """`sample` is running text. Words are hidden to match the `held_out` rate of `<unk>`."""
        self.vocabulary, symbols = vocabulary, len(vocabulary.symbols)
        self.sample = closed_ids(sample, symbols)
        counts = stretches.sum(axis=0).astype(np.float64)
        counts[END_ID] = sentences
        self.frequencies: Doubles = counts[END_ID:]  # by the predictor's outcome
        rate = None if held_out is None else unknown_rate(closed_ids(held_out, symbols))
        self._chances = np.pad(hiding_chances(stretches, rate), (0, len(vocabulary.signatures)))
        self.classes = cache(partial(cluster_words, self.sample, symbols))

    def with_some_hidden(self, words: Ids, random: np.random.Generator) -> Ids:
        words = hide_words(words, self._chances, random, self.vocabulary.if_unknown[words])
        signatures = np.flatnonzero(words >= len(self.vocabulary.symbols))
        words[signatures[random.random(len(signatures)) < _SIGNATURES_HIDDEN]] = UNKNOWN_ID
        return words


def cluster_words(text: Ids, symbols: int, classes: int) -> Classes:
    """By the predictor's outcome, from running text. 0 classes asks for √outcomes."""
    count = symbols - END_ID
    classes = min(classes or round(math.sqrt(count)), count)
    exchange = Exchange(text - END_ID, count, classes, _LARGEST_CLASS * math.ceil(count / classes))
    for _ in range(_MOST_SWEEPS):
        if exchange.sweep() < count / 100:
            break
    return Classes(exchange.assignment())


def unknown_rate(text: Ids) -> float:
    """Among the words, not counting sentence ends."""
    return float(np.mean(text[text != END_ID] == UNKNOWN_ID))


def counts_by_stretch(text: Ids, symbols: int) -> NDArray[np.int64]:
    """(STRETCHES, symbols): how often each word occurs in each equal part of the text."""
    parts = np.array_split(closed_ids(text, symbols), STRETCHES)
    return np.array([np.bincount(part, minlength=symbols) for part in parts])


def hiding_chances(stretches: NDArray[np.int64], target_rate: float | None) -> Doubles:
    """For each word id, the chance that an occurrence is read as `<unk>`.

    The chances raise the rate of `<unk>` to `target_rate`, as far as they can. Whatever the target,
    a text with no `<unk>` at all has some of its rarest words hidden.
    """
    counts, symbols = stretches.sum(axis=0), stretches.shape[1]
    ordinary = np.arange(symbols) > UNKNOWN_ID
    chances = np.zeros(symbols)
    wanted = (target_rate or 0) * counts.sum() - counts[UNKNOWN_ID]
    if not counts[UNKNOWN_ID]:
        singletons = ordinary & (counts == 1)
        # A starting model's vocabulary covers far more of new text than the singletons suggest.
        most = np.inf if target_rate is None else max(wanted, _LEAST_RATE * counts.sum())
        chances[singletons] = min(_SINGLETONS_HIDDEN, most / max(1, singletons.sum()))
    if wanted <= chances @ counts + 0.5:
        return chances
    elsewhere = counts - stretches.max(axis=0)
    low, high = 0.0, 100.0
    for _ in range(30):
        scale = (low + high) / 2
        chances = ordinary * _MOST_HIDDEN * scale / (scale + elsewhere + 0.5)
        low, high = (scale, high) if chances @ counts < wanted else (low, scale)
    return chances


def hide_words(
    words: Ids, chances: Doubles, random: np.random.Generator, hidden: Ids | int = UNKNOWN_ID
) -> Ids:
    return np.where(random.random(len(words)) < chances[words], np.int32(hidden), words)
