"""Packs sorted n-grams into a table. They stream through, and the table goes to a scratch file."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from tempfile import TemporaryFile, gettempdir
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from slm._core.arrays import Floats, Ids
from slm._core.ngram import (
    TABLE_BLOCK,
    TABLE_OVERLAP,
    UNARY_SAMPLE,
    BitWriter,
    block_sums,
    child_slots,
    word_slots,
)
from slm.data.text.vocabulary import END_ID, RESERVED, digest_of
from slm.io.errors import SettingError
from slm.io.output import output_errors
from slm.lm.container import SUMS, TABLE, mapped
from slm.lm.ngram.table import EXACT_BITS, ROWS_AT_ONCE, UNLISTED, Layout, LevelLayout, Table

FEWEST_BITS, MOST_BITS = 2, 16
_SAMPLE = 1 << 20  # values, from which a codebook is made
_LLOYD_ROUNDS = 12
_BLOCKS_AT_ONCE = 256


class Entries(NamedTuple):
    """Some n-grams of one order, sorted by their contexts and then by their last words."""

    words: Ids
    logprobs: Floats
    backoffs: Floats
    children: Ids  # how many n-grams of the next order each starts


class Source(NamedTuple):
    """All of one order. The unigrams are every word id in turn."""

    size: int
    read: Callable[[], Iterator[Entries]]


def check_bits(bits: int | None) -> None:
    if bits is not None and not FEWEST_BITS <= bits <= MOST_BITS:
        raise SettingError(f"values cannot have {bits} bits", f"Give {FEWEST_BITS} to {MOST_BITS}")


def packed(
    words: Sequence[str], sources: Sequence[Source], bits: int | None, folder: str | None = None
) -> Table:
    """`words` are the ordinary ones. With `bits`, it is the small layout."""
    arrays: dict[str, NDArray[Any]] = {}
    with output_errors(folder or gettempdir()), TemporaryFile(dir=folder) as file:
        spellings = [word.encode() for word in (*RESERVED, *words)]
        slots, starts = word_slots(spellings), np.cumsum([0, *map(len, spellings)], dtype=np.uint32)
        places = [_put(file, part) for part in (slots, starts, b"".join(spellings))]
        del spellings
        levels, listed = [], []
        for order, source in enumerate(sources, 1):
            children = sources[order].size if order < len(sources) else None
            level = _level(order, source.size, len(starts) - 1, children, bits)
            codebooks = _codebooks(level, source)
            arrays |= {f"{order}.{name}": each for name, each in codebooks.items()}
            listed.append(_put_level(file, level, source, codebooks) - END_ID * (order == 1))
            if order > 1 and not bits:
                level.slots = _put(file)
                file.writelines(each.data for each in _slots(sources[order - 2], source))
            levels.append(level)
        is_composed = all(map(partial(unicodedata.is_normalized, "NFC"), words))
        layout = Layout(
            levels,
            listed,
            places[0],
            len(slots),
            places[1],
            places[2],
            int(starts[-1]),
            digest_of(words),
            is_composed,
        )
        file.write(bytes(TABLE_BLOCK - file.tell() % TABLE_BLOCK + TABLE_OVERLAP))
        size = file.tell()
        return Table(layout, {**arrays, SUMS: _sums(file, size), TABLE: mapped(file, 0, size)})


def _put(file: IO[bytes], data: Any = b"") -> int:
    """Gives its place."""
    file.write(bytes(-file.tell() % 8))
    place = file.tell()
    file.write(data)
    return place


def _level(
    order: int, size: int, words: int, children: int | None, bits: int | None
) -> LevelLayout:
    """The unigrams are few and often read, so they are never made small."""
    if not bits:
        word_bits = own = pointer_bits = EXACT_BITS
    elif order == 1:
        word_bits, own, pointer_bits = 0, EXACT_BITS, max(1, (children or 0).bit_length())
    else:
        word_bits, own, pointer_bits = (words - 1).bit_length(), bits, 0
    if children is None:
        return LevelLayout(size, word_bits, own, 0, 0)
    return LevelLayout(size, word_bits, own, own, pointer_bits)


def _codebooks(level: LevelLayout, source: Source) -> dict[str, Floats]:
    books = {} if level.backoff_bits else {"backoffs": np.zeros(1, np.float32)}
    if level.logprob_bits == EXACT_BITS:
        return books
    step = 1 + source.size // _SAMPLE
    samples = [np.array([each.logprobs[::step], each.backoffs[::step]]) for each in source.read()]
    logprobs, backoffs = np.hstack([np.zeros((2, 0), np.float32), *samples])
    books["logprobs"] = _codebook(logprobs, level.logprob_bits, UNLISTED)
    return {"backoffs": _codebook(backoffs, level.logprob_bits, 0.0)} | books


def _codebook(sample: Floats, bits: int, exact: float) -> Floats:
    """By Lloyd's algorithm, with one code for the value that must stay `exact`."""
    values = np.sort(sample[sample != exact]).astype(np.float64)
    centres, size = np.unique(values), (1 << bits) - 1
    if len(centres) > size:
        centres = centres[np.linspace(0, len(centres) - 1, size).round().astype(int)]
        totals = np.concatenate([[0], np.cumsum(values)])
        for _ in range(_LLOYD_ROUNDS):
            edges = [0, *np.searchsorted(values, (centres[1:] + centres[:-1]) / 2), len(values)]
            counts = np.diff(edges)
            centres = np.where(counts, np.diff(totals[edges]) / np.maximum(counts, 1), centres)
    return np.sort([*centres, *[exact] * (1 + size - len(centres))]).astype(np.float32)


