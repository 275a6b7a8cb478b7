"""Prunes an n-gram model by relative entropy (Stolcke, 1998), in a way that suits Kneser-Ney.

Kneser-Ney's lower orders are not the marginals of its higher ones. So they misjudge how common a
context is, and are a poor stand-in for what is pruned (Chelba and colleagues, 2010). Here both come
from the text that the model itself would generate: its n-grams' frequencies decide what is kept,
and what is kept is fitted to them again.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from slm._core.arrays import Doubles, Ids
from slm.data.text.vocabulary import END_ID, START_ID
from slm.io.progress import tick
from slm.lm.ngram.levels import Level
from slm.lm.ngram.merging import LEAST_MASS, normalise, probabilities, summed
from slm.lm.ngram.table import NEVER

_MORE_STEPS = 8  # than the order, for the chain of words to settle
_FITTING_ROUNDS = 8
_TINY = 1e-300

Chosen = NDArray[np.bool_]


def pruned(levels: Sequence[Level], links: Sequence[Ids], most: int) -> list[Level]:
    """At most so many n-grams, but every unigram. The levels must be normalised."""
    frequencies = _frequencies(levels, links)
    kept = _chosen(_worth(levels, links, frequencies), levels, links, most)
    return _refitted(levels, links, frequencies, kept)


def _frequencies(levels: Sequence[Level], links: Sequence[Ids]) -> list[Doubles]:
    """How often each n-gram ends a long generated text."""
    own = [probabilities(level) for level in levels]
    backoffs = [np.exp(level.backoffs, dtype=np.float64) for level in levels[:-1]]
    # By n-gram: how often it is the longest that matches, first as a context and then as a word.
    longest = [own[0].copy(), *(np.zeros(len(each)) for each in own[1:])]
    for step in range(len(levels) + _MORE_STEPS):
        tick(f"Finding the n-grams' frequencies: step {step + 1}.")
        ends = sum(
            each[level.words == END_ID].sum() for each, level in zip(longest, levels, strict=True)
        )
        for each, level in zip(longest, levels, strict=True):
            each[level.words == END_ID] = 0
        longest[0][START_ID] = ends
        # `arriving` is what reaches the contexts of a level. `taken` is what longer ones answered.
        arriving, taken = longest[-1], np.zeros(len(own[-1]))
        for at in reversed(range(len(levels))):
            level, contexts = levels[at], len(own[at - 1]) if at else 1
            passed = arriving * backoffs[at] if at < len(backoffs) else arriving
            if at < len(backoffs):
                taken = summed(links[at + 1], passed[levels[at + 1].parents], len(own[at]))
            arriving = summed(links[at], passed, contexts) + (longest[at - 1] if at else 0)
            longest[at] = own[at] * (arriving[level.parents] - taken).clip(0)
    for at in reversed(range(1, len(levels))):
        longest[at - 1] += summed(links[at], longest[at], len(own[at - 1]))
    return longest


def _as_contexts(levels: Sequence[Level], frequencies: Sequence[Doubles], at: int) -> Doubles:
    """How often each context of a level has a word after it."""
    if not at:
        return np.array([frequencies[0].sum()])
    totals = frequencies[at - 1].copy()
    if at == 1:
        totals[START_ID] = totals[END_ID]
    # The chain has not quite settled, and no context may be rarer than its n-grams.
    return np.maximum(totals, (1 + 1e-6) * summed(levels[at].parents, frequencies[at], len(totals)))


def _worth(
    levels: Sequence[Level], links: Sequence[Ids], frequencies: Sequence[Doubles]
) -> list[Doubles]:
    """For each n-gram above the unigrams, the relative entropy that losing it alone would cost."""
    worth, shorter = [], frequencies[0] / frequencies[0].sum()
    for at, level in enumerate(levels[1:], 1):
        totals = _as_contexts(levels, frequencies, at) + _TINY
        own, lower = frequencies[at] / totals[level.parents] + _TINY, shorter[links[at]] + _TINY
        left, left_below = (
            (1 - summed(level.parents, each, len(totals))).clip(LEAST_MASS)[level.parents]
            for each in (own, lower)
        )
        backoff = (left + own) / (left_below + lower)
        change = own * np.log(own / (backoff * lower)) + left * np.log(left / left_below / backoff)
        worth.append(totals[level.parents] * change)
        shorter = own
    return worth


def _chosen(
    worth: list[Doubles], levels: Sequence[Level], links: Sequence[Ids], most: int
) -> list[Chosen]:
    """An n-gram is worth as much as any that starts or ends with it, since decoders need both."""
    for at in reversed(range(2, len(levels))):
        for shorter in (levels[at].parents, links[at]):
            np.maximum.at(worth[at - 2], shorter, worth[at - 1])
    all_worth, room = np.concatenate([[], *worth]), max(0, most - len(levels[0].words) + START_ID)
    chosen = np.ones(len(all_worth), bool)
    if room < len(all_worth):
        bar = -np.partition(-all_worth, room)[room]
        chosen = all_worth > bar
        chosen[np.flatnonzero(all_worth == bar)[: room - chosen.sum()]] = True  # shorter ones first
    parts = np.split(chosen, np.cumsum([len(each) for each in worth], dtype=int))[:-1]
    return [np.ones(len(levels[0].words), bool), *parts]


def _refitted(
    levels: Sequence[Level],
    links: Sequence[Ids],
    frequencies: Sequence[Doubles],
    kept: list[Chosen],
) -> list[Level]:
    """By EM. A word that a longer context lists never comes down, so its count there is missing."""
    numbers = [np.cumsum(each, dtype=np.int32) - 1 for each in kept]
    small = list(map(Level.at, levels, kept))
    own_links = [links[0]]
    for at in range(1, len(levels)):
        small[at] = small[at]._replace(parents=numbers[at - 1][small[at].parents])
        own_links.append(numbers[at - 1][links[at][kept[at]]])
    counts = [each[own] for each, own in zip(frequencies, kept, strict=True)]
    for at, level in enumerate(small):
        tick(f"Fitting the {at + 1}-grams.")
        totals = _as_contexts(levels, frequencies, at)[kept[at - 1] if at else [True]]
        own, probability = counts[at], probabilities(level)
        if at + 1 < len(small):
            longer, link, size = small[at + 1], own_links[at + 1], len(level.words)
            own = (own - summed(link, counts[at + 1], size)).clip(_TINY)
            answered = summed(longer.parents, counts[at + 1], size)
            backed_off = _as_contexts(levels, frequencies, at + 1)[kept[at]] - answered
            totals = totals - summed(own_links[at], answered, len(totals))
        listed = summed(level.parents, own, len(totals))
        totals = np.maximum(totals, (1 + 1e-4 * bool(at)) * listed) + _TINY
        missing = np.zeros(len(own))
        for _ in range(_FITTING_ROUNDS if at + 1 < len(small) else 1):
            if at + 1 < len(small):
                left = (1 - summed(longer.parents, probability[link], size)).clip(LEAST_MASS)
                missing = probability * summed(link, (backed_off / left)[longer.parents], size)
            all_counts = totals + summed(level.parents, missing, len(totals))
            probability = (own + missing) / all_counts[level.parents]
        level.logprobs[:] = np.log(probability.clip(np.exp(NEVER)))
    normalise(small, own_links)
    return small
