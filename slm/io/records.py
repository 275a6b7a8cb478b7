"""Rows with named fields, from JSON Lines or from a table."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from slm.io import tables
from slm.io.errors import InputError
from slm.io.json_values import json_values, starts_as_json
from slm.io.text import peek

Record = dict[str, Any]


def _without_comments(lines: Iterable[str]) -> Iterator[str]:
    return ("" if line.startswith(("#", "//", "```")) else line for line in lines)


def holds_json(lines: Sequence[str]) -> bool:
    return starts_as_json(_without_comments(lines[: tables.HEADER_SEARCH_LINES]))


def read_records(
    lines: Iterable[str], name: str, column: Sequence[str], remedy: str, aligned: bool = False
) -> Iterator[tuple[int, Record]]:
    """Each with its line. A table's header is the row that has one of the names in `column`."""
    top, lines = peek(lines, tables.TOP_LINES)
    if holds_json(top):
        for line, value in json_values(_without_comments(lines), name):
            if not isinstance(value, dict):
                raise InputError("this is not a JSON object", "Give one for each row", name, line)
            yield line, value
        return
    if (header := tables.find_header(top, column)) is None:
        raise tables.missing_columns(top, name, f"a column called {column[0]!r}", remedy)
    table = tables.read_table(lines, header, name, aligned)
    for line, cells in table.rows:
        yield line, dict(zip(table.columns, cells, strict=True))


def has_field(record: Record, names: Sequence[str]) -> bool:
    return tables.find_column(list(record), names) is not None


def field_value(record: Record, names: Sequence[str]) -> Any:
    """Under the first of the names that is there, or None."""
    column = tables.find_column(list(record), names)
    return None if column is None else list(record.values())[column]


def required_field(record: Record, names: Sequence[str], noun: str, remedy: str) -> Any:
    if not has_field(record, names):
        raise InputError(f"the {noun} has no {names[0]!r}, only {', '.join(record)[:200]}", remedy)
    return field_value(record, names)
