"""Joins files of `id value` lines, as ESPnet and Kaldi write them."""

import re
from collections.abc import Iterator

from slm.io.errors import InputError
from slm.io.seen import Seen
from slm.tasks.rescoring.formats.base import Location, Source

_KEY_AND_VALUE = re.compile(r"\s*(\S+)\s*(.*)", re.ASCII | re.DOTALL)

Entry = tuple[Location, str]


class KeyedFile:
    """Streams if ids are asked for in the file's order, and reads ahead if not."""

    def __init__(self, path: str, keep_open: bool = True) -> None:
        self.path, self.source = path, Source(path)
        self._entries = self._read() if keep_open else iter(list(self._read()))
        self._passed: dict[str, Entry] = {}

    def __iter__(self) -> Iterator[Entry]:
        """The entries that have not been taken."""
        yield from self._passed.values()
        yield from self._entries

    def take(self, utterance: str) -> Entry | None:
        if utterance in self._passed:
            return self._passed.pop(utterance)
        for at, value in self._entries:
            if at.utterance == utterance:
                return at, value
            self._passed[at.utterance] = at, value
        return None

    def partner(self, at: Location) -> Entry:
        """This file's entry for another file's."""
        if found := self.take(at.utterance):
            return found
        raise _unmatched(at, self.path)

    def check_all_taken(self, by: str) -> None:
        for at, _ in self:
            raise _unmatched(at, by)

    def _read(self) -> Iterator[Entry]:
        seen = Seen()
        for number, line in enumerate(self.source.lines(), 1):
            if found := _KEY_AND_VALUE.fullmatch(line):
                at = Location(found[1], self.path, number)
                if seen.add(at.utterance) is not None:
                    raise at.error(f"{at} occurs twice", "Remove one")
                yield at, found[2].rstrip()


def _unmatched(at: Location, other: str) -> InputError:
    return at.error(
        f"{at} is missing from {other}", "Check that both files are whole, and from the same run"
    )
