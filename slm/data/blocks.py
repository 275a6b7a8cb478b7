"""Sentences in blocks: large enough for threads and array operations, small enough for memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from slm._core.arrays import Ids
from slm._core.text import number_tokens, take_sentences
from slm.data.text.normaliser import Normaliser, cached_token_function
from slm.data.text.vocabulary import END_ID, Vocabulary

Entry = TypeVar("Entry")
Values = TypeVar("Values", bound=NDArray[Any])

BLOCK_TOKENS = 50_000


def blocks(entries: Iterable[Entry], words: Callable[[Entry], int]) -> Iterator[list[Entry]]:
    block, tokens = [], 0
    for entry in entries:
        block.append(entry)
        tokens += words(entry) + 1
        if tokens >= BLOCK_TOKENS:
            yield block
            block, tokens = [], 0
    if block:
        yield block


@dataclass(frozen=True)
class TextBlock:
    """Sentences as running text. Work on spellings is done once for each of `words`."""

    words: list[str]  # the first stands for the end of a sentence
    tokens: Ids  # positions in `words`, with a 0 after each sentence

    @classmethod
    def of(cls, sentences: Iterable[Sequence[str]]) -> "TextBlock":
        """Each is a sequence of words, or a line to split, less any `<s>` and `</s>` around it."""
        return cls(*number_tokens(sentences))

    def __len__(self) -> int:
        """The number of sentences."""
        return len(self.ends)

    @cached_property
    def ends(self) -> NDArray[np.intp]:
        """One past each sentence's end token."""
        return np.flatnonzero(self.tokens == 0) + 1

    @property
    def lengths(self) -> NDArray[np.intp]:
        """Each sentence's tokens, its end included."""
        return np.diff(self.ends, prepend=0)

    def ids(self, vocabulary: Vocabulary) -> Ids:
        """Each token's word id."""
        ids = np.fromiter(vocabulary.ids(self.words), np.int32, len(self.words))
        ids[0] = END_ID
        return ids.take(self.tokens)

    def ids_adding_to(self, known: dict[str, int]) -> Ids:
        """As `ids`, but a word that `known` lacks joins it, with the next id."""
        ids = [known.setdefault(word, len(known)) for word in self.words[1:]]
        return np.array([END_ID, *ids], np.int32).take(self.tokens)

    def word_counts(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for word, count in zip(self.words[1:], np.bincount(self.tokens)[1:].tolist(), strict=False):
            counts[word] += count
        return +counts

    def by_sentence(self, values: Values) -> list[Values]:
        """Cuts an array that has a value for each token."""
        ends = self.ends.tolist()
        return [values[start:end] for start, end in zip([0, *ends], ends, strict=False)]  # type: ignore[misc]

    def sentences(self) -> list[list[str]]:
        spelled = np.array(self.words, object)[self.tokens]
        return [words[:-1].tolist() for words in self.by_sentence(spelled)]

    def selected(self, chosen: NDArray[np.bool_]) -> "TextBlock":
        """The sentences for which `chosen` is true."""
        if chosen.all():
            return self
        return TextBlock(self.words, self.tokens[np.repeat(chosen, self.lengths)])

    def without_empty_sentences(self) -> "TextBlock":
        return self.selected(self.lengths > 1)

    def normalised(self, normaliser: Normaliser) -> "TextBlock":
        """`words` may then have repeats, and an empty string for each dropped one."""
        if normaliser.as_typed:
            return self
        changed = map(cached_token_function(normaliser), self.words[1:])
        words = [self.words[0], *(word or "" for word in changed)]
        return TextBlock(words, self.tokens[np.array(list(map(bool, words)))[self.tokens]])


def text_blocks(sentences: Iterable[Sequence[str]]) -> Iterator[TextBlock]:
    """Streams sentences, each a sequence of words or a line."""
    remaining = iter(sentences)
    while block := take_sentences(remaining, BLOCK_TOKENS):
        yield TextBlock.of(block)
