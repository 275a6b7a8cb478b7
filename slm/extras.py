"""The packages that only some commands need."""

import shlex
import sys
from importlib.util import find_spec

from slm.errors import SettingError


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
