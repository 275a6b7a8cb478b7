"""The one place where FILE arguments become sentences or trees."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from slm.data.blocks import TextBlock, text_blocks
from slm.data.text.characters import split_at_spaces
from slm.data.text.normaliser import Normaliser, cached_token_function
from slm.data.text.prose import checked_prose
from slm.data.text.tokeniser import Tokeniser
from slm.data.text.vocabulary import END, START, without_sentence_marks
from slm.data.trees.binarisation import binarise
from slm.data.trees.brackets import read_brackets
from slm.data.trees.cleaning import clean, text_forms
from slm.data.trees.conllu import read_conllu
from slm.data.trees.dependencies import Token, dependency_forest
from slm.data.trees.detection import detect_format
from slm.data.trees.headed import Forest
from slm.data.trees.heads import HeadRules
from slm.data.trees.tree import Tree
from slm.io import data_files, display_name, read_lines
from slm.io.errors import InputError, SettingError

FORMATS = ("brackets", "conllu", "text")
_TEXT_ALONE = "Give the sentences alone, or pass --format text if that is right"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Corpus:
    """FILE arguments and how to read them. Without a `format`, each file's content decides."""

    paths: tuple[str, ...]
    format: str | None = None
    skip_bad: bool = False

    def __post_init__(self) -> None:
        if self.format is not None and self.format not in FORMATS:
            raise SettingError(
                f"there is no format {self.format!r}", f"Choose from {', '.join(FORMATS)}"
            )

    @property
    def name(self) -> str:
        """What messages call these files."""
        return ", ".join(map(display_name, self.paths))


class Sentence(NamedTuple):
    tokens: list[str]  # normalised; may be empty
    typed: list[str]  # the same tokens before normalising


def read_forests(
    corpus: Corpus,
    normaliser: Normaliser,
    head_rules: HeadRules,
    forms: Counter[str] | None = None,
) -> Iterator[Forest]:
    """A forest for each tree, empty if no word is left. Counts the leaves as typed in `forms`."""
    for path, record in _records(corpus):
        if isinstance(record, str):
            if not record.strip():
                continue
            raise InputError(
                "this is plain text, and trees are needed",
                "Give bracketed trees or CoNLL-U; if that is what this is, pass --format",
                path,
            )
        if forms is not None:
            forms.update(forms_of(record))
        if isinstance(record, Tree):
            yield binarise(clean(record, normaliser), head_rules)
        else:
            yield dependency_forest(record, normaliser)
    head_rules.warn_of_unknown_labels()


def read_sentences(
    corpus: Corpus, normaliser: Normaliser, tokeniser: Tokeniser | None = None, raw: bool = False
) -> Iterator[Sentence]:
    """A sentence for each tree or line. Only plain text is tokenised, and only if `raw`."""
    advice = _RawAdvice(normaliser, tokeniser) if tokeniser and not raw else None
    for path, record in _records(corpus):
        if isinstance(record, str):
            sentence = split_sentence(record, normaliser, tokeniser, raw)
            if advice:
                advice.observe(path, record, sentence)
            yield sentence
        else:
            yield _sentence(forms_of(record), normaliser)
    if advice:
        advice.conclude()


def read_blocks(
    corpus: Corpus, normaliser: Normaliser, tokeniser: Tokeniser | None = None, raw: bool = False
) -> Iterator[TextBlock]:
    """The tokens of `read_sentences`, empty sentences included, many times faster."""

    def sentences() -> Iterator[Sequence[str]]:
        advice = _RawAdvice(normaliser, tokeniser) if tokeniser and not raw else None
        for path, record in _records(corpus):
            if not isinstance(record, str):
                yield forms_of(record)
            elif tokeniser and raw:
                yield " ".join(tokeniser.split(record))
            else:
                if advice and not advice.concluded:
                    advice.observe(path, record, split_sentence(record, normaliser))
                yield record
        if advice:
            advice.conclude()

    return (block.normalised(normaliser) for block in text_blocks(sentences()))


def split_sentence(
    line: str, normaliser: Normaliser, tokeniser: Tokeniser | None = None, raw: bool = False
) -> Sentence:
    """One line of plain text, less any `<s>` and `</s>` typed at its ends."""
    forms = tokeniser.split(line) if tokeniser and raw else split_at_spaces(line)
    return _sentence(without_sentence_marks(forms), normaliser)


