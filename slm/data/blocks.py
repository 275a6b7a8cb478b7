"""Sentences in blocks: large enough for threads and array operations, small enough for memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from slm._core.arrays import Ids
from slm._core.text import number_tokens, take_sentences
from slm.data.text.normaliser import Normaliser
from slm.data.text.vocabulary import END, END_ID, Vocabulary

Entry = TypeVar("Entry")
Values = TypeVar("Values", bound=NDArray[Any])
Cut = Callable[[Iterable[Any], Callable[[Any], int]], Iterable[list[Any]]]  # as `blocks` is

BLOCK_TOKENS = 50_000
DOCUMENT_END: list[str] = []  # known by identity, among sentences


class TextBlock:
    """Sentences as running text. Work on spellings is done once for each of `words`.

    A sentence starts a document if its number in `documents` differs from that of the sentence
    before it. The numbers run on from block to block, so no selection or cut loses a boundary.
    """

    def __init__(
        self,
        words: list[str],
        tokens: Ids,
        typed: list[str] | None = None,
        documents: NDArray[np.int64] | None = None,
    ) -> None:
        self.words = words  # the first stands for the end of a sentence
        self.tokens = tokens  # positions in `words`, with a 0 after each sentence
        self.typed = words if typed is None else typed  # each of `words` before normalising
        self.documents = np.zeros(len(self), np.int64) if documents is None else documents

    @classmethod
    def of(cls, sentences: Iterable[Sequence[str]]) -> "TextBlock":
        """Each is a sequence of words, or a line to split, less any `<s>` and `</s>` around it."""
        return cls(*number_tokens(sentences))

    @classmethod
    def joined(cls, parts: Sequence["TextBlock"]) -> "TextBlock":
        """One block, which holds only the words that its sentences use."""
        words, typed, tokens = [END], [END], []
        for part in parts:
            used, places = np.unique(part.tokens, return_inverse=True)
            tokens.append(np.where(places, places + len(words) - 1, 0).astype(np.int32))
            words += map(part.words.__getitem__, used[1:].tolist())
            typed += map(part.typed.__getitem__, used[1:].tolist())
        documents = np.concatenate([part.documents for part in parts])
        return cls(words, np.concatenate(tokens), typed, documents)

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
        return self._by_token(vocabulary.ids(self.words))

    def input_ids(self, vocabulary: Vocabulary) -> Ids:
        return self._by_token(vocabulary.input_ids(self.words))

    def _by_token(self, by_word: list[int]) -> Ids:
        ids = np.fromiter(by_word, np.int32, len(by_word))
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

    def byte_counts(self) -> NDArray[np.int64]:
        """Each token's, in UTF-8 and with a space or a line end after it. An end has none."""
        sizes = [0, *(len(word.encode()) + 1 for word in self.words[1:])]
        return np.array(sizes, np.int64)[self.tokens]

    def by_sentence(self, values: Values) -> list[Values]:
        """Cuts an array that has a value for each token."""
        ends = self.ends.tolist()
        return [values[start:end] for start, end in zip([0, *ends], ends, strict=False)]  # type: ignore[misc]

    def sentences(self, as_typed: bool = False) -> list[list[str]]:
        spelled = np.array(self.typed if as_typed else self.words, object)[self.tokens]
        return [words[:-1].tolist() for words in self.by_sentence(spelled)]

    def selected(self, chosen: NDArray[np.bool_]) -> "TextBlock":
        """The sentences for which `chosen` is true."""
        if chosen.all():
            return self
        tokens = self.tokens[np.repeat(chosen, self.lengths)]
        return TextBlock(self.words, tokens, self.typed, self.documents[chosen])

    def without_empty_sentences(self) -> "TextBlock":
        return self.selected(self.lengths > 1)

    def normalised(self, normaliser: Normaliser) -> "TextBlock":
        """`words` may then have repeats, and an empty string for each dropped one."""
        if normaliser.as_typed:
            return self
        changed = map(normaliser.token, self.words[1:])
        words = [self.words[0], *(word or "" for word in changed)]
        tokens = self.tokens[np.array(list(map(bool, words)))[self.tokens]]
        return TextBlock(words, tokens, self.typed, self.documents)


def text_blocks(sentences: Iterable[Sequence[str]]) -> Iterator[TextBlock]:
    """Streams sentences, each a sequence of words or a line.

    A document ends at a blank line, which is an empty sentence, or at DOCUMENT_END, which is none.
    """
    remaining, document = iter(sentences), 0
    while taken := take_sentences(remaining, BLOCK_TOKENS):
        block = TextBlock.of(taken)
        is_sentence, is_last = np.ones(len(block), bool), np.zeros(len(block), bool)
        for index in np.flatnonzero(block.lengths == 1).tolist():
            empty = taken[index]
            is_sentence[index] = empty is not DOCUMENT_END
            is_last[index] = not empty.strip() if isinstance(empty, str) else empty is DOCUMENT_END
        block.documents = document + np.cumsum(is_last, dtype=np.int64) - is_last
        document += int(is_last.sum())
        if is_sentence.any():
            yield block.selected(is_sentence)


def blocks(entries: Iterable[Entry], words: Callable[[Entry], int]) -> Iterator[list[Entry]]:
    """Anything that has words, in lists of a block's size."""
    block, tokens = [], 0
    for entry in entries:
        block.append(entry)
        tokens += words(entry) + 1
        if tokens >= BLOCK_TOKENS:
            yield block
            block, tokens = [], 0
    if block:
        yield block


def recut(text: Iterable[TextBlock], cut: Cut) -> Iterator[TextBlock]:
    """The same text, with a block for each list that `cut` makes of its sentences."""
    sentences = (
        ((number, block), index, words)
        for number, block in enumerate(text)
        for index, words in enumerate((block.lengths - 1).tolist())
    )
    for piece in cut(sentences, itemgetter(2)):
        parts = []
        for (_, block), run in groupby(piece, itemgetter(0)):
            chosen = np.zeros(len(block), bool)
            chosen[[index for _, index, _ in run]] = True
            parts.append(block.selected(chosen))
        yield TextBlock.joined(parts)
