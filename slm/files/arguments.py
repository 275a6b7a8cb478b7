"""Turns FILE arguments into a list of files."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from slm.errors import InputError

STDIN = "-"

_NOT_DATA = re.compile(
    r"\..*|__MACOSX|Thumbs\.db|desktop\.ini|(README|LICEN[CS]E|COPYING)([-_.].*)?", re.IGNORECASE
)


def display_name(path: str | os.PathLike[str]) -> str:
    """What messages call this file."""
    return "<stdin>" if path == STDIN else os.fspath(path)


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Whether this is standard input or a pipe, which can be read only once."""
    try:
        return path == STDIN or Path(path).is_fifo()
    except OSError:
        return False


def expand_paths(arguments: Iterable[str | os.PathLike[str]]) -> list[str]:
    """Replaces each folder by the files beneath it. A missing file is found out before any work."""
    files: list[str] = []
    for argument in [os.fspath(argument) for argument in arguments]:
        if argument != STDIN:
            files += _files_at(argument)
        elif STDIN in files:
            raise InputError("standard input can be read only once", "Give `-` once")
        else:
            files.append(STDIN)
    return files


def _files_at(argument: str) -> list[str]:
    try:
        if not argument or not Path(argument).exists():
            raise InputError("there is no such file or folder", "Check the path", argument)
        files = _files_beneath(Path(argument)) if Path(argument).is_dir() else [argument]
    except OSError as error:
        raise InputError(
            f"cannot be read ({error.strerror})",
            "Check the path and its permissions",
            error.filename or argument,
        ) from error
    if not files:
        raise InputError("this folder holds no data files", "Check the path", argument)
    return files


def _files_beneath(folder: Path) -> list[str]:
    files = []
    visited = set()  # links can form a loop
    waiting = [folder]
    while waiting:
        path = waiting.pop()
        if not path.is_dir():
            files.append(str(path))
        elif path.resolve() not in visited:
            visited.add(path.resolve())
            entries = (entry for entry in path.iterdir() if not _NOT_DATA.fullmatch(entry.name))
            waiting += sorted(entries, reverse=True)
    return files
