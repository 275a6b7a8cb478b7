"""A new classifier's word vectors, which may start from GloVe's or word2vec's, text or binary."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import NamedTuple

import numpy as np

from slm._core.arrays import Floats
from slm.data.text.characters import split_at_spaces
from slm.data.text.normaliser import Normaliser
from slm.data.text.vocabulary import RESERVED, Vocabulary
from slm.io import display_name, is_stream, read_lines
from slm.io.errors import InputError, warn
from slm.io.numbers import read_number
from slm.io.text import given_encoding, open_bytes
from slm.tasks.classify.examples import Examples
from slm.tasks.classify.model import spelled_counts, spelling
from slm.tasks.classify.settings import ClassifierSettings

MOST_SPARE_WORDS = 100_000  # kept from the top of a file, though training may not have them
MAX_WIDTH = 8192
MAX_WORD_BYTES = 10_000

_FIRST_SIZE = 0.02  # of a learned element
_FEW_KNOWN = 0.5  # of tokens
_UNCASED = Normaliser()
_COUNT = re.compile(r"[0-9]{1,18}")
_HEADER = re.compile(rb"\d{1,18} (\d{1,5}) *\r?\n")
_NOT_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_SAMPLE_BYTES = 4096
_LONGEST_LINE = 40 * MAX_WIDTH  # characters
_COPY_AGAIN = "Copy or download the file again, or correct its first line"
_FORM = "Give GloVe or word2vec vectors: on each line, a word and then its numbers"

Wanted = Callable[[int, str], bool]


class WordVectors(NamedTuple):
    words: Sequence[str]  # of those that a model spells alike, the first counts
    values: Floats


def first_embeddings(
    examples: Examples,
    normaliser: Normaliser,
    vectors: WordVectors | None,
    settings: ClassifierSettings,
    random: np.random.Generator,
) -> tuple[Vocabulary, Floats, int]:
    """A new model's words, their vectors, and how many of these training can reach.

    Training's words come first, by frequency, and then those that only have a given vector.
    """
    counts = spelled_counts(examples, normaliser)
    rows: dict[str, int] = {}
    for row, word in enumerate(vectors.words if vectors else ()):
        rows.setdefault(spelling(word, normaliser), row)
    for reserved in RESERVED:
        rows.pop(reserved, None)
        del counts[reserved]
    seen = sorted(+counts, key=lambda word: (-counts[word], word))
    vocabulary = Vocabulary([*seen, *(word for word in rows if not counts[word])])
    trained = len(RESERVED) + len(seen)
    width = max(settings.width, vectors.values.shape[1] if vectors else 0)
    table = np.zeros((len(vocabulary.symbols), width), np.float32)
    table[:trained] = _FIRST_SIZE * random.standard_normal((trained, width), np.float32)
    if vectors:
        values = vectors.values[list(rows.values())]
        if settings.vector_size and values.any():
            values = values * (
                settings.vector_size / np.sqrt(np.mean(np.square(values, dtype=float)))
            )
        table[vocabulary.ids(rows), : values.shape[1]] = values
        known = sum(counts[word] for word in rows) / max(1, counts.total())
        if known < _FEW_KNOWN:
            warn(f"Only {known:.0%} of the training tokens have a given vector.")
    return vocabulary, table, trained


def read_vectors(
    path: str, tokens: Iterable[str] = (), normaliser: Normaliser = _UNCASED
) -> WordVectors:
    """The first words of the file, and any later ones that are among these tokens."""
    needed = {spelling(token, normaliser) for token in tokens}

    def is_wanted(rank: int, word: str) -> bool:
        return rank < MOST_SPARE_WORDS or spelling(word, normaliser) in needed

    read = _binary_rows if _is_binary(path) else _text_rows
    rows = list(read(path, is_wanted))
    if not rows:
        raise InputError("there are no word vectors", _FORM, display_name(path))
    return WordVectors([word for word, _ in rows], np.stack([values for _, values in rows]))


def _is_binary(path: str) -> bool:
    if is_stream(path):
        return False
    with open_bytes(path) as stream:
        sample = stream.read(_SAMPLE_BYTES)
    return bool(_HEADER.match(sample) and _NOT_TEXT.search(sample))


def _text_rows(path: str, is_wanted: Wanted) -> Iterator[tuple[str, Floats]]:
    name, width, rank, promised = display_name(path), 0, 0, 0
    with closing(read_lines(path)) as lines:
        for number, line in enumerate(lines, 1):
            if len(line) > _LONGEST_LINE:
                raise _too_wide(name, number)
            if not (fields := split_at_spaces(line)):
                continue
            if not width and len(fields) == 2 and all(map(_COUNT.fullmatch, fields)):
                promised, width = map(int, fields)
                continue
            width = width or len(fields) - 1
            if not width:
                raise InputError("the line has no numbers", _FORM, name, number)
            if width > MAX_WIDTH:
                raise _too_wide(name, number)
            # Some of GloVe's words have spaces inside, and some are a space.
            spare = fields[:-width]
            is_short = len(fields) < width + (not line[0].isspace())
            if is_short or (len(spare) > 1 and read_number(spare[-1]) is not None):
                raise InputError(
                    f"the vector has {len(fields) - 1} numbers, and the others have {width}",
                    "Give every word the same number",
                    name,
                    number,
                )
            if is_wanted(rank, word := " ".join(spare)):
                yield word, _numbers(fields[-width:], name, number)
            rank += 1
    if rank < promised:
        raise _cut_short(rank, promised, name)


def _numbers(fields: list[str], name: str, line: int) -> Floats:
    numbers = list(map(read_number, fields))
    if None in numbers:
        wrong = fields[numbers.index(None)]
        raise InputError(f"{wrong[:40]!r} is not a number", _FORM, name, line)
    with np.errstate(over="ignore"):
        values = np.array(numbers, np.float32)
    if not np.isfinite(values).all():
        raise InputError("the vector is not finite", "Remove the line", name, line)
    return values


def _binary_rows(path: str, is_wanted: Wanted) -> Iterator[tuple[str, Floats]]:
    with open_bytes(path) as stream:
        count, width = map(int, stream.readline().split())
        if width > MAX_WIDTH:
            raise _too_wide(path, 1)
        for rank in range(count if width else 0):
            spelled = b"".join(
                islice(iter(lambda: stream.read(1).strip(b" "), b""), MAX_WORD_BYTES + 1)
            )
            if len(spelled) > MAX_WORD_BYTES:
                cause = f"word {rank + 1:,} is longer than {MAX_WORD_BYTES:,} bytes"
                raise InputError(cause, _COPY_AGAIN, path)
            if len(content := stream.read(4 * width)) < 4 * width:
                raise _cut_short(rank, count, path)
            if is_wanted(rank, word := _decoded(spelled.lstrip(b"\r\n"))):
                values = np.frombuffer(content, "<f4")
                if not np.isfinite(values).all():
                    raise InputError(f"vector {rank + 1:,} is not finite", _COPY_AGAIN, path)
                yield word, values
        if width and stream.read(_SAMPLE_BYTES).strip():
            cause = f"there is more than the {count:,} vectors of 32-bit numbers in the header"
            raise InputError(cause, _COPY_AGAIN, path)


def _decoded(word: bytes) -> str:
    """word2vec writes its corpus's bytes, and may cut a long word inside a letter."""
    try:
        return word.decode()
    except UnicodeDecodeError:
        return word.decode(given_encoding() or "utf-8", "replace")


def _too_wide(name: str, line: int) -> InputError:
    return InputError(f"a vector has more than {MAX_WIDTH:,} numbers", _FORM, name, line)


def _cut_short(found: int, promised: int, name: str) -> InputError:
    cause = f"the header promises {promised:,} vectors, and there are {found:,}"
    return InputError(cause, _COPY_AGAIN, name)
