"""Teaches `<unk>` how often it occurs in new text, by hiding some words in each epoch.

A vocabulary chosen from the training text covers that text far better than any other. The words
that new text would lack are rare ones, and those that belong to one stretch of the corpus.
"""

import numpy as np
from numpy.typing import NDArray

from slm._core.arrays import Doubles, Ids
from slm.data.text.vocabulary import END_ID, UNKNOWN_ID

STRETCHES = 20
_MOST_HIDDEN = 0.75  # of any word's occurrences, so that it is still learned
_SINGLETONS_HIDDEN = 0.5


def unknown_rate(text: Ids) -> float:
    """Among the words, not counting sentence ends."""
    return float(np.mean(text[text != END_ID] == UNKNOWN_ID))


def counts_by_stretch(text: Ids, symbols: int) -> NDArray[np.int64]:
    """(STRETCHES, symbols): how often each word occurs in each equal part of the text."""
    return np.array(
        [np.bincount(part, minlength=symbols) for part in np.array_split(text, STRETCHES)]
    )


def hiding_chances(stretches: NDArray[np.int64], target_rate: float | None) -> Doubles:
    """For each word id, the chance that an occurrence is read as `<unk>`.

    The chances raise the rate of `<unk>` to `target_rate`, as far as they can. Whatever the target,
    a text with no `<unk>` at all has some of its rarest words hidden.
    """
    counts, symbols = stretches.sum(axis=0), stretches.shape[1]
    ordinary = np.arange(symbols) > UNKNOWN_ID
    chances = np.zeros(symbols)
    if not counts[UNKNOWN_ID]:
        chances[ordinary & (counts == 1)] = _SINGLETONS_HIDDEN
    wanted = (target_rate or 0) * counts.sum() - counts[UNKNOWN_ID]
    if wanted <= chances @ counts:
        return chances
    elsewhere = counts - stretches.max(axis=0)
    low, high = 0.0, 100.0
    for _ in range(30):
        scale = (low + high) / 2
        chances = ordinary * _MOST_HIDDEN * scale / (scale + elsewhere + 0.5)
        low, high = (scale, high) if chances @ counts < wanted else (low, scale)
    return chances


def hide_words(words: Ids, chances: Doubles, random: np.random.Generator) -> Ids:
    return np.where(random.random(len(words)) < chances[words], np.int32(UNKNOWN_ID), words)
