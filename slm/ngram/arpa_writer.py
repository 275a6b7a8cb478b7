"""Writes an estimated back-off table as ARPA text."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from slm._native.arpa import LineWriter
from slm.arrays import Floats, Ids
from slm.ngram.backoff import LN_10, Backoff, Level
from slm.ngram.counts import ContextTree
from slm.text.vocabulary import END_ID, START_ID

_START_LOGPROB10 = -99.0
_CHUNK_LINES = 1 << 16


def arpa_text(backoff: Backoff, spellings: Sequence[str]) -> Iterator[bytes]:
    """Each section is sorted by word id, oldest word first, as IRSTLM needs.

    Every context must be an entry too, as it is in a table that was counted from text.
    """
    counts = backoff.entry_counts
    counts[0] += 1  # <s>
    if not backoff.levels:
        counts.append(0)  # KenLM loads no model without a section of bigrams
    yield b"\\data\\\n" + b"".join(b"ngram %d=%d\n" % each for each in enumerate(counts, 1))
    writer, tree = LineWriter(spellings), ContextTree(len(backoff.levels))
    for index, level in zip(tree.levels, backoff.levels, strict=True):
        index.insert(level.parents, level.symbols)

    def lines(words: Ids, logprobs: Floats) -> bytes:
        backoffs = np.zeros(len(words), np.float32)
        if words.shape[1] <= len(backoff.levels):
            *_, contexts = tree.walk(words[:, ::-1], adding=False)
            known = contexts >= 0
            backoffs[known] = backoff.levels[words.shape[1] - 1].backoffs[contexts[known]]
        return writer.lines(words, logprobs / np.float32(LN_10), backoffs / np.float32(LN_10))

    yield b"\n\\1-grams:\n"
    unigrams = np.insert(backoff.unigrams, 0, np.float32(LN_10) * np.float32(_START_LOGPROB10))
    yield lines(np.arange(START_ID, len(spellings), dtype=np.int32)[:, None], unigrams)
    ranks = np.zeros(1, np.int64)
    for length, level in enumerate(backoff.levels, 1):
        yield b"\n\\%d-grams:\n" % (length + 1)
        ranks = _context_ranks(level, ranks)
        owners = np.repeat(np.arange(len(ranks), dtype=np.int32), np.diff(level.starts))
        ranking = np.argsort(ranks[owners] << 32 | level.outcomes)
        for first in range(0, len(ranking), _CHUNK_LINES):
            entries = ranking[first : first + _CHUNK_LINES]
            words = _words(backoff.levels[:length], owners[entries], level.outcomes[entries])
            yield lines(words, level.logprobs[entries])
    if not backoff.levels:
        yield b"\n\\2-grams:\n"
    yield b"\n\\end\\\n"


def _context_ranks(level: Level, shorter: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each context's place in sorted order, given those of the level before."""
    ranking = np.argsort(level.symbols.astype(np.int64) << 32 | shorter[level.parents])
    ranks = np.empty(len(ranking), np.int64)
    ranks[ranking] = np.arange(len(ranking))
    return ranks


def _words(levels: Sequence[Level], contexts: Ids, outcomes: Ids) -> Ids:
    """The n-grams of some entries of the last level, oldest word first."""
    words = np.empty((len(contexts), len(levels) + 1), np.int32)
    for column, level in enumerate(reversed(levels)):
        words[:, column], contexts = level.symbols[contexts], level.parents[contexts]
    words[:, -1] = outcomes + END_ID
    return words
