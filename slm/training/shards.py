"""Keeps a text on disk, so that memory does not grow with it: spooled as read, then in shards."""

import hashlib
import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from slm._core.arrays import Ids
from slm._core.ngram import grouped
from slm.data.blocks import TextBlock
from slm.data.text.vocabulary import END_ID, RESERVED, UNKNOWN, UNKNOWN_ID, Vocabulary, closed_ids
from slm.training.word_statistics import STRETCHES

SHARD_TOKENS = 50_000
# A word has a tag, a null that is seldom forced, and about one other move.
_EVENTS_FOR_EACH_TOKEN = {"lstm": 1, "predictor": 1, "tagger": 1, "constructor": 2}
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
            logger.info("%s: blank lines, and sentences with no words: %d.", name, skipped)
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

    def block(self, chosen: set[int]) -> TextBlock:
        """The sentences with these numbers, as they are spelled."""
        parts = [tokens[np.isin(sentences, list(chosen))] for tokens, sentences in self.chunks()]
        return TextBlock.joined(
            [TextBlock(self.spellings[END_ID:], np.concatenate(parts) - END_ID)]
        )

    def word_ids(self, vocabulary: Vocabulary) -> Ids:
        """By number."""
        ids = np.array(vocabulary.input_ids(self.spellings), np.int32)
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


@dataclass(frozen=True)
class TextShard:
    """A random sample of the sentences, as running text with END_ID after each."""

    path: Path
    sentences: int
    tokens: int

    def __len__(self) -> int:
        return self.sentences

    def count(self, role: str) -> int:
        return _EVENTS_FOR_EACH_TOKEN[role] * self.tokens

    def read(self) -> Ids:
        return np.fromfile(self.path, np.int32, self.tokens)


@dataclass(frozen=True)
class ShardedText:
    shards: Sequence[TextShard]
    held_out: Ids  # running text
    stretches: NDArray[np.int64]  # (STRETCHES, symbols): word counts along the training text

    @property
    def words(self) -> int:
        return sum(shard.tokens - shard.sentences for shard in self.shards)

    @property
    def sentences(self) -> int:
        return sum(map(len, self.shards))

    def sample(self, tokens: int) -> Ids:
        """About that many, or all."""
        return np.concatenate(
            [each.read() for each in self.shards[: math.ceil(tokens / SHARD_TOKENS)]]
        )


def split_sentences(text: Ids) -> list[Ids]:
    """Running text as sentences, without their ends."""
    ends = np.flatnonzero(text == END_ID).tolist()
    return [text[before + 1 : end] for before, end in zip([-1, *ends], ends, strict=False)]


def block_of(text: Ids, vocabulary: Vocabulary) -> TextBlock:
    symbols = vocabulary.symbols
    return TextBlock(list(symbols[END_ID:]), closed_ids(text, len(symbols)) - END_ID)


def deal(spool: Spool, held_out: Ids | set[int], vocabulary: Vocabulary, seed: int) -> ShardedText:
    """`held_out` is running text, or the numbers of the sentences to set aside."""
    aside = list(held_out) if isinstance(held_out, set) else []
    held = [] if isinstance(held_out, set) else [held_out]
    count = math.ceil(spool.tokens / SHARD_TOKENS)
    paths = [spool.path.with_name(f"text-{number}.ids") for number in range(count)]
    for path in paths:
        path.write_bytes(b"")
    ids, random = spool.word_ids(vocabulary), np.random.default_rng(seed)
    sizes = np.zeros((count, 2), np.int64)
    stretches = np.zeros((STRETCHES, len(vocabulary.symbols)), np.int64)
    position = 0
    for tokens, sentences in spool.chunks():
        is_aside = np.isin(sentences, aside)
        held.append(ids[tokens[is_aside]])
        words, sentences = ids[tokens[~is_aside]], sentences[~is_aside] - sentences[0]
        stretch = (position + np.flatnonzero(~is_aside)) * STRETCHES // spool.tokens
        np.add.at(stretches, (stretch, closed_ids(words, stretches.shape[1])), words != END_ID)
        position += len(tokens)
        destinations = random.integers(count, size=sentences.max(initial=0) + 1, dtype=np.int32)
        order, starts = grouped(destinations[sentences], count)
        for number in np.flatnonzero(np.diff(starts)):
            part = words[order[starts[number] : starts[number + 1]]]
            sizes[number] += (part == END_ID).sum(), len(part)
            with paths[number].open("ab") as stream:
                stream.write(part.data)
    shards = [TextShard(path, *size) for path, size in zip(paths, sizes.tolist(), strict=True)]
    return ShardedText([each for each in shards if each.tokens], np.concatenate(held), stretches)
