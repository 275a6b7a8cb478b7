"""Reads labelled trees, tables, JSON Lines and plain text as examples."""

import ast
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, filterfalse, groupby, islice, tee
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from slm._core.arrays import Ids
from slm.data.text.characters import VERSION, visible
from slm.data.text.mismatch import checked_prose, warn_of_mismatch
from slm.data.text.segmentation import is_mostly_unspaced, split_sentences
from slm.data.trees.brackets import Comments, read_brackets
from slm.data.trees.formats import detect_format
from slm.data.trees.tree import Tree
from slm.io import data_files, display_name, read_lines, tables
from slm.io.errors import InputError, place, relocated, sound_records, warn
from slm.io.json_values import json_text
from slm.io.numbers import CommaWatch, read_number
from slm.io.paths import names_of
from slm.io.progress import inform
from slm.io.records import Record, field_value, has_field, holds_json, read_records, required_field
from slm.io.text import peek
from slm.lm.structured import StructuredModel
from slm.tasks.classify.examples import Examples
from slm.tasks.classify.labels import is_missing, labelled, plain_label, warn_of_doubtful
from slm.tasks.classify.model import Classifier, spelled_counts
from slm.tasks.classify.parsing import Text, is_word, parse_texts, tree_examples, unwrapped
from slm.tasks.classify.settings import COHERENCE, LABELS

FORMATS = ("brackets", "table", "text")  # a table may be JSON Lines
# Of one example, which is held whole while it is encoded.
MAX_TEXT_LENGTH = 1_000_000
MAX_SENTENCES = 10_000  # to put in order

_SAMPLE_DOCUMENTS = 200
_TEXT = ("text", "sentences", "sentence", "document", "review")
_LABEL = ("label", "class", "sentiment")
_NAME_TEXT = "Name the text's column with --text-column"


class RawExample(NamedTuple):
    """As it is in its file: a text, or else a tree."""

    path: str
    line: int | None
    text: Text = ""
    label: str = ""
    permutations: Any = None
    tree: Tree | None = None

    @property
    def place(self) -> str:
        return place(self.path, self.line)

    def checked(self) -> "RawExample":
        """The same, if its text is within the limits."""
        parts = [self.text] if isinstance(self.text, str) else self.text
        try:
            visible(" ".join(limited_text(parts, self.path, self.line)))  # which limits accents
        except InputError as error:
            raise relocated(error, self.path, self.line) from None
        return self


