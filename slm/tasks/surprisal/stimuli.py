"""Reads stimuli from text, trees or tables: sentences as typed, with their tables' other cells."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple

from slm.data.corpus import Corpus
from slm.data.running_text import TEXT_FIELD, is_json_lines, json_entries, sentence_lines, unmarked
from slm.data.text.mismatch import checked_prose
from slm.data.trees.conllu import NewDocument
from slm.data.trees.formats import TREE_READERS, Parsed, detect_format, forms_of, without_model
from slm.io import data_files, display_name, is_stream, read_lines, tables
from slm.io.errors import InputError, sound_records, warn
from slm.io.json_values import json_text
from slm.io.numbers import read_number
from slm.io.progress import inform
from slm.io.tables import Header, Table
from slm.io.text import peek
from slm.tasks.surprisal.word_table import MISSING, sentences_of, warn_of_return, with_plain_labels

Cells = Mapping[str, str]  # by column
Split = Callable[[str], list[str]]  # cuts text at its spaces

SENTENCE_COLUMNS = ("sentence", "text", "stimulus", "sentences", "stimuli")
WORD_COLUMNS = ("word", "token", "words")
REGION = "region"
FILE = "file"
LINE = "line"
CONTEXT = "context"

MOST_LINES = 2_000_000
MOST_CHARACTERS = 300_000_000

_MISSING_IN_R = "NA"
_BRACKETED = re.compile(r"\([^()]+\)|\[[^][]+\]")
_NAME_THE_COLUMN = "If it is a table, give it a header row and name the text's column with --column"


@dataclass(frozen=True)
class Layout:
    """Where a table's text is. Whatever is not given is found by the columns' names."""

    column: str | None = None
    regions: tuple[str, ...] = ()
    word_per_row: bool = False
    group_by: tuple[str, ...] = ()
    order_by: str | None = None
    group: str | None = None  # the column that tells documents apart
    context: str | None = None  # the column of text that comes before each row's
    documents: bool = field(default=False, compare=False)  # which asks for no table

    @property
    def names(self) -> Sequence[str]:
        """A header has at least one of these."""
        if self.regions or self.column:
            return [self.column] if self.column else self.regions
        return WORD_COLUMNS if self.word_per_row else (*SENTENCE_COLUMNS, *WORD_COLUMNS)


class Token(NamedTuple):
    typed: str
    chunks: list[str]  # one, unless a table's cell held more words, or none
    rows: Sequence[Cells]  # a word may stand in several, as when each reader has one


class Stimulus(NamedTuple):
    place: str  # file and line, for messages
    tokens: list[Token]
    document: Hashable  # a new one starts wherever this changes
    trees: Sequence[Parsed] = ()  # if it came as trees, and so is tokenised already
    is_context: bool = False  # which is read, and gets no rows

    @property
    def chunks(self) -> list[str]:
        return [chunk for token in self.tokens for chunk in token.chunks]


def read_stimuli(
    corpus: Corpus, layout: Layout, split: Split = str.split
) -> tuple[list[str], Iterator[Stimulus]]:
    """The columns that the tokens' rows have, and the sentences.

    Tables are read and checked at once. Text and trees are streamed.
    """
    paths = data_files(corpus.paths)
    files = [_read_file(path, corpus, layout, split) for path in paths]
    columns = list(dict.fromkeys(column for names, _ in files for column in names))
    is_named = len(files) > 1 and FILE not in columns

    def stimuli() -> Iterator[Stimulus]:
        for number, (path, (_, sentences)) in enumerate(zip(paths, files, strict=True)):
            for sentence in _with_file(sentences, display_name(path)) if is_named else sentences:
                yield sentence._replace(document=(number, sentence.document))

    return [FILE] * is_named + columns, stimuli()


def _with_file(sentences: Iterator[Stimulus], name: str) -> Iterator[Stimulus]:
    for sentence in sentences:
        tokens = [
            token._replace(rows=[{FILE: name, **cells} for cells in token.rows])
            for token in sentence.tokens
        ]
        yield sentence._replace(tokens=tokens)


def held(lines: Iterable[str], name: str) -> list[str]:
    """All of a table's lines. Too many are refused before they are split, which costs far more."""
    kept, size = [], 0
    for line in lines:
        kept.append(line)
        size += len(line)
        if len(kept) > MOST_LINES or size > MOST_CHARACTERS:
            raise InputError(
                f"the table runs past {MOST_LINES:,} lines or {MOST_CHARACTERS:,} characters",
                "Split it into several, and score each alone",
                name,
                len(kept),
            )
    return kept


