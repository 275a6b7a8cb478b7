"""Writes a file so that it is always either the old one or the whole new one."""

import os
import secrets
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from slm.io.errors import OutputError
from slm.io.paths import is_stream

_OPEN_FILES = "/proc/self/fd"


@contextmanager
def atomic_output(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A stream that replaces `path` if the block ends well, and leaves no trace otherwise."""
    with _output_errors(path):
        if _is_device_or_pipe(path):
            with Path(path).open("wb") as stream:
                yield stream
            return
        target = _target(path)
        with _scratch_beside(target) as scratch:
            with _new_file(scratch) as stream:
                with suppress(OSError):  # there is no old file, or the file system has no modes
                    os.fchmod(stream.fileno(), stat.S_IMODE(target.stat().st_mode))
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            scratch.replace(target)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raises now the OutputError that `atomic_output` would raise after the work."""
    with _output_errors(path):
        if not _is_device_or_pipe(path):
            with _scratch_beside(_target(path)) as scratch:
                scratch.touch(exist_ok=False)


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


@contextmanager
def _scratch_beside(target: Path) -> Iterator[Path]:
    scratch = target.with_name(f".{target.name[:40]}.{secrets.token_hex(6)}.tmp")
    try:
        yield scratch
    finally:
        with suppress(OSError):
            scratch.unlink()


@contextmanager
def _new_file(path: Path) -> Iterator[BinaryIO]:
    """Where the system allows, it has no name until it is whole, so a kill leaves no litter."""
    with ExitStack() as opened:
        try:
            open_files = os.open(_OPEN_FILES, os.O_RDONLY)
            opened.callback(os.close, open_files)
            unnamed = os.open(path.parent, os.O_TMPFILE | os.O_RDWR, 0o666)
        except (AttributeError, OSError):
            unnamed = None
        if unnamed is None:
            yield opened.enter_context(path.open("xb"))
            return
        stream = opened.enter_context(os.fdopen(unnamed, "r+b"))
        yield stream
        try:
            os.link(str(unnamed), path, src_dir_fd=open_files)
        except OSError:  # links are forbidden here
            stream.seek(0)
            with path.open("xb") as copy:
                os.fchmod(copy.fileno(), stat.S_IMODE(os.fstat(unnamed).st_mode))
                shutil.copyfileobj(stream, copy)
                copy.flush()
                os.fsync(copy.fileno())


@contextmanager
def _output_errors(path: str | os.PathLike[str]) -> Iterator[None]:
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
