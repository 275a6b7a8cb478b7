"""Splits the lines of CSV and TSV into cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import copy
from itertools import chain, tee
from typing import NamedTuple

from slm.io.errors import InputError
from slm.io.text import MAX_LINE_LENGTH

MAX_ROW_LINES = 100_000

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))  # a cell may be a document


class Row(NamedTuple):
    line: int  # on which it starts
    cells: list[str]  # without the spaces around them


def split_plainly(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in line.split(delimiter)]


def split_cells(line: str, delimiter: str) -> list[str]:
    """One line on its own, whatever its quotes: for finding a header."""
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        cells = line.split(delimiter)
    return [cell.strip() for cell in cells]


def split_rows(
    lines: Iterable[str],
    delimiter: str,
    name: str,
    width: int,
    first: int = 1,
    quoted_tsv: bool = False,
) -> Iterator[Row]:
    """Streams the rows, blank ones too, of a table of `width` columns that starts at line `first`.

    Quotes that do not follow CSV's rules are part of the text. Most programs write TSV unquoted,
    so there those that no writer would need are text too, unless `quoted_tsv`.
    """
    (rest,) = tee(lines, 1)  # which can be copied, to look ahead
    number = first
    for line in rest:
        cells, length = split_plainly(line, delimiter), 1
        if '"' in line:
            try:
                quoted, length = _quoted_row(line, rest, delimiter)
            except csv.Error as error:
                if isinstance(error, _EndlessRow):  # unless the lines below are rows of TSV
                    is_text = delimiter == "\t" and "\t" in next(copy(rest), "")
                else:
                    is_text = delimiter == "\t" or not any(cells[width:])
                if not is_text:
                    raise InputError(
                        f"the quotes in this row do not pair up ({error})",
                        'Put "quotes" around the whole cell, and double any inside it',
                        name,
                        number,
                    ) from None
            else:
                is_needed = length > 1 or len(quoted) < len(cells) or '""' in line
                if delimiter != "\t" or quoted_tsv or is_needed or line.startswith('"'):
                    cells = quoted
                for _ in range(length - 1):
                    next(rest)
        yield Row(number, cells)
        number += length


class _EndlessRow(csv.Error):
    pass


def _row_lines(line: str, rest: Iterator[str]) -> Iterator[str]:
    """As many as one row may have. None is taken from `rest`: a quote may open no cell."""
    size = 0
    for count, each in enumerate(chain([line], copy(rest)), 1):
        size += len(each) + 1
        if count > MAX_ROW_LINES or size > MAX_LINE_LENGTH:
            raise _EndlessRow(
                f"it runs past {MAX_ROW_LINES:,} lines or {MAX_LINE_LENGTH:,} characters"
            )
        yield f"{each}\n"


def _quoted_row(line: str, rest: Iterator[str], delimiter: str) -> tuple[list[str], int]:
    """The cells of the row that starts with `line`, by CSV's rules, and its number of lines."""

    def parsed(lines: Iterator[str], escape: str | None = None) -> tuple[list[str], int]:
        reader = csv.reader(
            lines, delimiter=delimiter, escapechar=escape, skipinitialspace=True, strict=True
        )
        cells = next(reader)
        swallowed = (cell for cell in cells if "\n" in cell and ("\t" in cell or len(cells) == 1))
        if delimiter == "\t" and any(swallowed):
            raise csv.Error("a quotation runs over several rows")
        return [cell.strip() for cell in cells], reader.line_num

    try:
        return parsed(_row_lines(line, rest))
    except _EndlessRow:
        raise
    except csv.Error:
        # People leave spaces after a closing quote, and R escapes a quote with a backslash.
        padding = re.compile(rf'(?<=") +(?={re.escape(delimiter)}|$)')
        with suppress(csv.Error):
            return parsed(padding.sub("", each) for each in _row_lines(line, rest))
        return parsed(_row_lines(line, rest), "\\")
