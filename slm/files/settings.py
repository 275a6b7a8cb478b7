"""Reads TOML files."""

import re
import sys
from os import PathLike
from typing import Any

from slm.errors import InputError
from slm.files.arguments import display_name
from slm.files.lines import STRAIGHT_QUOTES, read_lines

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_PLACE = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)$")


def read_toml(path: str | PathLike[str]) -> dict[str, Any]:
    lines = list(read_lines(path))
    try:
        return _parsed("\n".join(lines))
    except (ValueError, RecursionError) as error:
        place = _PLACE.search(str(error))
        raise InputError(
            f"this is not valid TOML ({_PLACE.sub('', str(error))})",
            'Write each setting as name = 1 or name = "text"',
            display_name(path),
            int(place[1] or len(lines)) if place else None,
        ) from error


def _parsed(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except ValueError:
        return tomllib.loads(text.translate(STRAIGHT_QUOTES))  # as a word processor curls them
