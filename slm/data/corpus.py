"""Reads a list of files as sentences or as trees.

file -> lines -> records (a sentence of text, or a tree) -> tokens as typed -> the model's words
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from slm.data.blocks import DOCUMENT_END, TextBlock, text_blocks
from slm.data.running_text import checked_for_paragraphs, json_documents, sentence_lines, unmarked
from slm.data.text.characters import split_at_spaces
from slm.data.text.mismatch import HiddenCharacterCheck, LeafCheck, TokenisationCheck, checked_prose
from slm.data.text.normaliser import Normaliser
from slm.data.text.tokeniser import Tokeniser
from slm.data.text.vocabulary import END, START, without_sentence_marks
from slm.data.trees.binarisation import binarise, clean
from slm.data.trees.conllu import NewDocument, dependency_forest
from slm.data.trees.formats import (
    FORMATS,
    RUNNING_FORMATS,
    TREE_READERS,
    Parsed,
    Record,
    detect_format,
    forms_of,
)
from slm.data.trees.heads import HeadRules
from slm.data.trees.tree import Forest, Tree
from slm.io import data_files, display_name, read_lines
from slm.io.errors import InputError, SettingError, sound_records, warn
from slm.io.paths import names_of

_TEXT_ALONE = "Give the sentences alone, or pass --format text if that is right"


@dataclass(frozen=True)
class Corpus:
    """FILE arguments and how to read them. Without a `format`, each file's content decides."""

    paths: tuple[str, ...]
    format: str | None = None
    skip_bad: bool = False
    plain_format: str = "text"  # of a file that its content shows to be plain text

    def __post_init__(self) -> None:
        if self.format is not None and self.format not in FORMATS:
            raise SettingError(
                f"there is no format {self.format!r}", f"Choose from {', '.join(FORMATS)}"
            )

    @property
    def name(self) -> str:
        """What messages call these files."""
        return names_of(self.paths)


class _Raw(str):
    """A sentence of running text, which nobody has tokenised."""


class Sentence(NamedTuple):
    tokens: list[str]  # normalised; may be empty
    typed: list[str]  # the same tokens before normalising


def read_blocks(
    corpus: Corpus,
    normaliser: Normaliser,
    tokeniser: Tokeniser | None = None,
    raw: bool = False,
    needs_raw: bool = False,
) -> Iterator[TextBlock]:
    """Trees are never tokenised. Lines are if `raw`, and running text is unless it `needs_raw`."""
    typed = _typed_sentences(corpus, normaliser, tokeniser, raw, needs_raw)
    return (block.normalised(normaliser) for block in text_blocks(typed))


def read_sentences(
    corpus: Corpus, normaliser: Normaliser, tokeniser: Tokeniser | None = None, raw: bool = False
) -> Iterator[Sentence]:
    """The sentences of `read_blocks`, each as soon as it is read. This is many times slower."""
    for typed in _typed_sentences(corpus, normaliser, tokeniser, raw):
        if isinstance(typed, str):
            yield split_sentence(typed, normaliser)
        elif typed is not DOCUMENT_END:
            yield _normalised(typed, normaliser)


def read_forests(
    corpus: Corpus,
    normaliser: Normaliser,
    head_rules: HeadRules,
    forms: Counter[str] | None = None,
) -> Iterator[Forest]:
    """A forest for each tree, empty if no word is left. Counts the leaves as typed in `forms`."""
    for tree in read_trees(corpus, forms):
        yield forest_of(tree, normaliser, head_rules)
    head_rules.warn_of_unknown_labels()


def forest_of(tree: Parsed, normaliser: Normaliser, head_rules: HeadRules) -> Forest:
    if isinstance(tree, Tree):
        return binarise(clean(tree, normaliser), head_rules)
    return dependency_forest(tree, normaliser)


def read_trees(corpus: Corpus, forms: Counter[str] | None = None) -> Iterator[Parsed]:
    leaves = LeafCheck()
    for record in sound_records(_records(corpus, needs_trees=True), corpus.skip_bad, "tree"):
        if isinstance(record, NewDocument):
            name = record.path
        elif not isinstance(record, str):
            leaves.add(name, typed := forms_of(record))
            if forms is not None:
                forms.update(typed)
            yield record
        elif record.strip():
            raise InputError(
                "this is plain text, and trees are needed",
                "Give bracketed trees or CoNLL-U; if that is what this is, pass --format",
                name,
            )
    leaves.warn(words_are_needed=forms is not None)


