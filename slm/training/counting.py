"""Kneser-Ney's counts and probabilities for any amount of text, in a fixed amount of memory.

cython_ext/ngram/estimation.hpp has the method. The scratch files have no names, so they are gone
however the process ends.
"""

import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from slm._core.arrays import Floats, Ids
from slm._core.ngram import SortedCounts, interpolate, sort_run
from slm.data.text.vocabulary import END_ID, START_ID
from slm.io.errors import InputError
from slm.io.progress import tick
from slm.lm.ngram.packing import Entries, Source
from slm.lm.ngram.smoothing import Discounts
from slm.lm.ngram.table import NEVER

_BYTES_FOR_A_TOKEN = 24  # in a run that is being sorted, at worst
_LONGEST_RUN = 1 << 23  # tokens; more would only keep the other threads waiting
_LARGEST_BUFFER, _SMALLEST_BUFFER = 1 << 15, 1 << 8  # values
_ROWS_AT_ONCE = 1 << 16

File = IO[bytes]


class Counting(ExitStack):
    """Give it text with `add`. Then call `merge`, and then `sources`."""

    def __init__(self, order: int, memory: int, threads: int, folder: str | None) -> None:
        super().__init__()
        self._order, self._memory, self._folder = order, memory, folder
        self._run_tokens = min(_LONGEST_RUN, memory // _BYTES_FOR_A_TOKEN // (threads + 1))
        self._text: list[Ids] = []
        self._tokens = 0
        self._runs: list[tuple[int, int, int]] = []
        self._run_files = [self._file() for _ in range(threads)]
        self._sorting: list[Future[None] | None] = [None] * threads
        self._pool, self._is_over = (
            self.enter_context(ThreadPoolExecutor(threads)),
            threading.Event(),
        )
        self.callback(self._is_over.set)

    def _file(self) -> File:
        return self.enter_context(TemporaryFile(dir=self._folder))

    def add(self, words: Ids) -> None:
        """Running text, with END_ID after each sentence."""
        starts = np.flatnonzero(np.roll(words, 1) == END_ID)
        self._text.append(np.insert(words, starts, START_ID))
        self._tokens += len(self._text[-1])
        if self._tokens >= self._run_tokens:
            self._spill()

    def _spill(self) -> None:
        turn = len(self._runs) % len(self._sorting)
        if last := self._sorting[turn]:
            last.result()
        text, file = np.concatenate(self._text), self._run_files[turn].fileno()
        self._text, self._tokens = [], 0
        self._runs.append((file, os.fstat(file).st_size, len(text)))
        self._sorting[turn] = self._pool.submit(
            sort_run, text, self._order, file, self._stop_if_over
        )

    def _stop_if_over(self) -> None:
        if self._is_over.is_set():
            raise CancelledError

    def merge(self, words: int, thresholds: Sequence[int]) -> list[list[int]]:
        """`words` is the number of ids. Gives each order's counts of the counts 1 to 4."""
        if self._tokens:
            self._spill()
        for sorting in filter(None, self._sorting):
            sorting.result()
        self._entries, self._before = ([self._file() for _ in thresholds] for _ in range(2))
        files = [(x.fileno(), y.fileno()) for x, y in zip(self._entries, self._before, strict=True)]
        buffer = min(_LARGEST_BUFFER, max(_SMALLEST_BUFFER, self._memory // 8 // len(self._runs)))
        poll = partial(tick, f"Merging {len(self._runs):,} sorted runs.")
        try:
            self._counts = SortedCounts(self._runs, files, thresholds, words, buffer, poll)
        except OverflowError:
            raise InputError(
                "the text has over 2 billion n-grams of one order", "Use a lower --order"
            ) from None
        for file in self._run_files:
            file.close()
        return [self._counts.summary(level)[2] for level in range(self._order)]

    @property
    def kept_words(self) -> Ids:
        """The ids that pruning leaves."""
        return np.flatnonzero(_rows(self._entries[0], 0, 3)[:, 1] >= 0).astype(np.int32)

    def sources(self, discounts: Sequence[Discounts]) -> list[Source]:
        """Words are numbered by their places in `kept_words`."""
        kept, words = self.kept_words, self._counts.summary(0)[0]
        contexts, lower = self._file(), self._file()
        # Below the unigrams is one context, and the uniform distribution.
        contexts.write(np.array([0, 0, words], np.int32).data)
        lower.write(np.full(words, 1 / (len(kept) - END_ID), np.float32).data)
        contexts.flush()
        count, probabilities, backoffs = 1, list[File](), list[File]()
        for level, entries in enumerate(self._entries):
            poll = partial(tick, f"Interpolating the {level + 1}-grams.")
            size, window = self._counts.summary(level)[0], self._memory // 8
            for first in range(0, size if level else 0, window):
                part = probabilities[-1].fileno(), first, min(window, size - first)
                lower.write(self._counts.spread(level, *part, poll).data)
            lower.flush()
            probabilities.append(self._file())
            backoffs.append(self._file())
            inputs = contexts.fileno(), count, entries.fileno(), lower.fileno(), discounts[level]
            interpolate(*inputs, probabilities[-1].fileno(), backoffs[-1].fileno(), poll)
            contexts, count = entries, size
            lower.seek(0)
            for file in (lower, *self._before[level - 1 : level]):
                file.truncate(0)
        numbers = np.zeros(words, np.int32)
        numbers[kept] = np.arange(len(kept))
        files = zip(self._entries, probabilities, [*backoffs[1:], None], strict=True)
        return [
            Source(self._counts.summary(level)[1], partial(_read, *own, numbers))
            for level, own in enumerate(files)
        ]


def _rows(file: File, first: int, width: int, count: int | None = None) -> Ids:
    size = os.fstat(file.fileno()).st_size if count is None else 4 * width * count
    return np.frombuffer(os.pread(file.fileno(), size, 4 * width * first), np.int32).reshape(
        -1, width
    )


def _read(
    entries: File, probabilities: File, backoffs: File | None, numbers: Ids
) -> Iterator[Entries]:
    first = 0
    while len(rows := _rows(entries, first, 3, _ROWS_AT_ONCE)):
        tick("Packing the n-grams.")
        own: Floats = _rows(probabilities, first, 1, len(rows))[:, 0].view(np.float32)
        as_context = _rows(backoffs, first, 2, len(rows)) if backoffs else np.zeros_like(rows)
        words, first = rows[:, 0], first + len(rows)
        logprobs = np.where(words > START_ID, np.log(own).clip(None, 0), np.float32(NEVER))
        found = Entries(
            numbers[words], logprobs, as_context[:, 0].view(np.float32), as_context[:, 1]
        )
        if (is_kept := rows[:, 1] >= 0).all():
            yield found
        elif is_kept.any():
            yield Entries._make(each[is_kept] for each in found)
