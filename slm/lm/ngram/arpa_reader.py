"""Reads an ARPA file: any prose, the counts, a section for each order, and the end."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from slm._core.arrays import Floats, Ids
from slm._core.text import LineError, SectionReader
from slm.data.text.vocabulary import (
    END,
    END_ID,
    RESERVED,
    START_ID,
    UNKNOWN,
    UNKNOWN_ID,
    Vocabulary,
)
from slm.io import composed
from slm.io.errors import ModelFileError, warn
from slm.lm.ngram.backoff import LN_10
from slm.lm.ngram.levels import Collector, table_of
from slm.lm.ngram.table import Table

# What KenLM gives an unknown word when the model lists no `<unk>`.
UNLISTED_UNKNOWN_LOGPROB10 = -100.0
_HIGHEST_ORDER = 64
_MOST_PROSE_LINES = 10_000
_MOST_SURPLUS = 10_000  # n-grams past a section's count, which are read to tell their number
_COUNT = re.compile(r"ngram\s*(\d{1,9})\s*=\s*(\d{1,18})\s*(#.*)?", re.IGNORECASE)
_HEADING = re.compile(r"\\\s*(\d{1,9})\s*-\s*grams\s*:?", re.IGNORECASE)


class NotArpaError(ModelFileError):
    """The file has no `\\data\\` line."""


class _Section(NamedTuple):
    words: Ids  # (n-grams, order): oldest first, as positions in `_Sections.words`, from 1
    logprobs10: Floats
    backoffs10: Floats


class _Count(NamedTuple):
    ngrams: int
    line: int


def read_arpa(lines: Iterator[str], name: str) -> tuple[Table, bool]:
    """The last result is whether the file lists `<unk>`."""
    sections = _Sections(lines, name)
    repeats = 0
    for section in sections:
        if section.words.shape[1] == 1:
            vocabulary, ids = _numbered(_composed_apart(sections.words, name))
            collector = Collector(len(vocabulary.symbols), sections.order)
        repeats += _collect(section._replace(words=ids[section.words]), collector)
    if END_ID not in ids:
        raise ModelFileError(
            f"the 1-grams lack {END}, so no sentence can end",
            "Estimate the model from text with sentence marks",
            name,
        )
    if UNKNOWN_ID not in ids:
        warn(
            f"{name} has no {UNKNOWN}, so an unknown word gets a log10 probability of "
            f"{UNLISTED_UNKNOWN_LOGPROB10:g}, as in KenLM."
        )
    if repeats:
        warn(f"{name} repeats {repeats:,} of its n-grams. The likeliest is kept.")
    levels = collector.levels()
    if UNKNOWN_ID not in ids:
        levels[0].logprobs[UNKNOWN_ID] = LN_10 * UNLISTED_UNKNOWN_LOGPROB10
    while levels[1:] and not (len(levels[-1].words) or levels[-2].backoffs.any()):
        levels.pop()
    return table_of(vocabulary.words, levels), UNKNOWN_ID in ids


def _collect(section: _Section, collector: Collector) -> int:
    """Gives the number of repeats."""
    order, numbers = section.words.shape[1], collector.numbers(section.words)
    kept = np.arange(len(numbers))
    if np.bincount(numbers).max(initial=0) > 1:
        ranking = np.argsort(-section.logprobs10, kind="stable")
        kept = ranking[np.unique(numbers[ranking], return_index=True)[1]]
    collector.set(order, numbers[kept], backoffs=np.float32(LN_10) * section.backoffs10[kept])
    listed = kept[section.words[kept, -1] != START_ID]  # `<s>` is never predicted
    collector.set(order, numbers[listed], logprobs=np.float32(LN_10) * section.logprobs10[listed])
    return len(numbers) - len(kept)


def _composed_apart(words: list[str], name: str) -> list[str]:
    """With accents composed, as text has them, except where that would make two words one."""
    forms = [composed(word, name) for word in words]
    if forms == words:
        return words
    uses = Counter(forms)
    return [form if uses[form] == 1 else word for word, form in zip(words, forms, strict=True)]


def _numbered(words: list[str]) -> tuple[Vocabulary, Ids]:
    """Also each word's id, from position 1. `<UNK>` is `<unk>`, unless the file has both."""
    absent = set(RESERVED).difference(words)
    spellings = [word.lower() if word.lower() in absent else word for word in words]
    vocabulary = Vocabulary([word for word in spellings if word not in RESERVED])
    ids = {word: number for number, word in enumerate(vocabulary.symbols)}
    return vocabulary, np.array([-1, *(ids[word] for word in spellings)], np.int32)


