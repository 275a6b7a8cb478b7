"""Writes a file so that it is always either the old one or the whole new one."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import BinaryIO

from slm.io.errors import OutputError
from slm.io.paths import is_stream

# By suffix. The quickest levels: the best would take longer than estimating a model.
COMPRESSION_LEVELS = {".gz": 1, ".bz2": 1, ".xz": 0, ".zst": 1}


@contextmanager
def atomic_output(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A stream that replaces `path` if the block ends well, and leaves no trace otherwise."""
    with output_errors(path):
        if _is_device_or_pipe(path):
            with Path(path).open("wb") as stream:
                yield stream
            return
        target = _target(path)
        scratch = _free_name_beside(target)
        try:
            with scratch.open("xb") as stream:
                with suppress(OSError):  # there is no old file, or the file system has no modes
                    shutil.copymode(target, scratch)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            scratch.replace(target)
        finally:
            with suppress(OSError):
                scratch.unlink()


@contextmanager
def compressed_output(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """An `atomic_output` that is compressed if its suffix says so."""
    suffix = Path(path).suffix.lower()
    with atomic_output(path) as stream:
        if suffix not in COMPRESSION_LEVELS:
            yield stream
            return
        from xopen import xopen

        with xopen(stream, "wb", COMPRESSION_LEVELS[suffix], 0, format=suffix[1:]) as packed:
            yield packed


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raises now the OutputError that `atomic_output` would raise after the work."""
    with output_errors(path):
        if not _is_device_or_pipe(path):
            _free_name_beside(_target(path))


def check_apart(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """No output may replace an input, or another output."""
    uses = {Path(path).resolve(): "an input" for path in inputs if path and not is_stream(path)}
    for output in outputs:
        if output and not is_stream(output) and not Path(output).is_char_device():
            if use := uses.get(place := Path(output).resolve()):
                raise OutputError(f"this would replace {use}", "Choose another path", output)
            uses[place] = "another output"


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(
            f"this folder cannot be made ({error.strerror})", "Choose another path", folder
        ) from error


def _is_device_or_pipe(path: str | os.PathLike[str]) -> bool:
    """Such a file (/dev/null, say) must be written to, never replaced."""
    return Path(path).is_char_device() or Path(path).is_fifo()


def _target(path: str | os.PathLike[str]) -> Path:
    target = Path(os.path.realpath(path))
    if target.is_dir() or os.fspath(path).endswith(os.sep):
        raise OutputError("this names a folder", "Give the name of a file", path)
    if not target.parent.is_dir():
        raise OutputError("its folder does not exist", "Create it, or choose another path", path)
    with suppress(FileNotFoundError):
        target.stat()  # which finds out a name that is too long
    return target


def _free_name_beside(target: Path) -> Path:
    """Only the name is kept, since the temporary file is readable by its owner alone."""
    with NamedTemporaryFile(
        prefix=f".{target.name[:40]}.", suffix=".tmp", dir=target.parent
    ) as file:
        return Path(file.name)


@contextmanager
def output_errors(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # a reader that has seen enough is no fault
    except OSError as error:
        raise OutputError(
            f"cannot be written ({error.strerror or error})",
            "Check the folder's permissions and free space, or choose another path",
            path,
        ) from error
