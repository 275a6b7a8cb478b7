"""Text that is not yet a sentence a line: paragraphs, and the documents of JSON Lines."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from slm.data.text.segmentation import split_sentences
from slm.io.errors import InputError, SlmError
from slm.io.json_values import starts_as_json

TEXT_FIELD = "text"


class Entry(NamedTuple):
    """A line of plain text, or a record of JSON Lines."""

    path: str
    number: int  # of its line
    line: str  # as it came
    text: str
    fields: dict[str, Any] | None = None  # a record's


def sentence_lines(text: str) -> list[str]:
    """No sentence runs on past a line break."""
    return [" ".join(chunks) for line in text.splitlines() for chunks in split_sentences(line)]


def is_json_lines(sample: Sequence[str]) -> bool:
    """By a file's first lines that are not blank. A few may be damaged."""
    return 2 * sum(starts_as_json([line]) for line in sample) > len(sample)


def json_entries(lines: Iterable[str], name: str, field: str) -> Iterator[Entry | InputError]:
    """Each line is read alone, so that a bad one spoils no other."""
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                fields = _object(line, field)
            except SlmError as error:
                yield InputError(error.cause, error.remedy, name, number)
            else:
                yield Entry(name, number, line, fields[field], fields)


def _object(line: str, field: str) -> dict[str, Any]:
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError) as error:
        cause = f"this line is not valid JSON ({getattr(error, 'msg', error)})"
        raise InputError(cause, "Put one whole object on each line") from None
    if not isinstance(fields, dict):
        raise InputError("this line is not a JSON object", "Put one whole object on each line")
    if not isinstance(fields.get(field), str):
        others = ", ".join(islice((key for key in fields if isinstance(fields[key], str)), 10))
        raise InputError(
            f"the record has no text in a field {field!r}{f' (only in: {others})' * bool(others)}",
            "Put the text in that field",
        )
    return fields
