"""A word n-gram model's words and trie, as one run of bytes that is read where it lies."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from slm._core.arrays import Doubles, Floats, Ids
from slm._core.ngram import NgramTrie
from slm.io.errors import ModelFileError
from slm.io.settings import between
from slm.lm.container import RESTORE, SUMS, TABLE, Arrays, release

UNLISTED = 1.0  # in place of the log probability of an n-gram that only starts longer ones
EXACT_BITS = 32
NEVER = -99 * math.log(10)  # the log probability of `<s>`
ROWS_AT_ONCE = 1 << 15
_CHECKED_AT_ONCE = 1 << 23  # bytes; a larger table is checked as it is read

Size = Annotated[int, between(0, 1 << 60)]


class LevelLayout(msgspec.Struct):
    """cython_ext/ngram/trie.hpp describes a level. Places count bytes from the table's start."""

    count: Size
    word_bits: Size
    logprob_bits: Size
    backoff_bits: Size
    pointer_bits: Size
    records: Size = 0
    slots: Size = 0
    unary: Size = 0
    unary_words: Size = 0
    samples: Size = 0


class Layout(msgspec.Struct):
    levels: list[LevelLayout]
    ngrams: list[Size]  # that are listed, by order
    slots: Size
    slot_count: Size
    word_starts: Size
    spellings: Size
    spelling_bytes: Size
    digest: str  # of the vocabulary
    is_composed: bool  # whether all its words' accents are


class Section(NamedTuple):
    """Some n-grams of one order."""

    words: Ids  # (n-grams, order): oldest first
    logprobs: Floats
    backoffs: Floats


def _damage(path: str | None) -> ModelFileError:
    return ModelFileError("the model is damaged: a checksum does not match", RESTORE, path)


class Table:
    def __init__(self, layout: Layout, arrays: Arrays) -> None:
        self.layout, self.arrays, self.order = layout, arrays, len(layout.levels)
        codebooks = [
            [arrays.get(f"{order}.{name}") for name in ("logprobs", "backoffs")]
            for order in range(1, self.order + 1)
        ]
        damaged = partial(_damage, getattr(arrays[TABLE], "filename", None))
        self.trie = NgramTrie(arrays[TABLE], arrays[SUMS], layout, codebooks, damaged)
        if arrays[TABLE].size <= _CHECKED_AT_ONCE:
            self.trie.check()

    @classmethod
    def restore(cls, layout: Any, arrays: Arrays) -> "Table":
        return cls(msgspec.convert(layout, Layout), arrays)

    @property
    def bits(self) -> int:
        return self.layout.levels[-1].logprob_bits

    def check(self) -> None:
        """Before it is copied. One that was just packed has no file, and needs no check."""
        if getattr(self.arrays[TABLE], "filename", None):
            self.trie.check()

    def section(self, order: int, first: int, rows: int = ROWS_AT_ONCE) -> Section:
        """In sorted order. The unigrams are every word id, with the reserved ones."""
        rows = min(rows, self.layout.levels[order - 1].count - first)
        section = Section(*self.trie.ngrams(order - 1, first, rows))
        release(self.arrays[TABLE])
        return section

    def sections(self, order: int) -> Iterator[Section]:
        firsts = range(0, self.layout.levels[order - 1].count, ROWS_AT_ONCE)
        return map(partial(self.section, order), firsts)

    def logprobs(self, words: Ids) -> Doubles:
        """Of each row's last word, after its others."""
        text = np.pad(words, ((0, 0), (1, 0))).ravel()
        return self.trie.score(text)[0][words.shape[1] :: words.shape[1] + 1]
