"""A file's texts, each with its label or its permutations."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from slm.classify.cache import Text
from slm.classify.settings import COHERENCE, LABELS
from slm.classify.splitting import split_document
from slm.errors import InputError
from slm.files import tables
from slm.files.json_values import json_text
from slm.files.records import (
    Record,
    field_value,
    has_field,
    header_with,
    holds_json,
    read_records,
)
from slm.text.tokeniser import Tokeniser

_TEXT = ("text", "sentences", "sentence", "document", "review")
_LABEL = ("label", "class", "sentiment", "category")
_NAME_TEXT = "Name the text's column with --text-column"
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")  # as pandas and spreadsheets write one
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")


class Row(NamedTuple):
    path: str
    line: int
    text: Text
    label: str = ""
    permutations: Any = None  # as they were given


@dataclass(frozen=True)
class Columns:
    """None stands for the usual names."""

    text: str | None = None
    label: str | None = None

    @property
    def text_names(self) -> Sequence[str]:
        return [self.text] if self.text else _TEXT

    @property
    def label_names(self) -> Sequence[str]:
        return [self.label] if self.label else _LABEL


def read_rows(
    lines: Sequence[str], name: str, columns: Columns, task: str, needs_labels: bool, is_table: bool
) -> Iterator[Row | InputError]:
    """Each row, or in its place the error that says what is wrong with it."""
    if not is_table:
        yield from _plain_rows(lines, name, task)
        return
    for line, record in read_records(lines, name, columns.text_names, _NAME_TEXT):
        try:
            label = _label(record, columns.label_names) if needs_labels else ""
            orders = field_value(record, ["permutations"]) if task == COHERENCE else None
            yield Row(name, line, _text(record, columns.text_names), label, orders)
        except InputError as error:
            yield InputError(error.cause, error.remedy, name, line)


def has_fields(lines: Sequence[str], name: str) -> bool:
    if tables.is_named_as_table(name) or holds_json(lines):
        return True
    header = header_with(lines, _TEXT)
    return header is not None and tables.heads_a_table(header, lines)


def _plain_rows(lines: Sequence[str], name: str, task: str) -> Iterator[Row]:
    rows = [Row(name, number, line) for number, line in enumerate(lines, 1)]
    if task == LABELS:
        yield from rows
        return
    tokeniser, filled = Tokeniser.english(), [row for row in rows if not is_empty(row.text)]
    if 2 * sum(len(split_document(str(row.text), tokeniser)) > 1 for row in filled) >= len(filled):
        yield from filled
        return
    for is_gap, run in groupby(rows, lambda row: is_empty(row.text)):
        if not is_gap:
            sentences = list(run)
            yield Row(name, sentences[0].line, [str(row.text) for row in sentences])


def is_empty(text: Text) -> bool:
    return not (text if isinstance(text, str) else "".join(text)).strip()


def _lacking(record: Record, wanted: str, remedy: str) -> InputError:
    return InputError(f"the row has no {wanted!r}, only {', '.join(record)[:200]}", remedy)


def _text(record: Record, names: Sequence[str]) -> Text:
    if not has_field(record, names):
        raise _lacking(record, names[0], _NAME_TEXT)
    value = field_value(record, names)
    if isinstance(value, list) and all(isinstance(sentence, str) for sentence in value):
        return list(map(json_text, value))
    if isinstance(value, list | dict):
        raise InputError(
            f"the text is {json.dumps(value)[:40]}", "Give a string, or a list of sentences"
        )
    return "" if value is None else json_text(str(value))


def _label(record: Record, names: Sequence[str]) -> str:
    if not has_field(record, names):
        raise _lacking(record, names[0], "Name the label's column with --label-column")
    value = field_value(record, names)
    if isinstance(value, list | dict):
        raise InputError(f"the label is {json.dumps(value)[:40]}", "Give one name or number")
    label = "" if value is None or value != value else json_text(str(value)).strip()
    if not label:
        raise InputError("the label is empty", "Fill it in, or pass --skip-bad")
    if label.lower() in ("true", "false"):
        return label.lower()
    if whole := _WHOLE_NUMBER.fullmatch(label):
        return whole[1]
    return label.replace(",", ".") if _DECIMAL_COMMA.fullmatch(label) else label
