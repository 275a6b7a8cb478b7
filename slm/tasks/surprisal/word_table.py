"""Rebuilds texts, and their sentences, from a table that has a word in each row."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, pairwise, product

from slm.data.text.segmentation import sentence_spans
from slm.io.cells import Row
from slm.io.errors import InputError, warn
from slm.io.numbers import read_number
from slm.io.progress import inform
from slm.io.tables import Table, may_be_totals


def _numbered(*stems: str) -> list[str]:
    return [stem + end for stem in stems for end in ("", "id", "number", "num", "no", "nr")]


_TEXTS = ("item", "story", "text", "passage", "article", "document", "doc")
_TEXT_COLUMNS = _numbered(*_TEXTS)
_SENTENCE_COLUMNS = [
    *_numbered("sentence", "sent"),
    *(stem + end for stem in ("sentence", "sent") for end in ("index", "idx")),
    *(f"{stem}in{text}" for stem in ("sentence", "sent") for text in _TEXTS),
    "snum",
]
_NAMES_SENTENCES = re.compile(r"sentence|(?<![a-z])sent(?![a-z])", re.IGNORECASE)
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
_WHOLE_NUMBER = re.compile(r"0*([1-9]\d*|0)(?:[.,]00?)?")

Text = list[list[Row]]  # the rows of each word
Label = tuple[str, ...]  # a row's cells in some columns


def sentences_of(
    table: Table,
    words: int,
    group_by: Sequence[str],
    order_by: str | None,
    documents: list[int] | None = None,
) -> Iterator[tuple[Label, Text]]:
    """Each after its document's label. `words` is their column.

    Without `group_by` and `order_by`, the columns' names decide. With `documents`, which are more
    columns that tell documents apart, each document's sentences come together and in order.
    """
    if not any(row.cells[words] for row in table.rows):
        raise InputError(
            f"the column {table.columns[words]!r} has no words", "Check --column", table.name
        )
    position = table.require(order_by, "--order-by") if order_by else table.find(_POSITION_COLUMNS)
    if position is not None:
        table = _without_notes(table, words, position)
    keys = [table.require(name, "--group-by") for name in group_by]
    keys = keys or _present(table, [*_TEXT_COLUMNS, *_SENTENCE_COLUMNS], words)
    keys += [column for column in documents or () if column not in keys]
    variants = _present(table, [*_VERSION_COLUMNS, *_READER_COLUMNS], words)
    by_sentence = _present(table, _SENTENCE_COLUMNS, words)
    numbers = [at for at in by_sentence if at != position and not _holds_text(table, at, words)]
    labels = list(dict.fromkeys([*keys, *numbers]))
    as_typed = {row.line: row for row in table.rows}
    table = with_plain_labels(table, [*labels, *variants])
    for column in labels:
        _fill_gaps(table, column, labels, position)
    if position is None:
        groups = groupby(table.rows, lambda row: _cells(row, keys))
        texts = [[[row] for row in rows] for _, rows in groups]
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
    text_keys = [key for key in keys if key not in by_sentence or key in (documents or ())]
    if documents is not None and position is not None:
        texts = _by_document(texts, text_keys, numbers)
    runs = [list(run) for text in texts for _, run in groupby(text, partial(_label, numbers))]
    warn_of_return(table, runs, list(dict.fromkeys([*labels, *variants])), words)
    _warn_of_lone_word(table, runs, text_keys)
    sentences = [sentence for run in runs for sentence in _sentences(run, numbers, words)]
    if not numbers:
        _warn_of_other_marks(table, texts, sentences, [*keys, words], position is None)
    if position is None and not group_by:
        _warn_of_change(table, sentences, variants)
    for sentence in sentences:
        yield _label(text_keys, sentence[0]), [[as_typed[x.line] for x in y] for y in sentence]


def _cells(row: Row, columns: list[int]) -> Label:
    return tuple(row.cells[at] for at in columns)


def _label(columns: list[int], word: list[Row]) -> Label:
    return _cells(word[0], columns)


def _holds_text(table: Table, column: int, words: int) -> bool:
    """Whether it has each word's whole stimulus, which may be several sentences."""
    cells = (_cells(row, [words, column]) for row in table.rows)
    return 2 * sum(" " in text and word in text for word, text in cells) > len(table.rows)