@dataclass(frozen=True)
class ExampleReader:
    task: str = LABELS
    needs_labels: bool = True
    format: str | None = None  # None: by content
    text_column: str | None = None  # None: any of the usual names
    label_column: str | None = None
    skip_bad: bool = False
    version: int = VERSION  # of the rules for text
    parser: StructuredModel | None = None
    cache: Path | None = None
    threads: int = 1

    def read(self, paths: Sequence[str]) -> Examples:
        return self.parse(self.read_raw(paths))

    def read_for(
        self, model: Classifier, paths: Sequence[str], limit: int | None = None
    ) -> Examples:
        """As the model reads them, with a warning if they are unlike what it learned from."""
        reader = replace(self, task=model.task, version=model.normaliser.version)
        raw = reader.read_raw(paths, limit)
        if model.training.get("trees") == "given" and not (reader.parser or raw[0].tree):
            warn("The model learned from trees, and text gets balanced ones. Give a --parser.")
        examples = reader.parse(raw)
        counts = spelled_counts(examples, model.normaliser)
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
            warn(
                f"the text is empty, so it is read as one unknown word ({len(empty)} in all).",
                empty[0].place,
            )
        if self._reads_labels:
            places: dict[str, str] = {}
            for each in raw:
                places.setdefault(each.label, each.place)
            warn_of_doubtful(places)
        _warn_of_word_lists(texts)
        return raw

    def parse(self, raw: Sequence[RawExample]) -> Examples:
        if trees := [each.tree for each in raw if each.tree]:
            return tree_examples(trees)
        texts = [each.text for each in raw]
        examples = parse_texts(texts, self.parser, self.cache, self.threads, self.version)
        if self.task == COHERENCE:
            orders = list(map(_permutations, raw, examples.sizes.tolist()))
            return replace(examples, permutations=orders)
        return labelled(examples, [each.label for each in raw]) if self.needs_labels else examples

    @property
    def _reads_labels(self) -> bool:
        return self.needs_labels and self.task == LABELS

    def _read_file(self, path: str) -> Iterable[RawExample | InputError]:
        name, (top, lines) = display_name(path), peek(read_lines(path), tables.TOP_LINES)
        form = self.format
        if form is None:
            lines, sample = tee(lines)
            needs_columns = self._reads_labels or bool(self.text_column)
            is_table = needs_columns or _is_table(top, name)
            form = "brackets" if _is_trees(sample, name) else "table" if is_table else "text"
            if form == "text":
                lines = checked_prose(lines, name, f"If it is a table: {_NAME_TEXT.lower()}")
        if form == "brackets":
            return self._read_trees(lines, name)
        if form == "table":
            return self._read_table(lines, name, holds_json(top))
        if self._reads_labels:
            raise InputError("plain text has no labels", "Give a table, or labelled trees", name)
        by_line = (RawExample(name, number, line).checked() for number, line in enumerate(lines, 1))
        return (
            by_line if self.task == LABELS else map(_checked_sentences, _documents(by_line, name))
        )

    def _read_trees(self, lines: Iterator[str], name: str) -> Iterator[RawExample | InputError]:
        for number, tree in enumerate(read_brackets(lines, name), 1):
            if isinstance(tree, InputError):
                yield tree
            elif not any(map(is_word, tree.nodes())):
                yield InputError(
                    f"tree {number} has no words", "Remove it, or pass --skip-bad", name
                )
            elif not (label := unwrapped(tree).label) and self.needs_labels:
                yield InputError(f"tree {number} has no label", "Add one, or pass --skip-bad", name)
            else:
                label = plain_label(label) if self.needs_labels else ""
                yield RawExample(name, None, label=label, tree=tree)

    def _read_table(
        self, lines: Iterator[str], name: str, is_json: bool
    ) -> Iterator[RawExample | InputError]:
        text_names = [self.text_column] if self.text_column else _TEXT
        label_names = [self.label_column] if self.label_column else _LABEL
        aligned, commas = not self.needs_labels and self.task == LABELS, CommaWatch(name)

        def example(line: int, record: Record) -> RawExample:
            label = _label(record, label_names) if self._reads_labels else ""
            if self._reads_labels and not is_json and read_number(label) is not None:
                commas.see(label, line)
            found = RawExample(name, line, _text(record, text_names), plain_label(label)).checked()
            if self.task == LABELS:
                return found
            orders = _as_list(field_value(record, ["permutations"]))
            return _checked_sentences(found._replace(permutations=orders))

        records = read_records(lines, name, text_names, _NAME_TEXT, aligned)
        for number, (line, record) in enumerate(records):
            if not number:
                _tell_of_other_name(record, text_names, name)
                _tell_of_other_name(record, label_names if self._reads_labels else [], name)
            found: RawExample | InputError
            try:
                found = example(line, record)
            except InputError as error:
                found = relocated(error, name, line)
            is_sound = isinstance(found, RawExample) and not _is_empty(found.text)
            if is_sound or is_json or not tables.may_be_totals(record.values()):
                yield found
            else:
                warn("this row is no example, and is passed over.", name, line)
        commas.conclude()


def limited_text(parts: Iterable[str], path: str, line: int | None) -> list[str]:
    """The lines or sentences of one text, which is refused as soon as it is too long."""
    kept, length = [], -1
    for part in parts:
        kept.append(part)
        if (length := length + len(part) + 1) > MAX_TEXT_LENGTH:
            raise InputError(
                f"the text that starts here is longer than {MAX_TEXT_LENGTH:,} characters",
                "Divide it into several examples",
                path,
                line,
            )
    return kept


def _checked_sentences(document: RawExample) -> RawExample:
    text = document.text
    if (
        len(text) > MAX_SENTENCES
        and len(split_sentences(text) if isinstance(text, str) else text) > MAX_SENTENCES
    ):
        raise InputError(
            f"the document that starts here has more than {MAX_SENTENCES:,} sentences",
            "Divide it into several",
            document.path,
            document.line,
        )
    return document