def tokens_of(chunks: list[str], cells: Cells) -> list[Token]:
    rows = [cells]
    return [Token(chunk, [chunk], rows) for chunk in chunks]


def _read_file(
    path: str, corpus: Corpus, layout: Layout, split: Split
) -> tuple[list[str], Iterator[Stimulus]]:
    name, opened = display_name(path), read_lines(path)
    top, lines = peek(
        without_model(opened, name) if not corpus.format else opened, tables.TOP_LINES
    )
    is_json = is_json_lines([line for line in top if line.strip()])
    is_json = corpus.format == "jsonl" if corpus.format else is_json
    is_json &= layout == Layout(layout.column)
    if not (corpus.format or is_json) and (header := _header(top, name, layout)):
        table = tables.read_table(held(lines, name), header, name)
        sentences = list(_from_table(table, layout, split))
        rows = (token.rows[0] for each in sentences if not each.is_context for token in each.tokens)
        return list(next(rows, ())), iter(sentences)
    if not is_stream(path):
        opened.close()  # a folder may hold more files than can be open together
        lines = read_lines(path)
    if is_json:
        return [LINE], _from_json(lines, name, layout.column or TEXT_FIELD, corpus.skip_bad, split)
    return [], sound_records(_from_lines(lines, name, corpus, split), corpus.skip_bad, "tree")


def _header(top: list[str], name: str, layout: Layout) -> Header | None:
    header = tables.find_header(top, layout.names)
    if layout == Layout() and not tables.is_named_as_table(name):
        return header if header and tables.heads_a_table(header, top) else None
    if header is None:
        raise tables.missing_columns(
            top,
            name,
            f"a column called {' or '.join(map(repr, layout.names[:3]))}",
            "Name the text's column with --column or --regions, or pass --format text",
        )
    return header


def _from_table(table: Table, layout: Layout, split: Split) -> Iterator[Stimulus]:
    groups = [table.require(layout.group, "--group")] if layout.group else []
    context = _context_column(table, layout)
    if layout.regions:
        columns = [table.require(region, "--regions") for region in layout.regions]
        table = without_units(table, columns)
        _empty_missing_cells(table, columns)
        return _from_sentence_rows(table, columns, groups, context, True, split)
    column = table.require(layout.column, "--column") if layout.column else table.find(layout.names)
    assert column is not None
    words = column if layout.word_per_row or layout.column else table.find(WORD_COLUMNS)
    # Beside a column of words, `sentence` often holds only a number.
    has_sentences = any(len(row.cells[column].split()) > 1 for row in table.rows)
    is_guessed = not layout.column and (words == column or not has_sentences)
    if words is not None and (layout.word_per_row or is_guessed):
        if layout.context:
            remedy = "Give the context rows of its own, and leave out --context"
            raise InputError("this table has a word in each row", remedy, table.name)
        return _from_word_rows(without_units(table, [words]), words, groups, layout, split)
    table = without_units(table, [column])
    if not has_sentences and len(table.rows) > 1:
        warn(
            f"each {table.columns[column]} is one word, and is scored as a sentence of its own. "
            "If they make a text, pass --word-per-row.",
            table.name,
        )
    return _from_sentence_rows(table, [column], groups, context, False, split)


def _context_column(table: Table, layout: Layout) -> int | None:
    if layout.context:
        return table.require(layout.context, "--context")
    column = table.find([CONTEXT]) if layout.documents else None
    # It may hold only a condition's name, or be one of the regions.
    if column is None or column in (table.find([name]) for name in layout.names):
        return None
    if not any(len(row.cells[column].split()) > 2 for row in table.rows):
        name = table.columns[column]
        warn(f"{name} is taken for a label. If it is text, give --context {name}.", table.name)
        return None
    inform(f"each row's {table.columns[column]} is read before its sentence.", table.name)
    return column


def without_units(table: Table, text_columns: list[int]) -> Table:
    """Units, such as `ms`, stand under the header: no number, above columns of numbers."""
    if len(table.rows) < 2 or any(read_number(cell) is not None for cell in table.rows[0].cells):
        return table
    (line, cells), *rows = table.rows
    others = (at for at in range(len(cells)) if at not in text_columns)
    numeric = [at for at in others if _are_numbers(row.cells[at] for row in rows)]
    units = [cells[at] for at in numeric if cells[at] == "-" or cells[at].lower() not in MISSING]
    texts = [cells[at] for at in text_columns if cells[at] not in ("", "-")]
    # A bracketed word, such as `(laughs)`, may be a stimulus.
    has_others = sum(map(bool, cells)) > len(texts)
    is_bracketed = has_others and all(map(_BRACKETED.fullmatch, filter(None, cells)))
    if is_bracketed or (units and all(map(_BRACKETED.fullmatch, texts))):
        warn("this row is read as units, and is skipped.", table.name, line)
        return replace(table, rows=rows)
    if units:
        warn(
            f"this row has {units[0]!r} above a column of numbers, and is read as a stimulus. If "
            "it holds units, delete it.",
            table.name,
            line,
        )
    return table


