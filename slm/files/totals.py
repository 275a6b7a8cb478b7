"""Knows the rows of totals that people put under a spreadsheet's data."""

import logging
import math
import re
from collections.abc import Sequence

from slm.files.numbers import with_decimal_point

_LABEL = re.compile(r"(?=[A-Z])(?i:(grand |sub-?)?totals?|sum|summe|mean|average|gesamt):?")
_NUMBER = re.compile(r"[-+−]?\d[\d.,]*%?")

logger = logging.getLogger(__name__)


def has_total_label(cells: Sequence[str]) -> bool:
    return _LABEL.fullmatch(next(filter(None, map(str.strip, cells)), "")) is not None


def is_total(cells: Sequence[str], above: Sequence[Sequence[str]]) -> bool:
    """`Total` may be a word of the data, so the row must also be unlike those above, or add up."""
    kinds = list(map(_kind, cells))
    if not above or not has_total_label(cells) or kinds.count("text") > 1:
        return False
    for at, kind in enumerate(kinds):
        column = [row[at] for row in above if at < len(row)]
        if kind not in map(_kind, column):
            return True
        if kind == "number" and _adds_up(column, cells[at]):
            return True
    return False


def warn_of_total(name: str, line: int) -> None:
    logger.warning("%s:%d: this looks like a row of totals, and is not read.", name, line)


def _kind(cell: str) -> str:
    return "number" if _NUMBER.fullmatch(cell.strip()) else "text" if cell.strip() else "empty"


def _adds_up(column: Sequence[str], cell: str) -> bool:
    try:
        total, *values = (float(with_decimal_point(each.strip()) or 0) for each in (cell, *column))
    except ValueError:
        return False
    return total not in values and math.isclose(total, sum(values), rel_tol=1e-4)
