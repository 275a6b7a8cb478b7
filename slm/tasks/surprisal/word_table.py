"""Rebuilds texts, and their sentences, from a table that has a word in each row."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise, product

from slm.data.text.segmentation import sentence_spans
from slm.io.cells import Row
from slm.io.errors import InputError, warn
from slm.io.numbers import read_number
from slm.io.progress import inform
from slm.io.tables import Table, may_be_totals


def _numbered(*stems: str) -> list[str]:
    return [stem + end for stem in stems for end in ("", "id", "number", "num", "no", "nr")]


_TEXT_COLUMNS = _numbered("item", "story", "text", "passage", "article", "document", "doc")
_SENTENCE_COLUMNS = [
    *_numbered("sentence", "sent"),
    *(stem + end for stem in ("sentence", "sent") for end in ("index", "idx")),
    "snum",
]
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

# As spreadsheets, R, pandas, SPSS and eye trackers write an empty cell.
MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", ".", "-", "?")

Text = list[list[Row]]  # the rows of each word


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
    # A column that holds each word's whole stimulus numbers no sentences.
    numbers = [
        column
        for column in _present(table, _SENTENCE_COLUMNS, words)
        if column != position and not any(" " in row.cells[column] for row in table.rows)
    ]
    labels = list(dict.fromkeys([*keys, *numbers]))
    _fill_merged_cells(table, [*labels, *variants])
    as_typed = {row.line: row for row in table.rows}
    table = replace(table, rows=list(table.rows))
    for column in labels:
        _fill_gaps(table, column, labels, position)
    if position is None:
        runs = groupby(table.rows, lambda row: _cells(row, keys))
        texts = [[[row] for row in rows] for _, rows in runs]
    else:
        texts = _sorted_texts(table, keys, position)
        if not group_by and _clash(texts, words):
            keys += _present(table, _VERSION_COLUMNS, words)
            texts = _sorted_texts(table, keys, position)
        _check_positions(table, texts, keys, position, words)
    inform(
        f"words grouped by {', '.join(table.columns[key] for key in keys) or 'nothing'}, and "
        f"ordered by {'row' if position is None else table.columns[position]}.",
        table.name,
    )
    _warn_of_stray_labels(table, texts, [key for key in keys if key not in numbers])
    sentences = [sentence for text in texts for sentence in _sentences(text, numbers, words)]
    _warn_of_stray_labels(table, sentences, numbers, may_be_short=True)
    if position is None and not group_by:
        _warn_of_change(table, sentences, variants)
    for sentence in sentences:
        yield [[as_typed[row.line] for row in rows] for rows in sentence]


def _cells(row: Row, columns: list[int]) -> list[str]:
    return [row.cells[at] for at in columns]


def _sentences(text: Text, numbers: list[int], words: int) -> Iterator[Text]:
    """The table's own sentence numbers hold. Where it has none, punctuation decides."""
    for number, run in groupby(text, lambda rows: _cells(rows[0], numbers)):
        part = list(run)
        if any(cell.lower() not in MISSING for cell in number):
            yield part
        else:
            yield from (part[span] for span in sentence_spans([x[0].cells[words] for x in part]))


def _without_notes(table: Table, words: int, position: int) -> Table:
    """A row of totals, or one with only a note, has no place in any text."""
    rows = []
    for row in table.rows:
        is_word = row.cells[words] and not may_be_totals(row.cells)
        if is_word or _number(row.cells[position]) is not None:
            rows.append(row)
        else:
            warn(f"the row has no {table.columns[position]}, and is skipped.", table.name, row.line)
    return replace(table, rows=rows)


def _fill_merged_cells(table: Table, columns: list[int]) -> None:
    """A spreadsheet saves a merged cell's value in its first row alone."""
    for at in columns:
        values = [row.cells[at] for row in table.rows]
        is_repeated = any(above and above == below for above, below in pairwise(values))
        if values[0] and not all(values) and not is_repeated:
            inform(f"an empty {table.columns[at]} is read as the one above.", table.name)
            for above, row in pairwise(table.rows):
                row.cells[at] = row.cells[at] or above.cells[at]


