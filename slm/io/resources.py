"""Finds what is installed: the package's data files, and optional packages."""

import shlex
import sys
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

from slm.io.errors import SettingError

# `corpora/` lies inside an installed package, and beside a checked-out one.
_INSTALLED = Path(__file__).parents[1] / "corpora"
_RESOURCES = _INSTALLED if _INSTALLED.is_dir() else Path(__file__).parents[2] / "corpora"

ENGLISH_FILE = "english.slm"


def model_file(name: str | PathLike[str]) -> str | PathLike[str]:
    """`english` is the model in the package, unless a file has that name. A folder does not."""
    is_packaged = name == "english" and (Path(name).is_dir() or not Path(name).exists())
    return resource_path(ENGLISH_FILE) if is_packaged else name


def resource_path(name: str) -> Path:
    return _RESOURCES / name


def is_resource(path: str | PathLike[str]) -> bool:
    return Path(path).is_relative_to(_RESOURCES)


def install_command(package: str) -> str:
    """For this very interpreter: the `pip` on the path may be another environment's."""
    return shlex.join([sys.executable, "-m", "pip", "install", package])


def check_installed(module: str, purpose: str, package: str | None = None) -> None:
    """Finds out before the long work what an import would find out after it."""
    package = package or module
    if find_spec(module) is None:
        raise SettingError(
            f"{package} is needed for {purpose}", f"Install it with `{install_command(package)}`"
        )
