"""A word n-gram model in memory, on its way from an ARPA file, a merge or pruning to a table."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from slm._core.arrays import Floats, Ids
from slm._core.ngram import PairIndex
from slm.data.text.vocabulary import END_ID, RESERVED
from slm.lm.ngram.backoff import Backoff
from slm.lm.ngram.packing import Entries, Source, packed
from slm.lm.ngram.table import NEVER, ROWS_AT_ONCE, UNLISTED, Table


class Level(NamedTuple):
    """The n-grams of one order, sorted. The unigrams are every word id, and have the parent 0."""

    parents: Ids  # the n-gram that lacks the last word
    words: Ids
    logprobs: Floats
    backoffs: Floats

    def at(self, rows: NDArray[Any] | slice) -> "Level":
        return Level._make(each[rows] for each in self)


class Collector:
    """Takes n-grams in any order. A context that is never added is unlisted, with no backoff."""

    def __init__(self, words: int, order: int) -> None:
        self._words, self._indexes = words, [PairIndex() for _ in range(order - 1)]
        self._values: list[tuple[int, str, Ids, Floats]] = []

    def numbers(self, words: Ids) -> Ids:
        """Adds the rows, and numbers them within their order."""
        nodes = np.ascontiguousarray(words[:, 0])
        for index, column in zip(self._indexes, words.T[1:], strict=False):
            nodes = index.insert(nodes, np.ascontiguousarray(column))
        return nodes

    def set(self, order: int, numbers: Ids, **values: Floats) -> None:
        """`logprobs`, `backoffs` or both."""
        self._values += [(order, name, numbers, each) for name, each in values.items()]

    def levels(self) -> list[Level]:
        """It can be called once."""
        ids = np.arange(self._words, dtype=np.int32)
        levels, ranks = [], ids
        for order in range(1, len(self._indexes) + 2):
            parents, words = (
                (np.zeros_like(ids), ids) if order == 1 else self._indexes.pop(0).pairs()
            )
            level = Level(
                ranks[parents],
                words,
                np.full(len(words), NEVER if order == 1 else UNLISTED, np.float32),
                np.zeros(len(words), np.float32),
            )
            for own, name, numbers, values in self._values:
                if own == order:
                    getattr(level, name)[numbers] = values
            ranking = np.argsort(level.parents.astype(np.int64) << 32 | words)
            ranks = np.empty_like(words)
            ranks[ranking] = np.arange(len(words), dtype=np.int32)
            levels.append(level.at(ranking))
        return levels


def ngrams_of(levels: Sequence[Level], rows: slice) -> Ids:
    """The words of some of the last level."""
    columns, parents = [levels[-1].words[rows]], levels[-1].parents[rows]
    for level in reversed(levels[:-1]):
        columns.append(level.words[parents])
        parents = level.parents[parents]
    return np.column_stack(columns[::-1])


def table_of(words: Sequence[str], levels: Sequence[Level], bits: int | None = None) -> Table:
    def read(at: int) -> Iterator[Entries]:
        level = levels[at]
        longer = levels[at + 1].parents if levels[at + 1 :] else np.zeros(0, np.int32)
        for first in range(0, len(level.words), ROWS_AT_ONCE):
            own = level.at(slice(first, first + ROWS_AT_ONCE))
            numbers = np.arange(first, first + len(own.words) + 1, dtype=np.int32)
            yield Entries(*own[1:], np.diff(np.searchsorted(longer, numbers)).astype(np.int32))

    sources = [Source(len(level.words), partial(read, at)) for at, level in enumerate(levels)]
    return packed(words, sources, bits)


def levels_of(table: Table) -> list[Level]:
    collector = Collector(table.layout.levels[0].count, table.order)
    for order in range(1, table.order + 1):
        for words, logprobs, backoffs in table.sections(order):
            collector.set(order, collector.numbers(words), logprobs=logprobs, backoffs=backoffs)
    return collector.levels()


def migrated(words: Sequence[str], backoff: Backoff) -> Table:
    """From the kind `ngram`, whose contexts have their latest word first."""
    count = len(RESERVED) + len(words)
    if len(backoff.unigrams) != count - END_ID:
        raise ValueError("the table was made for other words")
    collector, contexts = Collector(count, len(backoff.levels) + 1), np.zeros((1, 0), np.int32)
    collector.set(1, np.arange(END_ID, count, dtype=np.int32), logprobs=backoff.unigrams)
    for length, level in enumerate(backoff.levels, 1):
        sizes, ids = np.diff(level.starts), np.concatenate([level.symbols, level.outcomes + END_ID])
        if level.parents.min(initial=0) < 0 or not ((ids > 0) & (ids < count)).all():
            raise ValueError("an id is out of range")
        contexts = np.column_stack([level.symbols, contexts[level.parents]])
        owners = collector.numbers(contexts)
        entries = collector.numbers(
            np.column_stack([contexts.repeat(sizes, axis=0), level.outcomes + END_ID])
        )
        if any(np.bincount(each).max(initial=0) > 1 for each in (owners, entries)):
            raise ValueError("the table lists something twice")
        collector.set(length, owners, backoffs=level.backoffs)
        collector.set(length + 1, entries, logprobs=np.minimum(level.logprobs, 0))
    return table_of(words, collector.levels())
