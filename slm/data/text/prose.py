"""Warns when a file that is being read as a sentence a line seems to be something else."""

import logging
import re
from collections.abc import Iterator
from itertools import chain, islice

from slm.io.json_values import starts_as_json

_SAMPLE_LINES = 20
_FEWEST_ROWS = 5
_HEADER = re.compile(r'"?\w+"?([,;]"?\w+"?)+|(?i:sentences?|stimulus|stimuli|text)')
_NUMBERED_ROW = re.compile(r'"?\w*\d"?[,;][^\d\s]')
_ID = re.compile(r"(?=\S*[-_a-zA-Z])(?=\S*\d)[\w.-]+(?= )")

logger = logging.getLogger(__name__)


def checked_prose(lines: Iterator[str], name: str, remedy: str) -> Iterator[str]:
    """All the same lines."""
    top = list(islice(lines, _SAMPLE_LINES))
    filled = [line.strip()[:200] for line in top if line.strip()]
    if filled and (sign := _sign(filled)):
        logger.warning("%s %s, but is read as a sentence a line. %s.", name, sign, remedy)
    return chain(top, lines)


def _sign(lines: list[str]) -> str | None:
    if starts_as_json(lines) or lines[0].startswith("<?xml"):
        return "looks like XML" if lines[0].startswith("<") else "looks like JSON"
    if 2 * sum("\t" in line for line in lines) > len(lines):
        return "has tabs"
    if len(lines) > 1 and (_HEADER.fullmatch(lines[0]) or all(map(_NUMBERED_ROW.match, lines))):
        return "looks like a table"
    ids = {found[0] for found in map(_ID.match, lines) if found}
    return "has an id on each line" if len(ids) == len(lines) >= _FEWEST_ROWS else None