def _sentences(run: Text, numbers: list[int], words: int) -> list[Text]:
    """The table's own sentence numbers hold. Where it has none, punctuation decides."""
    if any(cell.lower() not in MISSING for cell in _label(numbers, run[0])):
        return [run]
    return [run[span] for span in sentence_spans([rows[0].cells[words] for rows in run])]


def _by_document(texts: list[Text], keys: list[int], numbers: list[int]) -> list[Text]:
    documents: dict[Label, list[Text]] = {}
    for text in texts:
        documents.setdefault(_label(keys, text[0]), []).append(text)

    def place(text: Text) -> list[float]:
        return [_number(cell) or 0 for cell in _label(numbers, text[0])]

    return [text for own in documents.values() for text in sorted(own, key=place)]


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


def with_plain_labels(table: Table, columns: list[int]) -> Table:
    """A copy, in which `01` and `1.0` are `1`. Merged cells are filled in the table itself too."""
    rows = [Row(line, list(cells)) for line, cells in table.rows]
    for at in columns:
        # A spreadsheet saves a merged cell's value in its first row alone.
        values = [row.cells[at] for row in table.rows]
        is_repeated = any(above and above == below for above, below in pairwise(values))
        if any(values[:1]) and not all(values) and not is_repeated:
            inform(f"an empty {table.columns[at]} is read as the one above.", table.name)
            for above, row in pairwise(table.rows):
                row.cells[at] = row.cells[at] or above.cells[at]
        for row, (_, typed) in zip(rows, table.rows, strict=True):
            whole = _WHOLE_NUMBER.fullmatch(typed[at])
            row.cells[at] = whole[1] if whole else typed[at]
    return replace(table, rows=rows)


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


def warn_of_return(table: Table, runs: list[Text], columns: list[int], words: int) -> None:
    """A mistyped label cuts a text in two. One that has the same words again was only reread."""
    seen: dict[Label, list[str]] = {}
    for run in runs:
        label, own = _label(columns, run[0]), [rows[0].cells[words] for rows in run]
        if seen.setdefault(label, own) != own:
            warn(
                f"{_described(table, run[0][0], columns)} comes back after other rows, and is "
                "scored apart from its earlier ones. If a label above is a slip, correct it.",
                table.name,
                run[0][0].line,
            )
            return


def _warn_of_lone_word(table: Table, runs: list[Text], columns: list[int]) -> None:
    """Unless most texts are single words."""
    sizes = Counter(_label(columns, rows) for run in runs for rows in run)
    lone = [run[0][0] for run in runs if sizes[_label(columns, run[0])] == 1]
    if lone and 2 * len(lone) <= len(sizes):
        warn(
            "this word is scored on its own, since the words beside it do not have its "
            f"{_described(table, lone[0], columns)}. If that is a slip, correct it.",
            table.name,
            lone[0].line,
        )


def _warn_of_other_marks(
    table: Table, texts: list[Text], sentences: list[Text], used: list[int], by_row: bool
) -> None:
    """A table may show its sentences in some way that is not followed, and that disagrees."""
    pairs = [(one[0], other[0]) for text in texts for one, other in pairwise(text)]
    starts = {sentence[0][0].line for sentence in sentences} & {row.line for _, row in pairs}
    marks = {
        f"the column {name!r}": _marked_starts(pairs, at)
        for at, name in enumerate(table.columns)
        if _NAMES_SENTENCES.search(name) and at not in used
    }
    gaps = {row.line for above, row in pairs if row.line > above.line + 1}
    if by_row and 0 < len(gaps) < len(pairs):
        # A few gaps may stand between paragraphs.
        marks["the gaps between rows"] = gaps if 2 * len(gaps) >= len(starts) else gaps | starts
    for mark, lines in marks.items():
        if lines != starts:
            warn(
                f"sentences end at punctuation, which disagrees here with {mark}. To choose them "
                "yourself, number them in a column called sentence_id.",
                table.name,
                min(lines ^ starts),
            )


def _marked_starts(pairs: list[tuple[Row, Row]], column: int) -> set[int]:
    """The lines where the column changes; or, if it counts words, where it starts again."""
    changes, rises = set(), set()
    for above, row in pairs:
        if above.cells[column] != row.cells[column]:
            changes.add(row.line)
            if (_number(above.cells[column]) or 0) + 1 == _number(row.cells[column]):
                rises.add(row.line)
    return changes - rises if 2 * len(rises) > len(pairs) else changes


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
    texts: dict[Label, dict[float, list[Row]]] = {}
    for row in table.rows:
        text = texts.setdefault(_cells(row, keys), {})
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
