"""Errors and warnings for the user. Each says where, what went wrong and what to do about it."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from typing import TypeVar

Record = TypeVar("Record")

FileName = str | PathLike[str]

_logger = logging.getLogger("slm")


def place(path: FileName | None, line: int | None = None) -> str:
    """`path:line`, leaving out what is not known."""
    return ":".join(str(part) for part in (path, line) if part is not None)


def located(message: str, path: FileName | None, line: int | None = None) -> str:
    return f"{where}: {message}" if (where := place(path, line)) else message


def warn(message: str, path: FileName | None = None, line: int | None = None) -> None:
    _logger.warning(located(message, path, line), stacklevel=2)


def first_few(names: Sequence[str], most: int, separator: str = ", ") -> str:
    """As in `a, b, c and 7 more`."""
    more = f" and {len(names) - most:,} more" if names[most:] else ""
    return separator.join(names[:most]) + more


class SlmError(Exception):
    """Prints as `path:line: cause. Remedy.`, leaving out what is not known."""

    def __init__(
        self, cause: str, remedy: str, path: FileName | None = None, line: int | None = None
    ) -> None:
        super().__init__(cause, remedy, path, line)
        self.cause = cause
        self.remedy = remedy
        self.path = path
        self.line = line

    def __str__(self) -> str:
        return located(f"{self.cause}. {self.remedy}.", self.path, self.line)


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


def relocated(error: InputError, path: FileName, line: int | None) -> InputError:
    """For an error from code that does not know which file it reads."""
    return InputError(error.cause, error.remedy, path, line)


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
        counted = f"{noun}, at" if skipped == 1 else f"{noun}s, the first at"
        where = place(first.path, first.line)
        warn(f"Skipped {skipped:,} malformed {counted} {where}: {first.cause}.")
