"""The words that a model knows, and their ids."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike

import numpy as np

from slm._core.arrays import Ids
from slm.data.text.characters import nfc, split_at_spaces
from slm.data.text.normaliser import Normaliser
from slm.data.text.signatures import backoffs, learn_signatures, signature_of
from slm.data.trees.formats import without_model
from slm.io import display_name, read_lines, tables
from slm.io.errors import InputError, SettingError
from slm.io.json_values import starts_as_json

# The symbol for a missing context item is spelled as no token can be.
RESERVED = NONE, START, END, UNKNOWN = ("", "<s>", "</s>", "<unk>")
NONE_ID, START_ID, END_ID, UNKNOWN_ID = range(len(RESERVED))

MAX_LISTED_LINES = 5_000_000
MAX_LISTED_CHARACTERS = 100_000_000

_RARE = 3  # occurrences; unknown words are spelled as such words are
_COLUMNS = ("word", "token", "words", "tokens")
_WORD_AND_COUNT = re.compile(r'("?)(.+)\1[,;]\d+')


class Vocabulary:
    """The reserved symbols, then the ordinary `words`, most frequent first.

    A network reads an unknown word as one of the `signatures`, whose ids follow the words'.
    """

    def __init__(self, words: Sequence[str], signatures: Sequence[str] = ()) -> None:
        self.words, self.signatures = tuple(words), tuple(signatures)
        self.symbols = RESERVED + self.words
        if len(set(self.symbols)) < len(self.symbols):
            raise ValueError("a vocabulary's words must be distinct, and none reserved")
        self._ids = {word: number for number, word in enumerate(self.words, len(RESERVED))}
        self._signature_ids = {each: at for at, each in enumerate(signatures, len(self.symbols))}

    @classmethod
    def most_frequent(cls, counts: Mapping[str, int], size: int) -> "Vocabulary":
        """At most `size` words, counting `<unk>`."""
        if size < 2:
            raise SettingError(
                f"a vocabulary of size {size} has no room for a word beside {UNKNOWN}",
                "Give a --vocab-size of 2 or more",
            )
        return cls(_ranked(counts, counts)[: size - 1])

    @classmethod
    def read(
        cls, path: str | PathLike[str], normaliser: Normaliser, counts: Mapping[str, int]
    ) -> "Vocabulary":
        """The word of each line, normalised, and ordered by `counts`."""
        name = display_name(path)
        lines, characters = [], 0
        for line in without_model(read_lines(path), name):
            lines.append(line)
            characters += len(line)
            if len(lines) > MAX_LISTED_LINES or characters > MAX_LISTED_CHARACTERS:
                limits = f"{MAX_LISTED_LINES:,} lines or {MAX_LISTED_CHARACTERS:,} characters"
                remedy = "List only the most frequent words"
                raise InputError(f"the list runs past {limits}", remedy, name, len(lines))
        words = _ranked(normaliser.tokens(_listed_words(lines, name)), counts)
        if not words:
            raise InputError("the file lists no words", "Put a word a line", name)
        return cls(words)

    def with_signatures(self, counts: Mapping[str, int], kept: Sequence[str] = ()) -> "Vocabulary":
        rare = (w for w, count in counts.items() if count and (count <= _RARE or w not in self))
        return Vocabulary(self.words, list(dict.fromkeys([*kept, *learn_signatures(rare)])))

    @property
    def inputs(self) -> int:
        """The symbols and the signatures."""
        return len(self.symbols) + len(self.signatures)

    @property
    def size(self) -> int:
        """The ordinary words and `<unk>`."""
        return len(self.words) + 1

    @cached_property
    def digest(self) -> str:
        return digest_of(self.words)

    def ids(self, tokens: Iterable[str]) -> list[int]:
        """Each is sought as spelled, then with accents composed. A reserved one is unknown."""
        find = self._ids.get
        return [find(token) or find(nfc(token), UNKNOWN_ID) for token in tokens]

    def input_ids(self, tokens: Sequence[str]) -> list[int]:
        """As `ids`, but an unknown word has its signature's, if there is one for it."""
        ids = self.ids(tokens)
        for at, number in enumerate(ids if self.signatures else ()):
            if number == UNKNOWN_ID and tokens[at] not in RESERVED:
                ids[at] = self.signature_id(signature_of(nfc(tokens[at])))
        return ids

    def signature_id(self, signature: str) -> int:
        return next(filter(None, map(self._signature_ids.get, backoffs(signature))), UNKNOWN_ID)

    @cached_property
    def if_unknown(self) -> Ids:
        """By input id: the one that the word would have, were it unknown."""
        ids = np.arange(self.inputs, dtype=np.int32)
        ids[len(RESERVED) : len(self.symbols)] = [
            self.signature_id(signature_of(word)) for word in self.words
        ]
        return ids

    def __contains__(self, word: object) -> bool:
        """Whether this is an ordinary word; `<unk>` is not."""
        return word in self._ids or (isinstance(word, str) and nfc(word) in self._ids)


def digest_of(words: Iterable[str]) -> str:
    """Four hex digits that depend on the set of words, as a perplexity does, not on ids."""
    return hashlib.sha256("\n".join(sorted(words)).encode()).hexdigest()[:4]


def closed_ids(inputs: Ids, symbols: int) -> Ids:
    """With `<unk>` for each signature."""
    return np.where(inputs < symbols, inputs, np.int32(UNKNOWN_ID))


def without_sentence_marks(tokens: list[str]) -> list[str]:
    """Less an `<s>` typed at the start, and a `</s>` at the end."""
    if tokens and tokens[0].lower() == START:
        tokens = tokens[1:]
    return tokens[:-1] if tokens and tokens[-1].lower() == END else tokens


def _listed_words(lines: list[str], name: str) -> list[str]:
    """A line's first field; or its second, after a count; or a table's column of words."""
    header = tables.find_header(lines, _COLUMNS)
    if header and tables.heads_a_table(header, lines) and not any(map(str.isdigit, header.names)):
        table = tables.read_table(lines, header, name)
        column = table.find(_COLUMNS) or 0
        return [word for row in table.rows for word in split_at_spaces(row.cells[column])[:1]]
    rows = list(filter(None, map(split_at_spaces, lines)))
    if starts_as_json(lines[:2]):
        raise InputError("this is JSON, not a list of words", "Put a word a line", name)
    if len(rows) == 1 and len(re.split("[ ,;]+", " ".join(rows[0]))) > 2:
        raise InputError("all the words are on one line", "Put a word a line", name)
    if all(row[0].isdigit() for row in rows) and not all(row[-1].isdigit() for row in rows):
        return [word for row in rows for word in row[1:2]]
    if all(_WORD_AND_COUNT.fullmatch(row[0]) for row in rows):
        return [_WORD_AND_COUNT.sub(r"\2", row[0]) for row in rows]
    return [row[0] for row in rows]


def _ranked(words: Iterable[str], counts: Mapping[str, int]) -> list[str]:
    return sorted(set(words).difference(RESERVED), key=lambda word: (-counts.get(word, 0), word))
