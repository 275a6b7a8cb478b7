"""Puts sentences that start alike next to each other, so that their search can be shared."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from slm._core.arrays import Ids
from slm._core.search import shared_lengths

# A cut repeats the words that its two sides share. This keeps those to 2% of the work.
_WORDS_FOR_EACH_REPEATED = 50
# Ordinary text shares about a tenth of its words, and 10-best lists two thirds.
_SHARED_IF_SIMILAR = 0.3


class Runs(NamedTuple):
    numbers: list[list[int]]  # of the sentences
    similar: bool  # whether they look like variants of each other, as a decoder's hypotheses are


def runs_of_relatives(sentences: Sequence[Ids], threads: int) -> Runs:
    """The sentences in sorted order, cut for the threads where little is shared."""
    order = sorted(range(len(sentences)), key=lambda number: sentences[number].tobytes())
    runs = [order[:1]]
    work = all_shared = 0
    lengths = shared_lengths([sentences[number] for number in order]).tolist()
    for (previous, number), shared in zip(pairwise(order), lengths[1:], strict=True):
        all_shared += shared
        work += len(sentences[previous]) - shared
        if threads > 1 and shared * _WORDS_FOR_EACH_REPEATED <= work:
            runs.append([])
            work = 0
        runs[-1].append(number)
    return Runs(runs, all_shared > _SHARED_IF_SIMILAR * sum(map(len, sentences)))
