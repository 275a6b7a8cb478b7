"""The form that every count model takes once it is estimated, or read from an ARPA file.

log P(y | context) is the entry's, if the context lists y. Otherwise it is the context's backoff
plus log P(y | the context without its last symbol). Logarithms are natural.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from slm._core.arrays import Floats, Ids
from slm._core.ngram import BackoffTable, grouped

LN_10 = math.log(10)


class Level(NamedTuple):
    """The contexts of one length, and their entries."""

    parents: Ids  # by context: the one that lacks its last symbol
    symbols: Ids  # by context: that symbol
    backoffs: Floats  # by context
    starts: Ids  # by context, and one more: its first entry
    outcomes: Ids  # by entry
    logprobs: Floats  # by entry

    @classmethod
    def of_entries(
        cls,
        parents: Ids,
        symbols: Ids,
        backoffs: Floats,
        contexts: Ids,
        outcomes: Ids,
        logprobs: Floats,
    ) -> "Level":
        """From entries in any order, each with the number of its context."""
        order, starts = grouped(contexts, len(parents))
        return cls(parents, symbols, backoffs, starts, outcomes[order], logprobs[order])


@dataclass(frozen=True, eq=False)
class Backoff:
    unigrams: Floats  # by outcome: its log probability with no context
    levels: Sequence[Level]  # for contexts of 1 symbol, 2 symbols and so on

    @property
    def entry_counts(self) -> list[int]:
        return [len(self.unigrams), *(len(level.outcomes) for level in self.levels)]

    @cached_property
    def table(self) -> BackoffTable:
        """The index by context, which is made when it is first needed."""
        return BackoffTable(self.unigrams, self.levels)

    def arrays(self) -> dict[str, NDArray[Any]]:
        named = {
            f"{number}.{name}": array
            for number, level in enumerate(self.levels, 1)
            for name, array in level._asdict().items()
        }
        return {"unigrams": self.unigrams, **named}

    @classmethod
    def restore(cls, arrays: Mapping[str, NDArray[Any]], width: int) -> "Backoff":
        """The ids and shapes are checked only when an index is made."""
        if not all(array.ndim == 1 and np.isfinite(array).all() for array in arrays.values()):
            raise ValueError("the table has a value that is not finite")
        if len(arrays) != 1 + width * len(Level._fields):
            raise ValueError("the table has another number of levels")
        levels = [
            Level(*(arrays[f"{number}.{name}"] for name in Level._fields))
            for number in range(1, width + 1)
        ]
        return cls(arrays["unigrams"], levels)
