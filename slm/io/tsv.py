"""Writes tab-separated rows that R, pandas and spreadsheets read back as they were."""

import csv
import re
from collections.abc import Iterable
from typing import TextIO

_SIGN = "[-+@－＋＠]"
_PLAIN_NUMBER = r"[-+]?[\d.,]+(?:[eE][-+]?\d+)?\s*\Z"
# After a sign, any of these makes a live formula. `-1`, `--` and `+animate` have none.
_FORMULA_PARTS = [
    r"[(|{\[]",  # a call, a command, an array or another workbook
    r"(?<!\w)(?:[A-Za-z]{1,3}\$?\d+|[Rr]\d*[Cc]\d+)(?!\w)",  # a cell
    r"[\w'][!:][\w$#]",  # a sheet or a range
    r"""[\w"%.]\s*[*^&=<>]+[-+\s]*[\w"'$.]""",
    # These also join words, as in `+animate/-human`, so a number must stand beside them.
    r"""[\d"%]\.?\s*[-+/][-+\s]*[\w"'$.]|\w\s*[-+/][-+\s]*\.?[\d"]""",
]
# One that starts with `'` already gets another, so that reading can always take one off.
_FORMULA = re.compile(
    rf"'*\s*(?:[=＝].|(?!{_PLAIN_NUMBER}){_SIGN}.*(?:{'|'.join(_FORMULA_PARTS)}))", re.DOTALL
)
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
