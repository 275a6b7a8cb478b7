"""The packages that only experiments need."""

import shlex
import sys
from importlib.util import find_spec

from slm.errors import SettingError


def check_installed(module: str, users: str, package: str | None = None) -> None:
    """Finds out before the long work what an import would find out after it."""
    package = package or module
    if find_spec(module) is None:
        raise SettingError(
            f"{users} need {package}",
            f"Install it with `{shlex.quote(sys.executable)} -m pip install {package}`",
        )
