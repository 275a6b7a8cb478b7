"""A file's texts, each with its label or its permutations."""

import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from slm.data.text.tokeniser import Tokeniser
from slm.io import tables
from slm.io.errors import InputError
from slm.io.json_values import json_text
from slm.io.records import Record, field_value, has_field, header_with, holds_json, read_records
from slm.tasks.classify.cache import Text
from slm.tasks.classify.labels import plain_label
from slm.tasks.classify.settings import COHERENCE, LABELS
from slm.tasks.classify.splitting import split_document

_TEXT = ("text", "sentences", "sentence", "document", "review")
_LABEL = ("label", "class", "sentiment")
_NAME_TEXT = "Name the text's column with --text-column"
_MISSING = ("", "NA", "NaN", "nan", "#N/A")  # as R, pandas and spreadsheets write no value

logger = logging.getLogger(__name__)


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
    records = read_records(
        lines, name, columns.text_names, _NAME_TEXT, aligned=not needs_labels and task == LABELS
    )
    for number, (line, record) in enumerate(records):
        for names in (columns.text_names, columns.label_names)[: 1 + needs_labels]:
            if not number and has_field(record, names) and not has_field(record, names[:1]):
                used = next(each for each in names if has_field(record, [each]))
                logger.info("%s has no %r, so its %r is used.", name, names[0], used)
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
    if label in _MISSING:
        raise InputError(
            f"the label is {label or 'empty'}", "Give it a class's name, or pass --skip-bad"
        )
    return plain_label(label)
