"""Reads JSON, whether it is one value over many lines or a value a line."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

from slm.io.errors import InputError

_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_NOT_SPACE = re.compile(r"\S")


class _RepeatedKeyError(Exception):
    pass


def starts_as_json(lines: Iterable[str]) -> bool:
    """Whether these first lines open an object, or an array of objects."""
    return _START.match(" ".join(line[:100] for line in lines)) is not None


def json_values(lines: Iterable[str], name: str) -> Iterator[tuple[int, Any]]:
    """Each value, or each item of an array, with the line that the value starts on."""
    for number, value in _values(iter(lines), name):
        for item in value if isinstance(value, list) else [value]:
            yield number, item


def json_text(value: str) -> str:
    """A string as `read_lines` would have given it: escapes can spell what a file cannot."""
    return unicodedata.normalize("NFC", value.encode(errors="replace").decode())


def _values(lines: Iterator[str], name: str) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines, 1):
        try:
            values = list(_decode(line, name, number))
        except InputError:
            yield from _decode("\n".join([line, *lines]), name, number)
        else:
            yield from values


def _decode(text: str, name: str, number: int) -> Iterator[tuple[int, Any]]:
    start = end = 0
    while found := _NOT_SPACE.search(text, end):
        number += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = _DECODER.raw_decode(text, start)
        except _RepeatedKeyError as error:
            raise InputError(
                f"the key {error.args[0]!r} occurs twice in one object", "Remove one", name, number
            ) from None
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"this is not valid JSON ({getattr(error, 'msg', error)})",
                "Check that the file is whole",
                name,
                number + text.count("\n", start, getattr(error, "pos", start)),
            ) from None
        yield number, value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise _RepeatedKeyError(key)
        fields[key] = value
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_object)
