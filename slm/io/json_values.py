"""Reads JSON, whether it is one value over many lines or a value a line."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from slm.io.errors import InputError, relocated
from slm.io.text import MAX_MARKS, composed

# JSON that is not a value a line must be held whole.
MAX_JSON_BYTES = 1 << 27
MAX_JSON_LINES = 3_000_000

_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_NOT_SPACE = re.compile(r"\S")


class _UnfinishedError(InputError):
    """The text is sound as far as it goes."""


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
    return composed(value.encode(errors="replace").decode())


def _values(lines: Iterator[str], name: str) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines, 1):
        try:
            values = list(_decode(line, name, number))
        except _UnfinishedError:
            yield from _decode(_joined(chain([line], lines), name, number), name, number)
        else:
            yield from values


def _joined(lines: Iterator[str], name: str, number: int) -> str:
    text = bytearray()  # which takes up to four times less room than a string
    for count, line in enumerate(lines, 1):
        text += line.encode()
        text += b"\n"
        if count > MAX_JSON_LINES or len(text) > MAX_JSON_BYTES:
            raise InputError(
                f"the JSON that starts here runs past {MAX_JSON_LINES:,} lines or "
                f"{MAX_JSON_BYTES >> 20} MB",
                "Check that its brackets are closed, or write each record on a line of its own",
                name,
                number,
            )
    del text[-1]
    return text.decode()


def _decode(text: str, name: str, number: int) -> Iterator[tuple[int, Any]]:
    start = end = 0
    while found := _NOT_SPACE.search(text, end):
        number += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = _DECODER.raw_decode(text, start)
        except InputError as error:
            raise relocated(error, name, number) from None
        except (ValueError, RecursionError) as error:
            place = getattr(error, "pos", start)
            raise (InputError if _NOT_SPACE.search(text, place) else _UnfinishedError)(
                f"this is not valid JSON ({getattr(error, 'msg', error)})",
                "Check that the file is whole",
                name,
                number + text.count("\n", start, place),
            ) from None
        yield number, value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise InputError(f"the key {key!r} occurs twice in one object", "Remove one")
        if isinstance(value, str) and len(value) > MAX_MARKS:
            json_text(value)  # refused here, where its line is known
        fields[key] = value
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_object)
