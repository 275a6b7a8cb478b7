"""Writes winners and whole lists, leaving old files untouched unless all goes well."""

import gzip
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from slm.io import atomic_output, check_writable, make_folder
from slm.io.errors import OutputError

STDOUT = "-"

_LINES_IN_MEMORY = 100_000

PathCheck = Callable[[list[str]], None]  # raises if these files must not be written


@contextmanager
def line_writer(path: str | Path) -> Iterator[Callable[[str], object]]:
    """A name that ends in `.gz` is compressed."""
    if path == STDOUT:
        yield lambda line: sys.stdout.write(line + "\n")
        return
    with ExitStack() as opened:
        stream: Any = opened.enter_context(atomic_output(path))
        if Path(path).suffix == ".gz":
            stream = opened.enter_context(gzip.GzipFile("", "wb", fileobj=stream, mtime=0))
        yield lambda line: stream.write(f"{line}\n".encode(errors="replace"))


def check_folder(folder: str) -> None:
    """Raises now the OutputError that `write_folder` would raise after the work."""
    if folder == STDOUT or Path(folder).is_file():
        raise OutputError("these lists take several files", "Give the name of a folder", folder)
    check_writable(Path(folder, "text") if Path(folder).is_dir() else Path(folder))


def write_folder(folder: str, lines: Iterable[tuple[str, str]], check: PathCheck) -> None:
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