def _are_numbers(cells: Iterator[str]) -> bool:
    values = {cell for cell in cells if cell.lower() not in MISSING}
    return bool(values) and all(read_number(value) is not None for value in values)


def _empty_missing_cells(table: Table, columns: list[int]) -> None:
    missing = [(row, at) for row in table.rows for at in columns if row.cells[at] == _MISSING_IN_R]
    for row, at in missing:
        row.cells[at] = ""
    if missing:
        warn(f"{len(missing)} region(s) hold NA, and are read as empty.", table.name)


def _from_sentence_rows(
    table: Table,
    columns: list[int],
    groups: list[int],
    context: int | None,
    are_regions: bool,
    split: Split,
) -> Iterator[Stimulus]:
    others = {
        at: f"input_{name}" if are_regions and name == REGION else name
        for at, name in enumerate(table.columns)
        if at not in columns
    }
    plain = with_plain_labels(table, groups)
    labels = [[row.cells[at] for at in groups] for row in plain.rows]
    runs = groupby(zip(labels, plain.rows, strict=True), lambda pair: pair[0])
    warn_of_return(table, [[[row] for _, row in run] for _, run in runs], groups, columns[0])
    for (line, cells), label in zip(table.rows, labels, strict=True):
        kept = {name: cells[at] for at, name in others.items()}
        tokens = []
        for column in columns:
            region = {REGION: table.columns[column]} if are_regions else {}
            tokens += tokens_of(split(cells[column]), region | kept)
        if not tokens:
            warn("the row has no text, so it gets no output.", table.name, line)
        place, document = (
            f"{table.name}:{line}",
            tuple(label) if context is None or groups else line,
        )
        for sentence in () if context is None else sentence_lines(cells[context]):
            if sentence != _MISSING_IN_R:
                yield Stimulus(place, tokens_of(split(sentence), {}), document, is_context=True)
        yield Stimulus(place, tokens, document)


def _from_word_rows(
    table: Table, words: int, groups: list[int], layout: Layout, split: Split
) -> Iterator[Stimulus]:
    others = [(at, name) for at, name in enumerate(table.columns) if at != words]
    documents = groups if layout.documents else None
    for label, sentence in sentences_of(table, words, layout.group_by, layout.order_by, documents):
        tokens = []
        for rows in sentence:
            typed = rows[0].cells[words]
            cells = [{name: row.cells[at] for at, name in others} for row in rows]
            tokens.append(Token(typed, split(typed), cells))
        yield Stimulus(f"{table.name}:{sentence[0][0].line}", tokens, label)


def _from_json(
    lines: Iterator[str], name: str, key: str, skip_bad: bool, split: Split
) -> Iterator[Stimulus]:
    for entry in sound_records(json_entries(lines, name, key), skip_bad, "record"):
        for sentence in sentence_lines(json_text(entry.text)):
            tokens = tokens_of(split(sentence), {LINE: str(entry.number)})
            yield Stimulus(f"{name}:{entry.number}", tokens, entry.number)


def _from_lines(
    lines: Iterator[str], name: str, corpus: Corpus, split: Split
) -> Iterator[Stimulus | InputError]:
    file_format, lines = (corpus.format, lines) if corpus.format else detect_format(lines, name)
    document = number = 0
    if file_format not in TREE_READERS:
        lines = lines if corpus.format else checked_prose(lines, name, _NAME_THE_COLUMN)
        for number, line in enumerate(map(unmarked, lines), 1):
            document += not line.strip()
            sentences = sentence_lines(line) if file_format == "paragraphs" else []
            for sentence in sentences or [line]:
                yield Stimulus(f"{name}:{number}", tokens_of(split(sentence), {}), document)
        return
    for tree in TREE_READERS[file_format](lines, name):
        if isinstance(tree, str | NewDocument):
            document += 1
            continue
        number += 1
        if isinstance(tree, InputError):
            yield tree  # if it is skipped, it keeps its number
        forms, trees = ([], []) if isinstance(tree, InputError) else (forms_of(tree), [tree])
        yield Stimulus(f"{name}, tree {number}", tokens_of(forms, {}), document, trees)
