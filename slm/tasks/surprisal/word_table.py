"""Rebuilds texts, and their sentences, from a table that has a word in each row."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from slm.data.text.segmentation import sentence_spans
from slm.io.cells import Row
from slm.io.errors import InputError
from slm.io.numbers import read_number
from slm.io.tables import Table, may_be_totals


def _numbered(*stems: str) -> list[str]:
    return [stem + end for stem in stems for end in ("", "id", "number", "num", "no", "nr")]


_TEXT_COLUMNS = _numbered("item", "story", "text", "passage", "article", "document", "doc")
_SENTENCE_COLUMNS = _numbered("sentence", "sent")
# These may vary inside a sentence, so they part texts only where positions would clash.
_VERSION_COLUMNS = _numbered("condition", "cond", "version", "list", "trial")
_READER_COLUMNS = _numbered("subject", "subj", "participant", "worker")
_POSITION_COLUMNS = [
    "zone",
    "position",
    *(stem + end for stem in ("word", "token") for end in ("position", "pos", "index", "idx")),
    *(name for name in _numbered("word", "token") if name not in ("word", "token")),
    "wnum",
]

Text = list[list[Row]]  # the rows of each word

logger = logging.getLogger(__name__)


def sentences_of(
    table: Table, words: int, group_by: Sequence[str], order_by: str | None
) -> Iterator[Text]:
    """`words` is their column. Without `group_by` and `order_by`, the columns' names decide."""
    if not any(row.cells[words] for row in table.rows):
        raise InputError(
            f"the column {table.columns[words]!r} has no words", "Check --column", table.name
        )
    position = table.require(order_by, "--order-by") if order_by else table.find(_POSITION_COLUMNS)
    if position is not None:
        table = _without_notes(table, words, position)
    keys = [table.require(name, "--group-by") for name in group_by]
    keys = keys or _present(table, [*_TEXT_COLUMNS, *_SENTENCE_COLUMNS], words)
    variants = _present(table, [*_VERSION_COLUMNS, *_READER_COLUMNS], words)
    _fill_merged_cells(table, [*keys, *variants])
    if position is None:
        runs = groupby(table.rows, lambda row: [row.cells[key] for key in keys])
        texts = [[[row] for row in rows] for _, rows in runs]
    else:
        texts = _sorted_texts(table, keys, position)
        if not group_by and _clash(texts, words):
            keys += _present(table, _VERSION_COLUMNS, words)
            texts = _sorted_texts(table, keys, position)
        _check_positions(table, texts, keys, position, words)
    logger.info(
        "%s: words grouped by %s, and ordered by %s.",
        table.name,
        ", ".join(table.columns[key] for key in keys) or "nothing",
        "row" if position is None else table.columns[position],
    )
    watched = variants if position is None and not group_by else []
    for text in texts:
        for span in sentence_spans([rows[0].cells[words] for rows in text]):
            if _warn_of_change(table, text[span], watched):
                watched = []
            yield text[span]


def _without_notes(table: Table, words: int, position: int) -> Table:
    """A row of totals, or one with only a note, has no place in any text."""
    rows = []
    for row in table.rows:
        is_word = row.cells[words] and not may_be_totals(row.cells)
        if is_word or _number(row.cells[position]) is not None:
            rows.append(row)
        else:
            logger.warning(
                "%s:%d: the row has no %s, and is skipped.",
                table.name,
                row.line,
                table.columns[position],
            )
    return replace(table, rows=rows)


def _fill_merged_cells(table: Table, columns: list[int]) -> None:
    """A spreadsheet saves a merged cell's value in its first row alone."""
    for at in columns:
        values = [row.cells[at] for row in table.rows]
        is_repeated = any(above and above == below for above, below in pairwise(values))
        if values[0] and not all(values) and not is_repeated:
            logger.info("%s: an empty %s is read as the one above.", table.name, table.columns[at])
            for above, row in pairwise(table.rows):
                row.cells[at] = row.cells[at] or above.cells[at]


def _warn_of_change(table: Table, sentence: Text, columns: list[int]) -> bool:
    """With no positions and no full stops, nothing else shows that two texts ran together."""
    for column in columns:
        for earlier, later in pairwise(rows[0] for rows in sentence):
            if earlier.cells[column] != later.cells[column]:
                logger.warning(
                    "%s:%d: %s changes inside a sentence. If another text starts here, name all "
                    "the columns that tell texts apart with --group-by.",
                    table.name,
                    later.line,
                    table.columns[column],
                )
                return True
    return False


def _present(table: Table, names: list[str], words: int) -> list[int]:
    found = dict.fromkeys(table.find([name]) for name in names)
    return [column for column in found if column is not None and column != words]


def _number(cell: str) -> float | None:
    number = read_number(cell)
    return number if number is not None and math.isfinite(number) else None


def _position(table: Table, row: Row, column: int) -> float:
    if (number := _number(row.cells[column])) is None:
        raise InputError(
            f"the word's {table.columns[column]} is {row.cells[column]!r}, which is not a number",
            "Correct it, or name the column of positions with --order-by",
            table.name,
            row.line,
        )
    return number


def _sorted_texts(table: Table, keys: list[int], position: int) -> list[Text]:
    texts: dict[tuple[str, ...], dict[float, list[Row]]] = {}
    for row in table.rows:
        text = texts.setdefault(tuple(row.cells[key] for key in keys), {})
        text.setdefault(_position(table, row, position), []).append(row)
    # Numbered texts go in order, and named ones as they come.
    order = sorted(texts, key=lambda key: [_number(cell) or 0 for cell in key[:1]])
    if all(_number(cell) is not None for key in texts for cell in key):
        order.sort(key=lambda key: [_number(cell) or 0 for cell in key])
    return [[rows for _, rows in sorted(texts[key].items())] for key in order]


def _clash(texts: list[Text], words: int) -> tuple[Row, Row] | None:
    """Two rows that put different words in one place."""
    pairs = (pair for text in texts for rows in text for pair in pairwise(rows))
    return next((pair for pair in pairs if pair[0].cells[words] != pair[1].cells[words]), None)


def _check_positions(
    table: Table, texts: list[Text], keys: list[int], position: int, words: int
) -> None:
    def place(row: Row) -> str:
        return ", ".join(f"{table.columns[at]} {row.cells[at]}" for at in (*keys, position))

    if clash := _clash(texts, words):
        first, second = clash
        raise InputError(
            f"{place(first)} is {second.cells[words]!r} here, "
            f"and {first.cells[words]!r} on line {first.line}",
            "Name all the columns that tell texts apart with --group-by",
            table.name,
            second.line,
        )
    after_gaps = [
        later[0]
        for text in texts
        for earlier, later in pairwise(text)
        if _position(table, later[0], position) - _position(table, earlier[0], position) > 1
    ]
    if after_gaps:
        logger.warning(
            "%s: positions are skipped in %d place(s), first before %s. If words are missing "
            "there, those after them are scored in the wrong context.",
            table.name,
            len(after_gaps),
            place(after_gaps[0]),
        )
