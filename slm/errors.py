"""The errors that a user can cause. Each says what went wrong and what to do about it."""

from os import PathLike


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
