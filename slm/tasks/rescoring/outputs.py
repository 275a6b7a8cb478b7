"""Writes winners and whole lists, leaving old files untouched unless all goes well."""

import logging
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from slm.data.text.characters import split_at_spaces
from slm.io import atomic_output, check_writable, make_folder
from slm.io.errors import OutputError
from slm.io.output import compressed_output
from slm.tasks.rescoring.nbest import Rescored
from slm.tasks.wer.transcripts import plain_id

STDOUT = "-"

_LINES_IN_MEMORY = 100_000

logger = logging.getLogger(__name__)


@contextmanager
def _line_writer(path: str | Path) -> Iterator[Callable[[str], object]]:
    if path == STDOUT:
        yield lambda line: sys.stdout.write(line + "\n")
        return
    with compressed_output(path) as stream:
        yield lambda line: stream.write(f"{line}\n".encode(errors="replace"))


@contextmanager
def winner_writer(path: str | None) -> Iterator[Callable[[Rescored], Rescored]]:
    """Gives a function that writes a list's winner as `id words`, and hands the list on."""
    warned = False

    def write_winner(rescored: Rescored) -> Rescored:
        nonlocal warned
        name = plain_id(rescored.nbest.id)
        if name != rescored.nbest.id and not warned:
            logger.warning("An id has no spaces, so %r is written %r.", rescored.nbest.id, name)
            warned = True
        write_line(" ".join([name, *split_at_spaces(rescored.winner.text)]))
        return rescored

    if not path:
        yield lambda rescored: rescored
        return
    with _line_writer(path) as write_line:
        yield write_winner


def write_file(path: str, lines: Iterable[tuple[str, str]]) -> None:
    """The lines are those of `Format.write`, whose files' names are not needed."""
    with _line_writer(path) as write_line:
        for _, line in lines:
            write_line(line)


def check_folder(folder: str) -> None:
    """Raises now the OutputError that `write_folder` would raise after the work."""
    if folder == STDOUT or Path(folder).is_file():
        raise OutputError("these lists take several files", "Give the name of a folder", folder)
    check_writable(Path(folder, "text") if Path(folder).is_dir() else Path(folder))


def write_folder(
    folder: str, lines: Iterable[tuple[str, str]], check: Callable[[list[str]], None]
) -> None:
    """Each line comes with its file's name. Nothing is replaced until all have passed `check`."""
    lines = iter(lines)
    spooled: dict[str, Path] = {}
    with tempfile.TemporaryDirectory() as scratch:
        while batch := list(islice(lines, _LINES_IN_MEMORY)):
            by_file = defaultdict(list)
            for name, line in batch:
                by_file[name].append(f"{line}\n".encode(errors="replace"))
            for name, encoded in by_file.items():
                with spooled.setdefault(name, Path(scratch, str(len(spooled)))).open("ab") as spool:
                    spool.writelines(encoded)
        check([str(Path(folder, name)) for name in spooled])
        for name, path in spooled.items():
            make_folder(Path(folder, name).parent)
            with path.open("rb") as spool, atomic_output(Path(folder, name)) as stream:
                shutil.copyfileobj(spool, stream)
