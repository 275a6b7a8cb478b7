"""The folder where a run keeps its scratch files, and what it needs to go on after a stop."""

import errno
import logging
import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from slm.io import make_folder
from slm.io.errors import ModelFileError, OutputError, SettingError
from slm.lm.container import Arrays, Stored, read_container, write_container

_LOCK = "slm.lock"
_SAVED = ".part"
_RUN = "run"
RESULT = "result"  # starts the name of a finished stage's model
_LEAST_SECONDS_BETWEEN_SAVES = 2
_WORK_FOR_EACH_SAVE = 30  # times the time that the last save took
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

logger = logging.getLogger(__name__)


class Checkpoint:
    """Named results, each written whole or not at all. Without a folder, it keeps nothing."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._next_save = time.monotonic() + _LEAST_SECONDS_BETWEEN_SAVES

    def begin(self, fingerprint: str, resume: bool) -> None:
        """`fingerprint` stands for the run's inputs and settings."""
        earlier = self.load(_RUN) if resume else None
        if earlier and earlier.fields["fingerprint"] != fingerprint:
            raise SettingError(
                "this checkpoint is from a run with other inputs or settings, or another version",
                "Repeat that command with --resume, or leave --resume out to start again",
                self._folder,
            )
        if earlier:
            logger.info("Resuming from %s. Estimates include what is done already.", self._folder)
            return
        if resume:
            logger.warning("There is no checkpoint to resume, so training starts afresh.")
        elif self._folder and _file(self._folder, _RUN).exists():
            logger.warning("Replacing the checkpoint of an unfinished run, for want of --resume.")
        self.forget(_RUN)
        self.forget("")
        self.save(_RUN, {"fingerprint": fingerprint}, {})

    def is_due(self) -> bool:
        """The clock decides only when to save, never what is learned."""
        return time.monotonic() >= self._next_save

    def save(self, name: str, fields: Mapping[str, Any], arrays: Arrays) -> None:
        start = time.monotonic()
        if self._folder:
            write_container(_file(self._folder, name), fields, arrays)
        wait = _WORK_FOR_EACH_SAVE * (time.monotonic() - start)
        self._next_save = time.monotonic() + max(wait, _LEAST_SECONDS_BETWEEN_SAVES)

    def has(self, name: str) -> bool:
        return self._folder is not None and _file(self._folder, name).exists()

    def load(self, name: str) -> Stored | None:
        if self._folder is None or not self.has(name):
            return None
        try:
            return read_container(_file(self._folder, name))
        except ModelFileError as error:
            raise ModelFileError(
                "this part of the checkpoint is damaged",
                "Delete it and resume, or start again without --resume",
                error.path,
            ) from None

    def remembered(self, name: str, make: Callable[[], Stored]) -> Stored:
        """Makes and saves it, unless an earlier run did."""
        stored = self.load(name)
        if stored is None:
            stored = make()
            self.save(name, *stored)
        return stored

    def forget(self, prefix: str) -> None:
        if self._folder:
            for file in self._folder.glob(f"{prefix.replace(' ', '-')}*{_SAVED}"):
                file.unlink()

    def forget_unfinished(self) -> None:
        for file in self._folder.glob(f"*{_SAVED}") if self._folder else ():
            if not file.name.startswith((RESULT, _RUN)):
                file.unlink()


def _file(folder: Path, name: str) -> Path:
    return folder / f"{name.replace(' ', '-')}{_SAVED}"


@contextmanager
def work_folder(output: str | os.PathLike[str] | None) -> Iterator[Path]:
    """OUTPUT.checkpoint, for one run at a time. It stays only if a stopped run left results."""
    if output is None or Path(output).is_char_device():
        with TemporaryDirectory() as scratch, _blaming_the_disk(scratch):
            yield Path(scratch)
        return
    folder = Path(f"{os.fspath(output)}.checkpoint")
    is_ours = (folder / _LOCK).exists() or _file(folder, _RUN).exists()
    if folder.is_dir() and any(folder.iterdir()) and not is_ours:
        raise OutputError(
            "the checkpoint would go here, but this folder holds other files",
            "Move it, or choose another name for the model",
            folder,
        )
    make_folder(folder)
    with _blaming_the_disk(folder), _locked(folder, output):
        try:
            yield folder
        except BaseException:
            if sum(1 for _ in folder.glob(f"*{_SAVED}")) <= 1:
                _remove(folder)
            raise
        _remove(folder)


def can_resume(output: str | None) -> bool:
    """Whether a run has left a checkpoint, and has stopped."""
    folder = Path(f"{output}.checkpoint")
    if _file(folder, _RUN).exists():
        with suppress(OSError, OutputError), _locked(folder, folder):
            return True
    return False


def _locked(folder: Path, output: str | os.PathLike[str]) -> AbstractContextManager[object]:
    import filelock

    try:
        return filelock.FileLock(folder / _LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise OutputError(
            "another run is training this model", "Wait for it, or choose another path", output
        ) from None
    except NotImplementedError:  # some network file systems have no locks
        return nullcontext()


@contextmanager
def _blaming_the_disk(folder: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise OutputError(
            f"training's scratch files cannot be written ({error.strerror})",
            "Make room, or choose another path",
            folder,
        ) from error


def _remove(folder: Path) -> None:
    """The run's record goes first and the lock last, so that a kill leaves nothing misleading."""
    _file(folder, _RUN).unlink(missing_ok=True)
    for path in sorted(folder.iterdir(), key=lambda path: path.name == _LOCK):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    with suppress(OSError):  # the next run may have moved in already
        folder.rmdir()
