"""Counts weighted events. Level k has the contexts' first k symbols, so level 0 has no context."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from slm._core.arrays import Floats, Ids
from slm._core.ngram import Counts, PairIndex


class CountLevel(NamedTuple):
    """An entry is a context and an outcome that was seen in it."""

    parents: Ids  # by context: the context at the level below, which lacks the last symbol
    symbols: Ids  # by context: that symbol
    contexts: Ids  # by entry
    outcomes: Ids  # by entry
    lower: Ids  # by entry: the same outcome's entry at the level below
    counts: Counts  # by entry


class Trace(NamedTuple):
    """Where some events fall in one level, with -1 for what it has not seen."""

    contexts: Ids
    entries: Ids


class ContextTree:
    """Numbers the contexts of each level."""

    def __init__(self, width: int) -> None:
        self.levels = [PairIndex() for _ in range(width)]

    def walk(self, contexts: Ids, adding: bool) -> Iterator[Ids]:
        """Each row's context at level 0, 1, and so on; -1 once it has ended, or is unknown."""
        nodes = np.zeros(len(contexts), np.int32)
        yield nodes
        for index, symbols in zip(self.levels, contexts.T, strict=False):
            nodes = (index.insert if adding else index.find)(nodes, np.ascontiguousarray(symbols))
            yield nodes


class EventCounts:
    """Memory grows with the distinct events. A context of fewer than `width` symbols ends at -1."""

    def __init__(self, width: int) -> None:
        self.width = width
        self._tree = ContextTree(width)
        self._entries = [PairIndex() for _ in range(width + 1)]
        self._counts = [Counts() for _ in range(width + 1)]

    def add(
        self,
        contexts: Ids,
        outcomes: Ids,
        weights: Floats | None = None,
        sentences: Ids | None = None,
    ) -> None:
        """Weights are summed within each of the `sentences`, or else are independent."""
        path = list(self._tree.walk(contexts, adding=True))
        for level, nodes in enumerate(path):
            if level < self.width:
                nodes = np.where(path[level + 1] < 0, nodes, np.int32(-1))
            entries = self._entries[level].insert(nodes, outcomes)
            totals = None if weights is None else weights.astype(np.float64)
            if totals is not None and sentences is not None:
                occurrences = PairIndex(len(entries))
                sums = np.bincount(occurrences.insert(sentences, entries) + 1, totals)
                totals = sums[1:].astype(np.float64)
                entries = occurrences.pairs()[1]
            self._counts[level].add(entries, totals)

    def levels(self, continuation: bool) -> list[CountLevel]:
        """From level 0 up. Below, an entry counts once if `continuation`, and else in full."""
        levels: list[CountLevel] = []
        counts = self._counts[-1]
        for level in range(self.width, 0, -1):
            parents, symbols = self._tree.levels[level - 1].pairs()
            contexts, outcomes = self._entries[level].pairs()
            lower = self._entries[level - 1].insert(parents[contexts], outcomes)
            levels.append(CountLevel(parents, symbols, contexts, outcomes, lower, counts))
            shares = counts.discounted(1, 1, 1) if continuation else counts.means()
            counts = self._counts[level - 1].copy()
            counts.add(lower, shares)
        # Below level 0 is the uniform distribution, as one context with one entry.
        root = np.zeros(1, np.int32)
        contexts, outcomes = self._entries[0].pairs()
        levels.append(CountLevel(root, root, contexts, outcomes, contexts, counts))
        return levels[::-1]

    def trace(self, contexts: Ids, outcomes: Ids) -> list[Trace]:
        """For held-out events, once `levels` has filled in the lower entries."""
        path = self._tree.walk(contexts, adding=False)
        return [
            Trace(nodes, entries.find(nodes, outcomes))
            for nodes, entries in zip(path, self._entries, strict=True)
        ]