def _is_empty(text: Text) -> bool:
    return not visible(text if isinstance(text, str) else "".join(text)).strip()


def _warn_of_word_lists(texts: list[RawExample]) -> None:
    lists = [each for each in texts if not isinstance(each.text, str) and len(each.text) > 2]
    items = (item for each in lists for item in each.text)
    if lists and not any(" " in item or is_mostly_unspaced(item) for item in items):
        warn(
            "each item of the list is read as a sentence. If they are words, join them.",
            lists[0].place,
        )


def _is_trees(lines: Iterator[str], name: str) -> bool:
    form, lines = detect_format(lines, name)
    filled = filter(None, map(str.strip, lines))
    return form == "brackets" and next(filterfalse(Comments().include, filled), "").startswith("(")


def _is_table(top: list[str], name: str) -> bool:
    if tables.is_named_as_table(name) or holds_json(top):
        return True
    header = tables.find_header(top, _TEXT)
    return header is not None and tables.heads_a_table(header, top)


def _documents(lines: Iterator[RawExample], name: str) -> Iterator[RawExample]:
    """One a line, or else a sentence a line with blank lines between documents."""
    top = list(islice(lines, _SAMPLE_DOCUMENTS))
    has_several = [
        len(split_sentences(str(line.text)[:2000])) > 1 for line in top if not _is_empty(line.text)
    ]
    is_by_line = 2 * sum(has_several) >= len(has_several)
    inform(f"each line is read as a {'document' if is_by_line else 'sentence'}.", name)
    for is_gap, run in groupby(chain(top, lines), lambda line: _is_empty(line.text)):
        if is_gap:
            continue
        if is_by_line:
            yield from run
        else:
            first = next(run)
            sentences = (str(line.text) for line in chain([first], run))
            yield first._replace(text=limited_text(sentences, name, first.line))


def _tell_of_other_name(record: Record, names: Sequence[str], path: str) -> None:
    used = next((name for name in names if has_field(record, [name])), None)
    if used and used != names[0]:
        inform(f"{path} has no {names[0]!r}, so its {used!r} is used.")


def _as_list(value: Any) -> Any:
    """A list, if this is one as pandas writes it into a cell."""
    if (
        isinstance(value, str)
        and value.startswith(("['", '["', "[[", "[]"))
        and len(value) <= MAX_TEXT_LENGTH
    ):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return json.loads(value) if value.startswith("[[") else ast.literal_eval(value)
    return value


def _text(record: Record, names: Sequence[str]) -> Text:
    value = required_field(record, names, "row", _NAME_TEXT)
    listed = _as_list(value)
    if isinstance(listed, list) and all(isinstance(sentence, str) for sentence in listed):
        return list(map(json_text, listed))
    if isinstance(value, list | dict):
        raise InputError(
            f"the text is {json.dumps(value)[:40]}", "Give a string, or a list of sentences"
        )
    return "" if value is None else json_text(str(value))


def _label(record: Record, names: Sequence[str]) -> str:
    value = required_field(record, names, "row", "Name the label's column with --label-column")
    if isinstance(value, list | dict):
        raise InputError(f"the label is {json.dumps(value)[:40]}", "Give one name or number")
    label = "" if value is None or value != value else json_text(str(value)).strip()
    if is_missing(plain_label(label)):
        raise InputError(
            f"the label is {label or 'empty'}", "Give it a class's name, or pass --skip-bad"
        )
    return label


def _permutations(example: RawExample, size: int) -> Ids | None:
    given, true, orders = example.permutations, set(range(size)), []
    if not given:
        return None
    for order in given if isinstance(given, list) else [given]:
        numbers = [read_number(str(each)) for each in order] if isinstance(order, list) else []
        orders.append(numbers)
        if len(numbers) != size or set(numbers) != true:
            raise InputError(
                f"{str(order)[:60]} is not an order of the document's {size} sentences",
                f"Give the sentences as a list, and lists of the numbers 0 to {size - 1}",
                example.path,
                example.line,
            )
    return np.array(orders, np.int32)