def _sentence(forms: list[str], normaliser: Normaliser) -> Sentence:
    words = list(map(cached_token_function(normaliser), forms))
    tokens = list(filter(None, words))
    if len(tokens) < len(forms):
        forms = [form for form, word in zip(forms, words, strict=True) if word]
    return Sentence(tokens, forms)


def forms_of(record: Tree | list[Token]) -> list[str]:
    if isinstance(record, Tree):
        return text_forms(record)
    return [token.form for token in record]


def _records(corpus: Corpus) -> Iterator[tuple[str, Tree | list[Token] | str]]:
    """Each sound tree or line of text, with the name of its file."""
    skipped = 0
    first_error = None
    first_files: dict[str | None, str] = {}  # by format
    for path in data_files(corpus.paths):
        name = display_name(path)
        with closing(read_lines(path)) as opened:
            file_format, lines = (corpus.format, opened) if corpus.format else detect_format(opened)
            first_files.setdefault(file_format, name)
            if file_format == "text" and not corpus.format:
                lines = checked_prose(lines, name, _TEXT_ALONE)
            for record in records_in(lines, name, file_format):
                if not isinstance(record, InputError):
                    yield name, record
                elif corpus.skip_bad:
                    skipped += 1
                    first_error = first_error or record
                else:
                    raise record
    trees = first_files.get("brackets") or first_files.get("conllu")
    if trees and "text" in first_files:
        logger.warning("%s is read as plain text, and %s as trees.", first_files["text"], trees)
    if first_error:
        logger.warning(
            "Skipped %s malformed %s %s:%s: %s.",
            f"{skipped:,}",
            "tree, at" if skipped == 1 else "trees, the first at",
            first_error.path,
            first_error.line,
            first_error.cause,
        )


def records_in(
    lines: Iterator[str], name: str, file_format: str | None
) -> Iterator[Tree | list[Token] | str | InputError]:
    if file_format == "brackets":
        return read_brackets(lines, name)
    if file_format == "conllu":
        return read_conllu(lines, name)
    return lines


class _RawAdvice:
    """Tries the tokeniser on the first lines, and warns once if it would change many words."""

    _SAMPLE_TOKENS = 5000
    _LONGEST_LINE = 10_000  # characters; the tokeniser is slow on long runs without spaces
    _FEWEST_CHANGES = 3
    _SHARE_CHANGED = 0.03

    def __init__(self, normaliser: Normaliser, tokeniser: Tokeniser) -> None:
        self._normaliser = normaliser
        self._tokeniser = tokeniser
        self._tokens = 0
        self._changed = 0
        self._example: tuple[str, str] | None = None
        self.concluded = False

    def observe(self, path: str, line: str, sentence: Sentence) -> None:
        if self.concluded or len(line) > self._LONGEST_LINE:
            return
        tokenised = set(split_sentence(line, self._normaliser, self._tokeniser, raw=True).tokens)
        changed = [typed for word, typed in zip(*sentence, strict=True) if word not in tokenised]
        self._tokens += len(sentence.tokens)
        self._changed += len(changed)
        if changed and not self._example:
            self._example = path, changed[0]
        if self._tokens >= self._SAMPLE_TOKENS:
            self.conclude()

    def conclude(self) -> None:
        enough = max(self._FEWEST_CHANGES, self._SHARE_CHANGED * self._tokens)
        if self._example and self._changed >= enough and not self.concluded:
            path, typed = self._example
            logger.warning(
                "%s: the text is not tokenised: %.0f%% of its words, such as %r, would be split. "
                "Pass --raw to split them.",
                path,
                100 * self._changed / self._tokens,
                typed,
            )
        self.concluded = True


def words_by_chunk(
    chunks: Sequence[str], normaliser: Normaliser, tokeniser: Tokeniser | None
) -> list[list[str]]:
    """A chunk may have several words, or none. An `<s>` or `</s>` at the edge is no word."""
    forms = tokeniser.split_chunks(chunks) if tokeniser else [[chunk] for chunk in chunks]
    for edge, marker in ((0, START), (-1, END)):
        if forms and forms[edge] and forms[edge][edge].lower() == marker:
            del forms[edge][edge]
    return list(map(normaliser.tokens, forms))