def _fill_gaps(table: Table, column: int, labels: list[int], position: int | None) -> None:
    """A word with no value in the column gets its neighbours', if they leave no doubt."""
    others = [at for at in labels if at != column]

    def goes_on(earlier: Row, later: Row) -> bool:
        pairs = zip(_cells(earlier, others), _cells(later, others), strict=True)
        return all(a == b or a.lower() in MISSING or b.lower() in MISSING for a, b in pairs) and (
            position is None
            or 0 <= _position(table, later, position) - _position(table, earlier, position) <= 1
        )

    rows, filled, left = table.rows, [], []
    is_missing = [row.cells[column].lower() in MISSING for row in rows]
    if all(is_missing):
        return
    for is_gap, run in groupby(range(len(rows)), is_missing.__getitem__):
        if not is_gap:
            continue
        gap = list(run)
        start, end = gap[0], gap[-1]
        beside = []
        if start and goes_on(rows[start - 1], rows[start]):
            beside.append(rows[start - 1].cells[column])
        if end + 1 < len(rows) and goes_on(rows[end], rows[end + 1]):
            beside.append(rows[end + 1].cells[column])
        # Several words at the edge of a text may be a text of their own, such as a filler.
        is_joined = position is not None or len(gap) == 1 or len(beside) == 2
        is_one_text = all(goes_on(rows[at], rows[at + 1]) for at in gap[:-1])
        if len(set(beside)) == 1 and is_joined and is_one_text:
            for at in gap:
                rows[at] = Row(rows[at].line, list(rows[at].cells))
                rows[at].cells[column] = beside[0]
            filled += gap
        else:
            left += gap
    for gap, outcome in (
        (filled, "are read with the words beside them"),
        (left, "are read apart from the words beside them"),
    ):
        if gap:
            warn(
                f"this row has no {table.columns[column]}. Such rows ({len(gap):,} in all) "
                f"{outcome}. If that is wrong, fill them in.",
                table.name,
                rows[gap[0]].line,
            )


def _warn_of_stray_labels(
    table: Table, parts: list[Text], columns: list[int], may_be_short: bool = False
) -> None:
    """A mistyped label parts a word from its text, or cuts a text in two."""
    labels = [_cells(part[0][0], columns) for part in parts]
    is_short_odd = not may_be_short and 2 * sum(len(part) == 1 for part in parts) <= len(parts)
    for at, (part, label) in enumerate(zip(parts, labels, strict=True)):
        if len(part) > 1 or any(cell.lower() in MISSING for cell in label):
            continue
        interrupts = 0 < at < len(parts) - 1 and labels[at - 1] == labels[at + 1] != label
        if columns and (interrupts or is_short_odd):
            warn(
                "this word is scored on its own, since the words beside it do not have its "
                f"{_described(table, part[0][0], columns)}. If that is a slip, correct it.",
                table.name,
                part[0][0].line,
            )
            return


def _warn_of_change(table: Table, sentences: list[Text], columns: list[int]) -> None:
    """With no positions and no full stops, nothing else shows that two texts ran together."""
    for sentence, column in product(sentences, columns):
        for earlier, later in pairwise(rows[0] for rows in sentence):
            if earlier.cells[column] != later.cells[column]:
                warn(
                    f"{table.columns[column]} changes inside a sentence. If another text starts "
                    "here, name all the columns that tell texts apart with --group-by.",
                    table.name,
                    later.line,
                )
                return


def _described(table: Table, row: Row, columns: list[int]) -> str:
    return ", ".join(f"{table.columns[at]} {row.cells[at]}" for at in columns)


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
        return _described(table, row, [*keys, position])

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
        warn(
            f"positions are skipped in {len(after_gaps)} place(s), first before "
            f"{place(after_gaps[0])}. If words are missing there, those after them are scored in "
            "the wrong context.",
            table.name,
        )
