"""Keeps a text on disk as it is read, so that it can be counted before it is given word ids."""

import hashlib
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from slm._core.arrays import Ids
from slm.data.blocks import TextBlock
from slm.data.text.vocabulary import END_ID, RESERVED, UNKNOWN, UNKNOWN_ID, Vocabulary

LONGEST_SENTENCE = 500  # words; a batch is whole sentences, so a longer one is cut
_CHUNK_TOKENS = 1 << 18

logger = logging.getLogger(__name__)


class Spool:
    """Running text, in numbers of its own. END_ID follows each sentence, and none is empty."""

    def __init__(self, text: Iterable[TextBlock], path: Path, name: str) -> None:
        self.path = path
        self.sentences = self.tokens = 0
        self.has_unknown = False  # whether `<unk>` is typed in it
        numbers = dict.fromkeys(RESERVED, UNKNOWN_ID)
        digest = hashlib.sha256()
        skipped = cut = 0
        with path.open("wb") as stream:
            for whole in text:
                block = whole.without_empty_sentences()
                skipped += len(whole) - len(block)
                cut += int((block.lengths > LONGEST_SENTENCE + 1).sum())
                self.has_unknown |= UNKNOWN in block.words
                tokens = _cut_long_sentences(block.ids_adding_to(numbers), block)
                self.sentences += int((tokens == END_ID).sum())
                self.tokens += len(tokens)
                digest.update(tokens.data)
                stream.write(tokens.data)
        self.spellings = list(numbers)  # by number
        digest.update("\n".join(self.spellings).encode())
        self.digest = digest.hexdigest()
        if skipped:
            logger.info("%s: sentences skipped for having no words: %d.", name, skipped)
        if cut:
            logger.warning(
                "%s: sentences cut into pieces for having over %d words: %d. "
                "Put each sentence on a line of its own.",
                name,
                LONGEST_SENTENCE,
                cut,
            )

    def chunks(self) -> Iterator[tuple[Ids, Ids]]:
        """Whole sentences at a time: the tokens, and the number of each one's sentence."""
        first, rest = 0, np.zeros(0, np.int32)
        with self.path.open("rb") as stream:
            while data := stream.read(4 * _CHUNK_TOKENS):
                tokens = np.concatenate([rest, np.frombuffer(data, np.int32)])
                ends = np.flatnonzero(tokens == END_ID) + 1
                tokens, rest = tokens[: ends[-1]], tokens[ends[-1] :]
                numbers = np.arange(first, first + len(ends), dtype=np.int32)
                yield tokens, numbers.repeat(np.diff(ends, prepend=0))
                first += len(ends)

    def word_counts(self, without: set[int]) -> dict[str, int]:
        """Of the ordinary words, in the sentences whose numbers are not given."""
        counts = np.zeros(len(self.spellings), np.int64)
        for tokens, sentences in self.chunks():
            counts += np.bincount(tokens[~np.isin(sentences, list(without))], minlength=len(counts))
        first = len(RESERVED)
        return dict(zip(self.spellings[first:], counts[first:].tolist(), strict=True))

    def word_ids(self, vocabulary: Vocabulary) -> Ids:
        """By number."""
        ids = np.array(vocabulary.ids(self.spellings), np.int32)
        ids[END_ID] = END_ID
        return ids


def _cut_long_sentences(tokens: Ids, block: TextBlock) -> Ids:
    lengths = block.lengths
    cuts = [
        at
        for sentence in np.flatnonzero(lengths > LONGEST_SENTENCE + 1)
        for end in [int(block.ends[sentence])]
        for at in range(end - lengths[sentence] + LONGEST_SENTENCE, end - 1, LONGEST_SENTENCE)
    ]
    return np.insert(tokens, cuts, END_ID) if cuts else tokens
