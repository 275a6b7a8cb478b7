"""Reads labelled trees, tables, JSON Lines and plain text as examples."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse, groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from slm._core.arrays import Ids
from slm.data.text.mismatch import warn_of_mismatch
from slm.data.text.tokeniser import Tokeniser
from slm.data.trees.brackets import Comments, read_brackets
from slm.data.trees.formats import detect_format
from slm.data.trees.tree import OUTER_LABELS, Tree
from slm.io import data_files, display_name, read_lines, tables
from slm.io.errors import InputError, sound_records
from slm.io.json_values import json_text
from slm.io.records import Record, field_value, has_field, header_with, holds_json, read_records
from slm.lm.structured import StructuredModel
from slm.tasks.classify.examples import UNLABELLED, Document, DocumentBuilder, Examples
from slm.tasks.classify.labels import is_number, labelled, plain_label
from slm.tasks.classify.model import Classifier, spelled_counts
from slm.tasks.classify.parsing import Text, parse_texts, split_text
from slm.tasks.classify.settings import COHERENCE, LABELS

FORMATS = ("brackets", "table", "text")  # a table may be JSON Lines

_TEXT = ("text", "sentences", "sentence", "document", "review")
_LABEL = ("label", "class", "sentiment")
_NAME_TEXT = "Name the text's column with --text-column"
_MISSING = ("", "NA", "NaN", "nan", "#N/A")  # as R, pandas and spreadsheets write no value

logger = logging.getLogger(__name__)


class RawExample(NamedTuple):
    """As it is in its file: a text, or else a tree."""

    path: str
    line: int | None
    text: Text = ""
    label: str = ""
    permutations: Any = None
    tree: Tree | None = None


@dataclass(frozen=True)
class ExampleReader:
    task: str = LABELS
    needs_labels: bool = True
    format: str | None = None  # None: by content
    text_column: str | None = None  # None: any of the usual names
    label_column: str | None = None
    skip_bad: bool = False
    parser: StructuredModel | None = None
    cache: Path | None = None
    threads: int = 1
    tick: Callable[[str], None] = lambda message: None

    def read(self, paths: Sequence[str]) -> Examples:
        return self.parse(self.read_raw(paths))

    def read_for(
        self, model: Classifier, paths: Sequence[str], limit: int | None = None
    ) -> Examples:
        """As the model reads them, with a warning if they are unlike what it learned from."""
        reader = replace(self, task=model.task)
        raw = reader.read_raw(paths, limit)
        if model.training.get("trees") == "given" and not (reader.parser or raw[0].tree):
            logger.warning(
                "The model learned from trees, and text gets balanced ones. Give a --parser."
            )
        examples = reader.parse(raw)
        counts = spelled_counts(examples, model.settings.keep_case)
        warn_of_mismatch(counts, model.vocabulary.__contains__, f"{names_of(paths)}: the model")
        return examples

    def read_raw(self, paths: Sequence[str], limit: int | None = None) -> list[RawExample]:
        """At least one, checked as far as can be before the long work of parsing."""
        name = names_of(paths)
        found = (each for path in data_files(paths) for each in self._read_file(path))
        raw = list(islice(sound_records(found, self.skip_bad, "example"), limit))
        texts = [each for each in raw if each.tree is None]
        if not raw:
            raise InputError("there are no examples", "Give trees, or rows of text", name)
        if 0 < len(texts) < len(raw):
            raise InputError("some files hold trees and others text", "Give one kind", name)
        if not texts and self.task == COHERENCE:
            raise InputError(
                "coherence needs documents, and these are trees", "Give their text", name
            )
        if empty := [each for each in texts if _is_empty(each.text)]:
            if self.needs_labels and len(empty) == len(raw):
                raise InputError("every text is empty", "Check --text-column", name)
            message = "%s: the text is empty, so it is read as one unknown word (%d in all)."
            logger.warning(message, _place(empty[0]), len(empty))
        _warn_of_label_case(raw)
        return raw

    def parse(self, raw: Sequence[RawExample]) -> Examples:
        if trees := [each.tree for each in raw if each.tree]:
            return tree_examples(trees)
        texts = [each.text for each in raw]
        examples = parse_texts(texts, self.parser, self.cache, self.threads, self.tick)
        if self.task == COHERENCE:
            orders = list(map(_permutations, raw, examples.sizes.tolist()))
            return replace(examples, permutations=orders)
        return labelled(examples, [each.label for each in raw]) if self.needs_labels else examples

    @property
    def _reads_labels(self) -> bool:
        return self.needs_labels and self.task == LABELS

    def _read_file(self, path: str) -> Iterable[RawExample | InputError]:
        lines, name = list(read_lines(path)), display_name(path)
        form = self.format or _detected(lines, name, self._reads_labels or bool(self.text_column))
        if form == "brackets":
            return self._read_trees(lines, name)
        if form == "table":
            return self._read_table(lines, name)
        if self._reads_labels:
            raise InputError("plain text has no labels", "Give a table, or labelled trees", name)
        by_line = [RawExample(name, number, line) for number, line in enumerate(lines, 1)]
        return by_line if self.task == LABELS else _documents(by_line)

    def _read_trees(self, lines: list[str], name: str) -> Iterator[RawExample | InputError]:
        for number, tree in enumerate(read_brackets(lines, name), 1):
            if isinstance(tree, InputError):
                yield tree
            elif not any(map(_is_word, tree.nodes())):
                yield InputError(
                    f"tree {number} has no words", "Remove it, or pass --skip-bad", name
                )
            elif not (label := _unwrapped(tree).label) and self.needs_labels:
                yield InputError(f"tree {number} has no label", "Add one, or pass --skip-bad", name)
            else:
                label = plain_label(label) if self.needs_labels else ""
                yield RawExample(name, None, label=label, tree=tree)

    def _read_table(self, lines: list[str], name: str) -> Iterator[RawExample | InputError]:
        text_names = [self.text_column] if self.text_column else _TEXT
        label_names = [self.label_column] if self.label_column else _LABEL
        is_json, aligned = holds_json(lines), not self.needs_labels and self.task == LABELS
        records = read_records(lines, name, text_names, _NAME_TEXT, aligned)

        def is_totals(record: Record) -> bool:
            """Such a row has had its warning, and is passed over if it cannot be an example."""
            return not is_json and tables.may_be_totals(record.values())

        for number, (line, record) in enumerate(records):
            if not number:
                _tell_of_other_name(record, text_names, name)
                _tell_of_other_name(record, label_names if self._reads_labels else [], name)
            try:
                label = _label(record, label_names) if self._reads_labels else ""
                orders = field_value(record, ["permutations"]) if self.task == COHERENCE else None
                text = _text(record, text_names)
                if not (_is_empty(text) and is_totals(record)):
                    yield RawExample(name, line, text, label, orders)
            except InputError as error:
                if not is_totals(record):
                    yield InputError(error.cause, error.remedy, name, line)


def names_of(paths: Sequence[str]) -> str:
    return ", ".join(map(display_name, paths))


def _place(example: RawExample) -> str:
    return f"{example.path}:{example.line}" if example.line else example.path


def _is_empty(text: Text) -> bool:
    return not (text if isinstance(text, str) else "".join(text)).strip()


def _warn_of_label_case(raw: list[RawExample]) -> None:
    first: dict[str, str] = {}
    for each in raw:
        if (other := first.setdefault(each.label.casefold(), each.label)) != each.label:
            message = "%s: %r and %r are two labels. If they mean one, spell them alike."
            logger.warning(message, _place(each), other, each.label)
            return


def _detected(lines: list[str], name: str, needs_columns: bool) -> str:
    filled = (line.strip() for line in lines if line.strip())
    first = next(filterfalse(Comments().include, filled), "")
    if first.startswith("(") and detect_format(iter(lines))[0] == "brackets":
        return "brackets"
    if needs_columns or tables.is_named_as_table(name) or holds_json(lines):
        return "table"
    header = header_with(lines, _TEXT)
    return "table" if header and tables.heads_a_table(header, lines) else "text"


def _documents(lines: list[RawExample]) -> list[RawExample]:
    """One a line, or else a sentence a line with blank lines between documents."""
    tokeniser, filled = Tokeniser.english(), [line for line in lines if not _is_empty(line.text)]
    if 2 * sum(len(split_text(line.text, tokeniser)) > 1 for line in filled) >= len(filled):
        return filled
    runs = (list(run) for gap, run in groupby(lines, lambda line: _is_empty(line.text)) if not gap)
    return [run[0]._replace(text=[str(line.text) for line in run]) for run in runs]


def _tell_of_other_name(record: Record, names: Sequence[str], path: str) -> None:
    used = next((name for name in names if has_field(record, [name])), None)
    if used and used != names[0]:
        logger.info("%s has no %r, so its %r is used.", path, names[0], used)


def _field(record: Record, names: Sequence[str], remedy: str) -> Any:
    if not has_field(record, names):
        raise InputError(f"the row has no {names[0]!r}, only {', '.join(record)[:200]}", remedy)
    return field_value(record, names)


def _text(record: Record, names: Sequence[str]) -> Text:
    value = _field(record, names, _NAME_TEXT)
    if isinstance(value, list) and all(isinstance(sentence, str) for sentence in value):
        return list(map(json_text, value))
    if isinstance(value, list | dict):
        raise InputError(
            f"the text is {json.dumps(value)[:40]}", "Give a string, or a list of sentences"
        )
    return "" if value is None else json_text(str(value))


def _label(record: Record, names: Sequence[str]) -> str:
    value = _field(record, names, "Name the label's column with --label-column")
    if isinstance(value, list | dict):
        raise InputError(f"the label is {json.dumps(value)[:40]}", "Give one name or number")
    label = "" if value is None or value != value else json_text(str(value)).strip()
    if label in _MISSING:
        raise InputError(
            f"the label is {label or 'empty'}", "Give it a class's name, or pass --skip-bad"
        )
    return plain_label(label)


def _permutations(example: RawExample, size: int) -> Ids | None:
    given, true = example.permutations, list(range(size))
    if not given:
        return None
    for order in given if isinstance(given, list) else [given]:
        is_numbers = isinstance(order, list) and all(type(each) is int for each in order)
        if not is_numbers or sorted(order) != true:
            raise InputError(
                f"{str(order)[:60]} is not an order of the document's {size} sentences",
                f"Give the sentences as a list, and lists of the numbers 0 to {size - 1}",
                example.path,
                example.line,
            )
    return np.array(given, np.int32)


def tree_examples(trees: Iterable[Tree]) -> Examples:
    """The classes are the roots' labels, and the phrases' too if all are numbers."""
    names = {"": 0}
    documents = [_binarised(_unwrapped(tree), names) for tree in trees]
    examples = Examples.of(documents, list(names))
    spelled = examples.category_names
    roots = [spelled[root] for root in examples.categories[examples.roots]]
    inner = {spelled[at] for at in np.unique(np.delete(examples.categories, examples.roots)) if at}
    # One label on every phrase is a filler, even if it is spelled like a class.
    has_phrases = len(inner) > 1 and not inner.isdisjoint(roots)
    is_scale = has_phrases and all(map(is_number, [*inner, *roots]))
    # Among many syntactic labels, one such as POS matches a class by chance.
    has_phrases &= is_scale or len(inner.difference(roots)) <= len(inner.intersection(roots))
    examples = labelled(examples, roots, inner if is_scale else ())
    numbers = {name: number for number, name in enumerate(examples.classes)}
    labels = np.array([numbers.get(name, UNLABELLED) for name in names], np.int32)
    # A composition may read categories, so they must not give the answer away.
    categories = np.where(labels[examples.categories] == UNLABELLED, examples.categories, 0)
    phrase_labels = labels[examples.categories] if has_phrases else None
    return replace(examples, categories=categories, phrase_labels=phrase_labels)


def _binarised(tree: Tree, names: dict[str, int]) -> Document:
    """A wide phrase branches to the right, and of a unary chain the top label counts."""
    builder = DocumentBuilder()
    has_words: list[bool] = []
    for node in tree.bottom_up():
        if _is_word(node):
            builder.shift(node.word)
        first = len(has_words) - len(node.children)
        parts = sum(has_words[first:]) + _is_word(node)
        has_words[first:] = [parts > 0]
        for _ in range(parts - 1):
            builder.join()
        if parts:
            builder.rename(names.setdefault(plain_label(node.label), len(names)))
    builder.end_sentence()
    return builder.document()


def _unwrapped(tree: Tree) -> Tree:
    while tree.label in OUTER_LABELS and len(tree.children) == 1:
        tree = tree.children[0]
    return tree


def _is_word(node: Tree) -> bool:
    return bool(node.word) and node.label != "-NONE-"
