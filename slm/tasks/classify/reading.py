"""The one place where FILE arguments become examples."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import filterfalse, islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from slm._core.arrays import Ids
from slm.data.trees.brackets import Comments, read_brackets
from slm.data.trees.detection import detect_format
from slm.data.trees.tree import Tree
from slm.io import data_files, display_name, read_lines
from slm.io.errors import InputError
from slm.lm.structured import StructuredModel
from slm.tasks.classify.examples import Examples
from slm.tasks.classify.labels import labelled
from slm.tasks.classify.parsing import parse_texts
from slm.tasks.classify.rows import Columns, Row, has_fields, is_empty, read_rows
from slm.tasks.classify.settings import COHERENCE, LABELS
from slm.tasks.classify.trees import is_word, tree_examples, unwrapped

FORMATS = ("brackets", "table", "text")  # a table may be JSON Lines

Entry = TypeVar("Entry")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reading:
    task: str = LABELS
    parser: StructuredModel | None = None
    cache: Path | None = None
    threads: int = 1
    format: str | None = None  # None: by content
    columns: Columns = field(default_factory=Columns)
    needs_labels: bool = True
    expects_parser: bool = False  # the model learned from real trees
    skip_bad: bool = False
    limit: int | None = None  # the most examples to read
    tick: Callable[[str], None] = lambda message: None


def read_examples(paths: Sequence[str], reading: Reading) -> Examples:
    """From labelled trees, or from texts, which are parsed."""
    return examples_of(read_entries(paths, reading), reading)


def read_entries(paths: Sequence[str], reading: Reading) -> list[Tree] | list[Row]:
    """All that can be checked before the long work of parsing. There is at least one."""
    name = ", ".join(map(display_name, paths))
    entries = (entry for path in data_files(paths) for entry in _entries(path, reading))
    found = list(islice(_without_errors(entries, reading.skip_bad), reading.limit))
    trees = [entry for entry in found if isinstance(entry, Tree)]
    rows = [entry for entry in found if isinstance(entry, Row)]
    if not found:
        raise InputError("there are no examples", "Give trees, or rows of text", name)
    if trees and rows:
        raise InputError("some files hold trees and others text", "Give one kind", name)
    if trees and reading.task == COHERENCE:
        raise InputError("coherence needs documents, and these are trees", "Give their text", name)
    if empty := [row for row in rows if is_empty(row.text)]:
        if reading.needs_labels and len(empty) == len(rows):
            raise InputError("every text is empty", "Check --text-column", name)
        logger.warning(
            "%s:%d: the text is empty, so it is read as one unknown word (%d in all).",
            empty[0].path,
            empty[0].line,
            len(empty),
        )
    _warn_of_label_case(rows)
    return trees or rows


def _warn_of_label_case(rows: list[Row]) -> None:
    first: dict[str, str] = {}
    for row in rows:
        if (other := first.setdefault(row.label.casefold(), row.label)) != row.label:
            logger.warning(
                "%s:%d: %r and %r are two labels. If they mean one, spell them alike.",
                row.path,
                row.line,
                other,
                row.label,
            )
            return


def examples_of(entries: list[Tree] | list[Row], reading: Reading) -> Examples:
    rows = [entry for entry in entries if isinstance(entry, Row)]
    if not rows:
        return tree_examples(entry for entry in entries if isinstance(entry, Tree))
    if reading.expects_parser and reading.parser is None:
        logger.warning(
            "The model learned from trees, and text gets balanced ones. Give a --parser."
        )
    texts = [row.text for row in rows]
    examples = parse_texts(texts, reading.parser, reading.cache, reading.threads, reading.tick)
    if reading.task == COHERENCE:
        orders = list(map(_permutations, rows, examples.sizes.tolist()))
        return replace(examples, permutations=orders)
    return labelled(examples, [row.label for row in rows]) if reading.needs_labels else examples


def _entries(path: str, reading: Reading) -> Iterator[Tree | Row | InputError]:
    lines, name = list(read_lines(path)), display_name(path)
    needs_labels = reading.needs_labels and reading.task == LABELS
    form = reading.format or _detected(lines, name, needs_labels or bool(reading.columns.text))
    if form == "text" and needs_labels:
        raise InputError("plain text has no labels", "Give a table, or labelled trees", name)
    if form != "brackets":
        yield from read_rows(
            lines, name, reading.columns, reading.task, needs_labels, form == "table"
        )
        return
    for number, tree in enumerate(read_brackets(lines, name), 1):
        if isinstance(tree, InputError):
            yield tree
        elif not any(map(is_word, tree.nodes())):
            yield InputError(f"tree {number} has no words", "Remove it, or pass --skip-bad", name)
        elif reading.needs_labels and not unwrapped(tree).label:
            yield InputError(f"tree {number} has no label", "Add one, or pass --skip-bad", name)
        else:
            yield tree


def _detected(lines: list[str], name: str, needs_columns: bool) -> str:
    filled = (line.strip() for line in lines if line.strip())
    first = next(filterfalse(Comments().include, filled), "")
    if first.startswith("(") and detect_format(iter(lines))[0] == "brackets":
        return "brackets"
    return "table" if needs_columns or has_fields(lines, name) else "text"


def _without_errors(entries: Iterator[Entry | InputError], skip_bad: bool) -> Iterator[Entry]:
    errors, has_entries = [], False
    for entry in entries:
        if not isinstance(entry, InputError):
            has_entries = True
            yield entry
        elif skip_bad:
            errors.append(entry)
        else:
            raise entry
    if errors and not has_entries:
        raise errors[0]
    if errors:
        path, line, cause = errors[0].path, errors[0].line, errors[0].cause
        place = f"{path}:{line}" if line else path
        logger.warning("Skipped %d bad examples. The first: %s: %s.", len(errors), place, cause)


def _permutations(row: Row, size: int) -> Ids | None:
    given, true = row.permutations, list(range(size))
    if not given:
        return None
    for order in given if isinstance(given, list) else [given]:
        is_numbers = isinstance(order, list) and all(type(each) is int for each in order)
        if not is_numbers or sorted(order) != true:
            raise InputError(
                f"{str(order)[:60]} is not an order of the document's {size} sentences",
                f"Give the sentences as a list, and lists of the numbers 0 to {size - 1}",
                row.path,
                row.line,
            )
    return np.array(given, np.int32)
