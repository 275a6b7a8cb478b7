"""Writes winners and whole lists, leaving old files untouched unless all goes well."""

import os
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from slm.data.text.characters import split_at_spaces
from slm.io import check_writable, make_folder
from slm.io.errors import OutputError, warn
from slm.io.output import compressed_output, output_errors
from slm.tasks.rescoring.nbest import Rescored
from slm.tasks.wer.transcripts import plain_id

STDOUT = "-"

_LINES_IN_MEMORY = 100_000

Lists = Iterator[Rescored]


@contextmanager
def winner_writer(path: str | None) -> Iterator[Callable[[Lists], Lists]]:
    """Gives a function that hands lists on, and writes each one's winner as `id words`."""
    if not path:
        yield lambda lists: lists
        return

    def with_winners(lists: Lists) -> Lists:
        warned = False
        for rescored in lists:
            name = plain_id(rescored.nbest.id)
            if name != rescored.nbest.id and not warned:
                warn(f"An id has no spaces, so {rescored.nbest.id!r} is written {name!r}.")
                warned = True
            output.write(" ".join([name, *split_at_spaces(rescored.winner.text)]))
            yield rescored
        output.flush()  # a full disk must show before the lists replace anything

    with _line_output(path) as output:
        yield with_winners


def write_file(path: str, lines: Iterable[tuple[str, str]]) -> None:
    """The lines are those of `Format.write`, whose files' names are not needed."""
    with _line_output(path) as output:
        for _, line in lines:
            output.write(line)


def check_folder(folder: str) -> None:
    """Raises now the OutputError that `write_folder` would raise after the work."""
    if folder == STDOUT or Path(folder).is_file():
        raise OutputError("these lists take several files", "Give the name of a folder", folder)
    check_writable(Path(folder, "text") if Path(folder).is_dir() else Path(folder))


def write_folder(
    folder: str, lines: Iterable[tuple[str, str]], check: Callable[[list[str]], None]
) -> None:
    """Each line has its file's name. Nothing is replaced until all are whole, and pass `check`."""
    lines, root = iter(lines), Path(folder)
    staged: dict[Path, Path] = {}
    # On the folder's own disk, so that only renaming is left at the end.
    with output_errors(folder):
        scratch = tempfile.TemporaryDirectory(".tmp", ".", root if root.is_dir() else root.parent)
    with scratch:
        while batch := list(islice(lines, _LINES_IN_MEMORY)):
            by_file = defaultdict(list)
            for name, line in batch:
                by_file[name].append(_encoded(line))
            for name, encoded in by_file.items():
                path = staged.setdefault(root / name, Path(scratch.name, str(len(staged))))
                with output_errors(root / name), path.open("ab") as stream:
                    stream.writelines(encoded)
        check(list(map(str, staged)))
        for target, path in staged.items():
            make_folder(target.parent)
            check_writable(target)
            with output_errors(target), path.open("ab") as stream:
                os.fsync(stream.fileno())
            with suppress(OSError):  # there is no old file, or the file system has no modes
                shutil.copymode(target, path)
        for target, path in staged.items():
            with output_errors(target):
                shutil.move(path, target.resolve())


class _LineOutput(NamedTuple):
    """Two are open at once, so each names itself in its own failures."""

    path: str
    stream: BinaryIO | None  # None for standard output

    def write(self, line: str) -> None:
        with output_errors(self.path):
            if self.stream:
                self.stream.write(_encoded(line))
            else:
                sys.stdout.write(f"{line}\n")

    def flush(self) -> None:
        with output_errors(self.path):
            (self.stream or sys.stdout).flush()


@contextmanager
def _line_output(path: str) -> Iterator[_LineOutput]:
    if path == STDOUT:
        yield _LineOutput("standard output", None)
        return
    with compressed_output(path) as stream:
        yield _LineOutput(path, stream)


def _encoded(line: str) -> bytes:
    return f"{line}\n".encode(errors="replace")
