"""Joins files of `id value` lines, as ESPnet and Kaldi write them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from slm.io import read_lines
from slm.io.errors import InputError
from slm.tasks.rescoring.formats.reading import read_score

_KEY_AND_VALUE = re.compile(r"\s*(\S+)\s*(.*)", re.ASCII | re.DOTALL)


class Entry(NamedTuple):
    key: str
    value: str
    path: str
    line: int

    def score(self, factor: float = 1.0) -> float:
        return read_score(self.value, self.key, self.path, self.line, factor)


class KeyedFile:
    """Streams if keys are asked for in the file's order, and reads ahead if not."""

    def __init__(self, path: str, keep_open: bool = True) -> None:
        self.path = path
        self._entries = self._read() if keep_open else iter(list(self._read()))
        self._passed: dict[str, Entry] = {}

    def __iter__(self) -> Iterator[Entry]:
        """The entries that have not been taken."""
        yield from self._passed.values()
        yield from self._entries

    def take(self, key: str) -> Entry | None:
        if key in self._passed:
            return self._passed.pop(key)
        for entry in self._entries:
            if entry.key == key:
                return entry
            self._passed[entry.key] = entry
        return None

    def partner(self, entry: Entry) -> Entry:
        """This file's entry for another file's."""
        found = self.take(entry.key)
        if found is None:
            raise _unmatched(entry, self.path)
        return found

    def check_all_taken(self, by: str) -> None:
        for entry in self:
            raise _unmatched(entry, by)

    def _read(self) -> Iterator[Entry]:
        seen = set()
        for number, line in enumerate(read_lines(self.path), 1):
            if found := _KEY_AND_VALUE.fullmatch(line):
                if found[1] in seen:
                    raise InputError(
                        f"utterance {found[1]!r} occurs twice", "Remove one", self.path, number
                    )
                seen.add(found[1])
                yield Entry(found[1], found[2].rstrip(), self.path, number)


def _unmatched(entry: Entry, other: str) -> InputError:
    return InputError(
        f"utterance {entry.key!r} is missing from {other}",
        "Check that both files are whole, and from the same run",
        entry.path,
        entry.line,
    )
