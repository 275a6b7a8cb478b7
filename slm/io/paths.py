"""Turns FILE arguments into a list of files."""

import os
import re
import stat
from collections.abc import Iterable, Sequence
from pathlib import Path

from slm.io import errors
from slm.io.errors import InputError

STDIN = "-"

# `license_plates.txt` is data.
_NOTICE = re.compile(
    r"(?i:\d*README([-_.].*)?|(LICEN[CS]E|COPYING)(\.(txt|md|rst))?)|(LICEN[CS]E|COPYING)[-_.].*"
)
# Hidden files, editors' backups and locks, and what file managers leave.
_LITTER = re.compile(r"\..*|.*~|~\$.*|__MACOSX|Thumbs\.db|desktop\.ini", re.IGNORECASE)


def display_name(path: str | os.PathLike[str]) -> str:
    """What messages call this file."""
    return "<stdin>" if path == STDIN else os.fspath(path)


def names_of(paths: Iterable[str]) -> str:
    return ", ".join(map(display_name, paths))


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
            files.append(argument)
    return files


def without_notices(arguments: Sequence[str], warn: bool = True) -> list[str]:
    """`corpus/*` names the README too. Alone, such a file is read like any other."""
    notices = [path for path in arguments if _NOTICE.fullmatch(Path(path).name)]
    if len(notices) in (0, len(arguments)):
        return list(arguments)
    if warn:
        errors.warn(f"Passed over, as notes and not data: {', '.join(notices)}.")
    return [path for path in arguments if path not in notices]


def data_files(arguments: Sequence[str]) -> list[str]:
    """The files to read for one list of FILE arguments."""
    return expand_paths(without_notices(arguments))


def unreadable(error: OSError, name: str) -> InputError:
    return InputError(
        f"cannot be read ({error.strerror})", "Check the path and its permissions", name
    )


def _is_data(name: str) -> bool:
    return not (_NOTICE.fullmatch(name) or _LITTER.fullmatch(name))


def _files_at(argument: str) -> list[str]:
    try:
        # Not by Path, which takes "" for "." and, from Python 3.14, hides why it finds nothing.
        is_folder = stat.S_ISDIR(os.stat(argument).st_mode)  # noqa: PTH116
        files = _files_beneath(Path(argument)) if is_folder else [argument]
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise InputError("there is no such file or folder", "Check the path", argument) from None
    except OSError as error:
        raise unreadable(error, error.filename or argument) from error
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
            entries = (entry for entry in path.iterdir() if _is_data(entry.name))
            waiting += sorted(entries, reverse=True)
    return files
