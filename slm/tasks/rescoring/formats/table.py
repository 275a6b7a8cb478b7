"""Plain TSV or CSV: a hypothesis a row, with or without a header."""

import csv
import io
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from slm.io.cells import split_cells, split_rows
from slm.io.errors import InputError, warn
from slm.io.numbers import CommaWatch, has_decimal_comma
from slm.io.tables import may_be_totals, warn_if_totals
from slm.io.tsv import guarded, unguarded
from slm.tasks.rescoring.formats.base import (
    Format,
    Location,
    ReadOptions,
    Source,
    as_number,
    grouped,
    most,
    show_score,
)
from slm.tasks.rescoring.formats.records import (
    has_score,
    locate,
    read_hypothesis,
    roles,
    score_names,
    with_scores,
)
from slm.tasks.rescoring.nbest import Hypothesis, NBest, Rescored

_DELIMITERS = "\t;,"
_SPLIT_SCORE = re.compile(r".*,-?\d+,\d+\s*")


class _Layout(NamedTuple):
    delimiter: str
    names: list[str]
    has_header: bool
    decimal_mark: str = "."


def recognises(head: Sequence[str]) -> bool:
    return _layout(head) is not None


def read(source: Source, options: ReadOptions) -> Iterator[NBest]:
    layout = _layout(source.head())
    if layout is None:
        raise InputError(
            "the columns cannot be told apart", "Add a header of id, text and score", source.name
        )
    if not layout.has_header:
        _refuse_header_without_score(source, layout.delimiter)
    layout = layout._replace(decimal_mark=_decimal_mark(source.head(), layout))
    return grouped(_rows(source, layout, options), source, options.decoder_lm_scale or 1.0)


def write(lists: Iterable[Rescored]) -> Iterator[tuple[str, str]]:
    """Columns are added only where a header can name them. Paths of lattices get a new table."""
    names: list[str] = []
    for rescored in lists:
        for hypothesis, total, logprobs in rescored.rows():
            layout, record = hypothesis.row or (
                _Layout("\t", [], has_header=True),
                {"id": rescored.nbest.id, "text": hypothesis.text},
            )
            fields = with_scores(record, hypothesis, total, logprobs)
            if not names:
                names = list(fields) if layout.has_header else layout.names
                if layout.has_header:
                    yield "", _joined(names, layout)
            yield "", _joined([fields.get(name, "") for name in names], layout)


def _rows(
    source: Source, layout: _Layout, options: ReadOptions
) -> Iterator[tuple[Location, Hypothesis]]:
    lines, width = enumerate(source.lines(), 1), len(layout.names)
    headers = (at for at, line in lines if split_cells(line, layout.delimiter) == layout.names)
    first = next(headers) + 1 if layout.has_header else 1
    found = roles(layout.names)
    commas, scores = CommaWatch(source.name), score_names(found)
    for row in split_rows((line for _, line in lines), layout.delimiter, source.name, width, first):
        number, cells = row
        if cells == layout.names or not any(cells):
            continue
        record = dict(zip(layout.names, [*map(unguarded, cells), *[""] * width], strict=False))
        if may_be_totals(cells) and not all(record[name] for name in [found["id"], *scores]):
            warn("this row has no id or no score, and is not read.", source.name, number)
            continue
        warn_if_totals(row, source.name)
        at = locate(record, source.name, number)
        if any(cells[width:]):
            raise at.error(
                f"a row of {at} has {len(cells)} columns, not {width}",
                f"Quote any text that contains {layout.delimiter!r}",
            )
        hypothesis = read_hypothesis(record, at, options)
        for name in scores:
            commas.see(record[name], number)
        yield at, hypothesis._replace(row=(layout, record))
    commas.conclude()


def _layout(head: Sequence[str]) -> _Layout | None:
    for line in head:  # a title may stand above the header
        for delimiter in _DELIMITERS:
            found = roles(names := split_cells(line, delimiter))
            if "id" in found and "text" in found and has_score(found):
                return _Layout(delimiter, names, has_header=True)
    for delimiter in _DELIMITERS if head else "":
        names = _guessed_names(_head_rows(head, delimiter))
        # `-1,5` may be a score and a rank, or a score with a decimal comma.
        if names and not (names[-2:] == ["score", "rank"] and most(_SPLIT_SCORE, head)):
            return _Layout(delimiter, names, has_header=False)
    return None


def _head_rows(head: Sequence[str], delimiter: str) -> list[list[str]]:
    """The head may end inside a quoted cell, so no row is refused for its width."""
    return [row.cells for row in split_rows(head, delimiter, "", sys.maxsize)]


def _refuse_header_without_score(source: Source, delimiter: str) -> None:
    names = split_cells(source.head()[0], delimiter)
    if {"id", "text"} <= roles(names).keys() and all(as_number(name) is None for name in names):
        raise InputError(
            f"the header has no column of scores (it has {', '.join(names)})",
            "Name that column score, or cost if lower is better. It must hold logarithms",
            source.name,
        )


def _decimal_mark(head: Sequence[str], layout: _Layout) -> str:
    columns = list(map(layout.names.index, score_names(roles(layout.names))))
    rows = _head_rows(head, layout.delimiter)
    scores = (cells[at] for cells in rows for at in columns if at < len(cells))
    return "," if any(map(has_decimal_comma, scores)) else "."


def _guessed_names(rows: list[list[str]]) -> list[str]:
    """The id, and then the text and the score in either order, with perhaps a rank among them."""
    width = Counter(map(len, rows)).most_common(1)[0][0]
    names = ["id"]
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
    while width > 3 and not any(columns[width - 1]):
        width -= 1  # a spreadsheet saves the empty columns beside the data
    for column in columns[1:width]:
        is_numeric = 2 * sum(as_number(cell) is not None for cell in column) >= len(column)
        is_rank = width == 4 and "rank" not in names and all(map(str.isdigit, column))
        names.append("rank" if is_rank else "score" if is_numeric else "text")
    return names if names.count("text") == names.count("score") == 1 else []


def _joined(values: Sequence[str | float], layout: _Layout) -> str:
    cells = [
        guarded(each)
        if isinstance(each, str)
        else show_score(each).replace(".", layout.decimal_mark)
        for each in values
    ]
    if layout.delimiter == "\t" and not any("\t" in cell or "\n" in cell for cell in cells):
        return "\t".join(cells)
    line = io.StringIO()
    csv.writer(line, delimiter=layout.delimiter, lineterminator="\n").writerow(cells)
    return line.getvalue().removesuffix("\n")


FORMAT = Format("tsv", "a table of id, text and score, TSV or CSV", read, write, recognises)