def _codes(values: Floats, codebook: Floats | None) -> Ids:
    if codebook is None:
        return np.ascontiguousarray(values).view(np.int32)
    edges = (codebook[1:] + codebook[:-1]) / 2
    return np.searchsorted(edges, values).astype(np.int32)


def _put_level(
    file: IO[bytes], level: LevelLayout, source: Source, codebooks: dict[str, Floats]
) -> int:
    """Sets the level's places, and gives the number of n-grams that it lists."""
    widths = level.word_bits, level.logprob_bits, level.backoff_bits, level.pointer_bits
    writer, level.records, pointer, listed = BitWriter(), _put(file), 0, 0
    for entries in source.read():
        logprobs = _codes(entries.logprobs, book := codebooks.get("logprobs"))
        if book is not None:  # however near to UNLISTED a probability is, it is listed
            logprobs = np.where(
                entries.logprobs == UNLISTED, logprobs, logprobs.clip(0, _last(book))
            )
        ends = pointer + np.cumsum(entries.children, dtype=np.int32)
        backoffs = _codes(entries.backoffs, codebooks.get("backoffs"))
        columns = entries.words, logprobs, backoffs, ends - entries.children
        used = [
            (np.ascontiguousarray(x), bits) for x, bits in zip(columns, widths, strict=True) if bits
        ]
        file.write(writer.records(*map(list, zip(*used, strict=True))))
        pointer, listed = int(ends[-1]), listed + int((entries.logprobs != UNLISTED).sum())
    # One more record says where the last one's children end.
    last = [np.array([each], np.int32) for each in (0, 0, 0, pointer * bool(level.pointer_bits))]
    file.write(writer.records(last, widths) + writer.finish())
    if level.backoff_bits and not level.pointer_bits:
        _put_unary(file, level, source)
    return listed


def _slots(contexts: Source, children: Source) -> Iterator[Ids]:
    words, chunks = np.zeros(0, np.int32), children.read()
    for entries in contexts.read():
        ends = np.cumsum(entries.children)
        cuts = np.searchsorted(ends, np.arange(ROWS_AT_ONCE, ends[-1], ROWS_AT_ONCE))
        for sizes in np.split(np.ascontiguousarray(entries.children), cuts):
            while len(words) < (count := sizes.sum()):
                words = np.concatenate([words, next(chunks).words])
            yield child_slots(sizes, words[:count])
            words = words[count:]


def _last(codebook: Floats) -> int:
    return max(0, int(np.searchsorted(codebook, UNLISTED)) - 1)


def _put_unary(file: IO[bytes], level: LevelLayout, source: Source) -> None:
    def counts() -> Iterator[Ids]:
        yield from (np.ascontiguousarray(entries.children) for entries in source.read())
        yield np.zeros(1, np.int32)

    writer, level.unary = BitWriter(), _put(file)
    file.writelines(map(writer.unary, counts()))
    file.write(writer.finish())
    level.samples = _put(file)
    level.unary_words = (level.samples - level.unary) // 8
    done = bit = 0
    for children in counts():
        ends = bit + np.cumsum(children + 1)
        file.write(
            (ends - children - 1)[-done % UNARY_SAMPLE :: UNARY_SAMPLE].astype(np.uint32).data
        )
        done, bit = done + len(children), int(ends[-1])


def _sums(file: IO[bytes], size: int) -> NDArray[np.uint64]:
    sums = []
    for first in range(0, size // TABLE_BLOCK, _BLOCKS_AT_ONCE):
        file.seek(first * TABLE_BLOCK)
        sums.append(block_sums(file.read(_BLOCKS_AT_ONCE * TABLE_BLOCK + TABLE_OVERLAP), first))
    return np.concatenate(sums)
