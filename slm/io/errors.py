"""The errors that a user can cause. Each says what went wrong and what to do about it."""

import logging
from collections.abc import Iterable, Iterator
from os import PathLike
from typing import TypeVar

Record = TypeVar("Record")

logger = logging.getLogger(__name__)


class SlmError(Exception):
    """Prints as `path:line: cause. Remedy.`, leaving out what is not known."""

    def __init__(
        self,
        cause: str,
        remedy: str,
        path: str | PathLike[str] | None = None,
        line: int | None = None,
    ) -> None:
        super().__init__(cause, remedy, path, line)
        self.cause = cause
        self.remedy = remedy
        self.path = path
        self.line = line

    def __str__(self) -> str:
        place = "".join(f"{part}:" for part in (self.path, self.line) if part is not None)
        return f"{place} {self.cause}. {self.remedy}.".lstrip()


class InputError(SlmError):
    """A file is missing, unreadable or malformed."""


class OutputError(SlmError):
    """A result cannot be written."""


class SettingError(SlmError):
    """A flag, setting or argument has a value that makes no sense."""


class ModelFileError(InputError):
    """A model file is damaged, or is not one that this version can read."""


class TrainingError(SlmError):
    """Training could not go on."""


class ClusterError(SlmError):
    """A cluster cannot be reached, or cannot do the work."""


def sound_records(
    records: Iterable[Record | InputError], skip_bad: bool, noun: str
) -> Iterator[Record]:
    """Readers yield an error in place of a bad record. It is raised, or skipped and counted."""
    first, skipped = None, 0
    for record in records:
        if not isinstance(record, InputError):
            yield record
        elif skip_bad:
            first, skipped = first or record, skipped + 1
        else:
            raise record
    if first:
        place = f"{first.path}:{first.line}" if first.line else first.path
        counted = f"{noun}, at" if skipped == 1 else f"{noun}s, the first at"
        logger.warning(
            "Skipped %s malformed %s %s: %s.", f"{skipped:,}", counted, place, first.cause
        )
