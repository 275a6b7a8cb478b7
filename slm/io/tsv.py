"""Writes tab-separated rows that R, pandas and spreadsheets read back as they were."""

import csv
import re
from collections.abc import Iterable
from typing import TextIO

# A spreadsheet would run these. `-1`, `--` and `+animate` can call nothing, and stay as they are.
# One that starts with `'` already gets another, so that reading can always take one off.
_FORMULA = re.compile(r"'*(=.|[-+@].*[(|]|[-+][\d.]+[-+*/^][\d.])", re.DOTALL)
_BREAKS = re.compile(r"[\t\r\n]+")


def write_tsv(rows: Iterable[Iterable[object]], stream: TextIO) -> None:
    writer = csv.writer(stream, delimiter="\t", lineterminator="\n")
    writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.6f}"
    if not isinstance(value, str):
        return value
    return guarded(_BREAKS.sub(" ", value))


def guarded(cell: str) -> str:
    """With a `'` before it, if a spreadsheet would run it."""
    return "'" * bool(_FORMULA.match(cell)) + cell


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
