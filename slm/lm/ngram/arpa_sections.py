"""The layout of an ARPA file: any prose, the counts, a section for each order, and the end."""

import logging
import re
from collections.abc import Iterator
from typing import NamedTuple

from slm._core.arrays import Floats, Ids
from slm._core.text import LineError, SectionReader
from slm.io.errors import ModelFileError

HIGHEST_ORDER = 64
_MOST_PROSE_LINES = 10_000
_COUNT = re.compile(r"ngram\s*(\d{1,9})\s*=\s*(\d{1,18})\s*(#.*)?", re.IGNORECASE)
_HEADING = re.compile(r"\\\s*(\d{1,9})\s*-\s*grams\s*:?", re.IGNORECASE)

logger = logging.getLogger(__name__)


class NotArpaError(ModelFileError):
    """The file has no `\\data\\` line."""


class Section(NamedTuple):
    words: Ids  # (n-grams, order): oldest first, as positions in `ArpaSections.words`, from 1
    logprobs10: Floats
    backoffs10: Floats


class _Count(NamedTuple):
    ngrams: int
    line: int


class ArpaSections:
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

    def __iter__(self) -> Iterator[Section]:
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
            logger.warning(
                "%s:%d: a log probability is above 0, and is read as 0 (%s in all).",
                self._name,
                self._reader.first_clamped,
                f"{self._reader.clamped:,}",
            )

    def _read_section(self, order: int, count: _Count) -> Section:
        try:
            words, logprobs10, backoffs10, marker = self._reader.read(self._lines, order)
        except LineError as error:
            line = self._reader.line
            if self._next() is None:
                raise self._truncated(f"in the {order}-grams") from None
            raise ModelFileError(error.args[0], error.args[1], self._name, line) from None
        if marker is None:
            raise self._truncated(f"after {len(words):,} of {count.ngrams:,} {order}-grams")
        if len(words) != count.ngrams:
            raise ModelFileError(
                f"the header counts {count.ngrams} {order}-grams, but the section that ends at "
                f"line {self._reader.line} has {len(words)}",
                "Correct the count, or copy the file again",
                self._name,
                count.line,
            )
        self._marker = marker.strip()
        return Section(words, logprobs10, backoffs10)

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
        if sorted(counts) != list(range(1, min(len(counts), HIGHEST_ORDER) + 1)):
            raise self._error(
                "the header that ends here does not count each order from 1 up",
                f"Give a line for each, up to {HIGHEST_ORDER} at most",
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
