"""Reads CSV and TSV as people save them. The header is the row that has the wanted columns."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice, tee
from typing import NamedTuple

from slm.io.cells import Row, split_cells, split_plainly, split_rows
from slm.io.errors import InputError, warn
from slm.io.numbers import read_number
from slm.io.tsv import unguarded

HEADER_SEARCH_LINES = 40
TOP_LINES = 2 * HEADER_SEARCH_LINES  # enough to find a header by, and to judge it
_LONGEST_HEADER = 1 << 20
_LONGEST_NAME = 1000
_MOST_TOTALS = 4
_DELIMITERS = "\t,;|"
_STOPS = (".", "?", "!", '"')
_TABLE_NAME = re.compile(r"\.[ct]sv(\.(gz|bz2|xz|zst))?$", re.IGNORECASE)
_NOT_IN_KEY = re.compile(r"[\W_]")
_TOTALS = re.compile(r"(?=[A-Z])(?i:(grand |sub-?)?totals?|sum|summe|mean|average|gesamt):?")


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


@dataclass(frozen=True)
class Table:
    name: str  # of the file
    columns: list[str]
    rows: list[Row]  # each as wide as `columns`, and none blank

    def find(self, names: Iterable[str]) -> int | None:
        return find_column(self.columns, names)

    def require(self, name: str, flag: str) -> int:
        if (column := self.find([name])) is None:
            raise InputError(
                f"there is no column {name!r}",
                f"Give {flag} one of: {', '.join(self.columns)}",
                self.name,
            )
        return column


def find_column(columns: Sequence[str], names: Iterable[str]) -> int | None:
    """The first name that is there; spelled exactly, or else in any case and with any spacing."""
    keys = list(map(_key, columns))
    for name in names:
        if name in columns:
            return columns.index(name)
        if _key(name) and _key(name) in keys:
            return keys.index(_key(name))
    return None


def _key(name: str) -> str:
    return _NOT_IN_KEY.sub("", name[:_LONGEST_NAME]).casefold()


def is_named_as_table(name: str) -> bool:
    return _TABLE_NAME.search(name) is not None


def find_header(lines: Sequence[str], *wanted: Sequence[str]) -> Header | None:
    """The row near the top that has each wanted column, under any of its names.

    Of several it is the widest, since a title may use a column's name too.
    """
    headers = (
        Header(number, delimiter, split_cells(line, delimiter))
        for number, line in enumerate(lines[:HEADER_SEARCH_LINES], 1)
        if len(line) <= _LONGEST_HEADER
        for delimiter in _DELIMITERS
    )
    possible = (
        header
        for header in headers
        if all(find_column(header.names, names) is not None for names in wanted)
        and not _is_data(header, lines)
    )
    return max(possible, key=lambda header: _width(header, lines), default=None)


def _rival_above(header: Header, lines: Sequence[str]) -> Row | None:
    """The first earlier row that is as full as the header, as a title would not be."""
    for number, line in enumerate(lines[: header.line - 1], 1):
        cells = split_cells(line, header.delimiter)
        is_prose = _is_prose(Header(number, header.delimiter, cells), lines) if cells else True
        if 1 < len(cells) == len(header.names) and all(cells[1:]) and not is_prose:
            return Row(number, cells)
    return None


def _is_data(header: Header, lines: Sequence[str]) -> bool:
    """Whether it has a number where a row above has a name, and the rows below have numbers."""
    if (rival := _rival_above(header, lines)) is None:
        return False
    rows = (split_cells(line, header.delimiter) for line in lines[header.line : header.line + 2])
    below = [cells for cells in rows if len(cells) == len(header.names)]
    return any(
        read_number(name) is None and None not in map(read_number, cells)
        for name, *cells in zip(rival.cells, header.names, *below, strict=True)
    )


def _width(header: Header, lines: Sequence[str]) -> tuple[int, int]:
    """A row of data may hold `word` too. It must not seem wider than the header above it."""
    if _is_prose(header, lines):
        return 0, 0
    first, *others = header.names
    # R and pandas number the rows, and give that column no name.
    width = sum(map(bool, others)) + (not first.isdigit())
    return width, sum(bool(name) and not name.isdigit() for name in header.names)


def _is_prose(header: Header, lines: Sequence[str]) -> bool:
    return f"{header.delimiter} " in lines[header.line - 1] and header.names[-1].endswith(_STOPS)


def heads_a_table(header: Header, lines: Sequence[str]) -> bool:
    """Whether it has names, and the rows below agree with it, as lines of prose would not."""
    below = [line for line in lines[header.line :] if line.strip()]
    widths = [len(split_cells(line, header.delimiter)) for line in below]
    fitting = sum(width >= len(header.names) for width in widths)
    return len(header.names) > 1 and not _is_prose(header, lines) and 2 * fitting > len(widths)


def missing_columns(lines: Sequence[str], name: str, wanted: str, remedy: str) -> InputError:
    top = [line[:_LONGEST_HEADER] for line in lines[:HEADER_SEARCH_LINES] if line.strip()]
    if not top:
        return InputError("the file is empty", "Give a table with a header row", name)
    found = ", ".join(cell[:30] for cell in _likeliest_header(top)[:30] if cell)
    return InputError(f"no header row has {wanted} (the columns seem to be: {found})", remedy, name)


def _likeliest_header(lines: list[str]) -> list[str]:
    """The row of names that has most rows below it that fit it."""
    candidates = []
    for mark in _DELIMITERS:
        rows = [split_cells(line, mark) for line in lines]
        for at, cells in enumerate(rows):
            is_prose = at and mark == "," and ", " in lines[at]
            if sum(map(bool, cells)) > 1 and not is_prose:
                has_names = all(read_number(cell) is None for cell in cells)
                fitting = sum(1 < len(row) <= len(cells) for row in rows[at:])
                candidates.append(((has_names, fitting, -at), cells))
    return max(candidates, key=lambda each: each[0])[1] if candidates else lines[:1]


def read_table(source: Iterable[str], header: Header, name: str, aligned: bool = False) -> Table:
    """If `aligned`, a row of empty cells stays, unless its line is blank or no data follows it."""
    names, (lines, rows) = header.names, _rows(source, header, name)
    if header.line and (rival := _rival_above(header, lines)):
        warn(
            "this row is read as the header, and those above it are skipped. If the header is "
            f"line {rival.line}, name its column with a flag, or rename it.",
            name,
            header.line,
        )
    last = max((line for line, cells in rows if any(cells)), default=0) if aligned else 0
    rows = [
        row for row in rows if any(row.cells) or (row.line < last and lines[row.line - 1].strip())
    ]
    # In a lone column of words, `word` is one of them, and not the header again.
    if any(names[1:]) or 2 * sum(" " in row.cells[0] for row in rows) >= len(rows):
        rows = [row for row in rows if row.cells != names]
    # R writes a row's name before it, and nothing above the names.
    if rows and all(len(cells) == len(names) + 1 and cells[0].isdigit() for _, cells in rows):
        has_more = any(cells[-1] for _, cells in rows)
        is_quoted = all(lines[line - 1].startswith('"') for line, _ in rows)
        names = ["row", *names] if has_more and is_quoted else names
    for line, cells in rows:
        if any(cells[len(names) :]):
            raise InputError(
                f"the row has {len(cells)} cells, and the header {len(names)}",
                f'Put "quotes" around any cell that holds {header.delimiter!r}',
                name,
                line,
            )
        cells += [""] * (len(names) - len(cells))
    for row in rows[1:][-_MOST_TOTALS:]:
        warn_if_totals(row, name)
    used = [at for at, title in enumerate(names) if title or any(row.cells[at] for row in rows)]
    columns = _distinct([names[at] or f"column_{at + 1}" for at in used])
    kept = [Row(line, [unguarded(cells[at]) for at in used]) for line, cells in rows]
    return Table(name, columns, kept)


def may_be_totals(cells: Iterable[str]) -> bool:
    label, *others = [cell for cell in cells if cell] or [""]
    return bool(_TOTALS.fullmatch(label)) and not any(map(str.isalpha, "".join(others)))


def warn_if_totals(row: Row, name: str) -> None:
    """`Total` and `Mean` may be words of the data, so only the user can tell."""
    if may_be_totals(row.cells):
        warn(
            f"the row {next(filter(None, row.cells))!r} may hold totals. If it does, delete it, "
            "or it may be read as data.",
            name,
            row.line,
        )


def _distinct(names: list[str]) -> list[str]:
    taken, distinct = set(names), dict[str, None]()
    numbers = defaultdict[str, Iterator[int]](lambda: count(2))
    for name in names:
        free = (other for number in numbers[name] if (other := f"{name}_{number}") not in taken)
        chosen = next(free) if name in distinct else name
        taken.add(chosen)
        distinct[chosen] = None
    return list(distinct)


def _rows(source: Iterable[str], header: Header, name: str) -> tuple[list[str], list[Row]]:
    """All the lines, and the rows below the header. An endless row is refused as it is read."""
    mark, width, first = header.delimiter, len(header.names), header.line + 1
    source, kept = tee(source)
    source = islice(source, header.line, None)
    rows = list(split_rows(map(_unfenced, source), mark, name, width, first, quoted_tsv=True))
    lines = list(kept)
    body = list(map(_unfenced, lines[header.line :]))
    # A quote that is neither around a cell nor escaped shows that the file uses no quoting.
    cells = (cell for row in rows for cell in row.cells)
    has_bare_quote = any('"' in (cell if mark == "\t" else cell[:1]) for cell in cells)
    if has_bare_quote and not any('""' in line or '\\"' in line for line in body):
        plain = [Row(at, split_plainly(line, mark)) for at, line in enumerate(body, first)]
        if not any(any(row.cells[width:]) for row in plain):
            return lines, plain
    return lines, rows


def _unfenced(line: str) -> str:
    return "" if line.strip() == "```" else line
