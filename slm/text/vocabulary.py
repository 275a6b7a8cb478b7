"""The words that a model knows, and their ids."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike

from slm.errors import InputError, SettingError
from slm.files import display_name, read_lines
from slm.text.characters import split_at_spaces
from slm.text.normaliser import Normaliser

# The symbol for a missing context item is spelled as no token can be.
RESERVED = NONE, START, END, UNKNOWN = ("", "<s>", "</s>", "<unk>")
NONE_ID, START_ID, END_ID, UNKNOWN_ID = range(len(RESERVED))


class Vocabulary:
    """The reserved symbols, then the ordinary `words`, most frequent first."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = tuple(words)
        self.symbols = RESERVED + self.words
        if len(set(self.symbols)) < len(self.symbols):
            raise ValueError("a vocabulary's words must be distinct, and none reserved")
        self._ids = {word: number for number, word in enumerate(self.words, len(RESERVED))}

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
        """The first field of each line, normalised, and ordered by `counts`."""
        forms = (form for line in read_lines(path) for form in split_at_spaces(line)[:1])
        words = _ranked(normaliser.tokens(forms), counts)
        if not words:
            raise InputError("the file lists no words", "Put a word a line", display_name(path))
        return cls(words)

    @property
    def size(self) -> int:
        """The ordinary words and `<unk>`."""
        return len(self.words) + 1

    @cached_property
    def digest(self) -> str:
        """Four hex digits that depend on the set of words, as a perplexity does, not on ids."""
        return hashlib.sha256("\n".join(sorted(self.words)).encode()).hexdigest()[:4]

    def ids(self, tokens: Iterable[str]) -> list[int]:
        """A reserved spelling met in text is an unknown word."""
        find = self._ids.get
        return [find(token, UNKNOWN_ID) for token in tokens]

    def __contains__(self, word: object) -> bool:
        """Whether this is an ordinary word; `<unk>` is not."""
        return word in self._ids


def _ranked(words: Iterable[str], counts: Mapping[str, int]) -> list[str]:
    return sorted(set(words).difference(RESERVED), key=lambda word: (-counts.get(word, 0), word))
