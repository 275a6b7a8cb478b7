"""Finds what is installed: the package's data files, and optional packages."""

import shlex
import sys
from importlib.util import find_spec
from pathlib import Path

from slm.io.errors import SettingError


def resource_path(name: str) -> Path:
    """A file of `corpora/`, which lies inside an installed package and beside a checked-out one."""
    package = Path(__file__).parents[1]
    installed = package / "corpora"
    return (installed if installed.is_dir() else package.parent / "corpora") / name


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