class _Sections:
    """Reads the header at once, and the sections as they are asked for."""

    def __init__(self, lines: Iterator[str], name: str) -> None:
        self._lines, self._name = lines, name
        self._reader = SectionReader()
        self._counts: list[_Count] = []
        self._marker = self._read_counts(self._skip_prose())
        self.order = len(self._counts)

    @property
    def words(self) -> list[str]:
        """Those of the unigrams, once they have been read."""
        return self._reader.words()

    def __iter__(self) -> Iterator[_Section]:
        for order, count in enumerate(self._counts, 1):
            heading = _HEADING.fullmatch(self._marker)
            if heading and int(heading[1]) == order:
                yield self._read_section(order, count)
            elif count.ngrams or order == 1:
                raise self._error(
                    f"`\\{order}-grams:` should stand here",
                    "Give a section for each count in the header, in order",
                )
        if self._marker.lower() != "\\end\\":
            raise self._error(
                "`\\end\\` should stand here", "Give a count in the header for each section"
            )
        # To the end, so that a compressed file's checksum is checked.
        for _ in self._lines:
            pass
        if self._reader.clamped:
            warn(
                f"a log probability is above 0, and is read as 0 ({self._reader.clamped:,} in "
                "all).",
                self._name,
                self._reader.first_clamped,
            )

    def _read_section(self, order: int, count: _Count) -> _Section:
        # The first lines pass unseen, for speed, though some of them may hold no n-gram.
        lines = chain(islice(self._lines, count.ngrams), self._up_to(count.ngrams + _MOST_SURPLUS))
        try:
            words, logprobs10, backoffs10, marker = self._reader.read(lines, order)
        except LineError as error:
            line = self._reader.line
            if self._next() is None:
                raise self._truncated(f"in the {order}-grams") from None
            raise ModelFileError(error.args[0], error.args[1], self._name, line) from None
        if marker is None and len(words) <= count.ngrams:
            raise self._truncated(f"after {len(words):,} of {count.ngrams:,} {order}-grams")
        if marker is None or len(words) != count.ngrams:
            raise ModelFileError(
                f"the header counts {count.ngrams} {order}-grams, but the section up to "
                f"line {self._reader.line} has {len(words)}",
                "Correct the count, or copy the file again",
                self._name,
                count.line,
            )
        self._marker = marker.strip()
        return _Section(words, logprobs10, backoffs10)

    def _up_to(self, most: int) -> Iterator[str]:
        """The next lines, until that many were neither blank nor a comment."""
        for line in self._lines:
            yield line
            most -= line.lstrip()[:1] not in ("", "#")
            if not most:
                break

    def _skip_prose(self) -> str:
        """Returns the first count. Sphinx's prose has a `\\data\\` too, with no numbers."""
        fault, is_after_data = None, False
        while self._reader.line < _MOST_PROSE_LINES and (line := self._next()) is not None:
            if is_after_data and _COUNT.fullmatch(line):
                return line
            if is_after_data:
                fault = self._bad_count()
            if line.split()[0] in ("iARPA", "qARPA"):
                raise self._error(
                    f"this is IRSTLM's {line[:5]} format, whose numbers are not ARPA's",
                    "Convert it with `irstlm compile-lm --text=yes FILE OUT.arpa`"
                    if line[0] == "i"
                    else "Give the ARPA file from which it was quantised",
                )
            is_after_data = line.lower() == "\\data\\"
        if is_after_data:
            raise self._truncated("in its header")
        raise fault or NotArpaError("there is no `\\data\\` line", "Give an ARPA file", self._name)

    def _read_counts(self, line: str | None) -> str:
        """Returns the line after them."""
        counts: dict[int, _Count] = {}
        while line and not line.startswith("\\"):
            count = _COUNT.fullmatch(line)
            if not count or int(count[1]) in counts:
                raise self._bad_count()
            counts[int(count[1])] = _Count(int(count[2]), self._reader.line)
            line = self._next()
        if line is None:
            raise self._truncated("in its header")
        if sorted(counts) != list(range(1, min(len(counts), _HIGHEST_ORDER) + 1)):
            raise self._error(
                "the header that ends here does not count each order from 1 up",
                f"Give a line for each, up to {_HIGHEST_ORDER} at most",
            )
        self._counts = [counts[order] for order in sorted(counts)]
        return line

    def _next(self) -> str | None:
        """The next line that is neither blank nor a comment."""
        for line in self._lines:
            self._reader.line += 1
            if (content := line.strip()) and not content.startswith("#"):
                return content
        return None

    def _bad_count(self) -> ModelFileError:
        return self._error(
            "this is not the count of a new order", "Write each count once, as `ngram 2=1234`"
        )

    def _truncated(self, where: str) -> ModelFileError:
        return self._error(
            f"the file is truncated: it ends {where}, with no `\\end\\`", "Copy or write it again"
        )

    def _error(self, cause: str, remedy: str) -> ModelFileError:
        return ModelFileError(cause, remedy, self._name, self._reader.line)