def _records(corpus: Corpus, needs_trees: bool = False) -> Iterator[Record]:
    """Each file's sentences or trees. Every file starts a document."""
    first_files: dict[str | None, str] = {}  # by format
    for path in data_files(corpus.paths):
        name = display_name(path)
        yield NewDocument(name)
        with closing(read_lines(path)) as opened:
            file_format, lines = (
                (corpus.format, opened) if corpus.format else detect_format(opened, name)
            )
            first_files.setdefault(file_format, name)
            if file_format in TREE_READERS:
                yield from TREE_READERS[file_format](lines, name)
            elif needs_trees and file_format in RUNNING_FORMATS:
                cause = f"the format {file_format} holds text, and trees are needed"
                raise InputError(cause, "Give bracketed trees or CoNLL-U", name)
            elif file_format == "jsonl":
                documents = json_documents(lines, name)
                for sentences in sound_records(documents, corpus.skip_bad, "record"):
                    yield from map(_Raw, sentences)
                    yield NewDocument(name)
            else:
                yield from lines if needs_trees else _plain_sentences(lines, name, corpus)
    trees = first_files.get("brackets") or first_files.get("conllu")
    if trees and "text" in first_files:
        warn(f"{first_files['text']} is read as plain text, and {trees} as trees.")


def _plain_sentences(lines: Iterator[str], name: str, corpus: Corpus) -> Iterator[str]:
    lines = map(unmarked, lines)
    if not corpus.format:
        lines = checked_prose(lines, name, _TEXT_ALONE)
    if (corpus.format or corpus.plain_format) == "paragraphs":
        return (_Raw(sentence) for line in lines for sentence in sentence_lines(line) or [""])
    return lines if corpus.format else checked_for_paragraphs(lines, name)


def _typed_sentences(
    corpus: Corpus,
    normaliser: Normaliser,
    tokeniser: Tokeniser | None,
    raw: bool,
    needs_raw: bool = False,
) -> Iterator[str | list[str]]:
    """Each is a tree's tokens, or a line with spaces between its tokens, or DOCUMENT_END."""
    check = TokenisationCheck(normaliser, tokeniser) if tokeniser and not raw else None
    hidden, leaves, name = HiddenCharacterCheck(normaliser, tokeniser), LeafCheck(), ""
    for record in sound_records(_records(corpus), corpus.skip_bad, "tree"):
        if isinstance(record, str):
            is_raw = raw or (type(record) is _Raw and not needs_raw)
            if check and not is_raw and check.is_settled_by(name, record):
                check.warn()
                check = None
            line = " ".join(tokeniser.split(record)) if is_raw and tokeniser else str(record)
            if not line.isascii():
                hidden.add(name, line := normaliser.spaced(line))
            yield line
        elif isinstance(record, NewDocument):
            if name:
                yield DOCUMENT_END
            name = record.path
        else:
            leaves.add(name, forms := forms_of(record))
            yield forms
    leaves.warn()
    if check:
        check.warn()


def split_sentence(
    line: str, normaliser: Normaliser, tokeniser: Tokeniser | None = None, raw: bool = False
) -> Sentence:
    """One line of plain text, less any `<s>` and `</s>` typed at its ends."""
    forms = tokeniser.split(line) if tokeniser and raw else split_at_spaces(normaliser.spaced(line))
    return _normalised(without_sentence_marks(forms), normaliser)


def _normalised(forms: list[str], normaliser: Normaliser) -> Sentence:
    words = list(map(normaliser.token, forms))
    tokens = list(filter(None, words))
    if len(tokens) < len(forms):
        forms = [form for form, word in zip(forms, words, strict=True) if word]
    return Sentence(tokens, forms)


def words_by_chunk(
    chunks: Sequence[str], normaliser: Normaliser, tokeniser: Tokeniser | None
) -> list[list[str]]:
    """A chunk may have several words, or none. An `<s>` or `</s>` at the edge is no word."""
    if tokeniser:
        forms = tokeniser.split_chunks(chunks)
    else:
        forms = [split_at_spaces(normaliser.spaced(chunk)) for chunk in chunks]
    for edge, marker in ((0, START), (-1, END)):
        if forms and forms[edge] and forms[edge][edge].lower() == marker:
            del forms[edge][edge]
    word_of = normaliser.token
    return [list(filter(None, map(word_of, chunk))) for chunk in forms]
