"""Deals a text into shards on disk, so that memory does not grow with it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from slm._core.arrays import Doubles, Ids
from slm._core.ngram import grouped
from slm.data.blocks import TextBlock
from slm.data.text.vocabulary import END_ID, Vocabulary
from slm.train.spool import Spool
from slm.train.unknown_words import STRETCHES

SHARD_TOKENS = 50_000
# A word has a tag, a null that is seldom forced, and about one other move.
_EVENTS_FOR_EACH_TOKEN = {"memory": 1, "predictor": 1, "tagger": 1, "constructor": 2}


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

    def outcome_frequencies(self) -> Doubles:
        counts: Doubles = self.stretches.sum(axis=0).astype(np.float64)
        counts[END_ID] = sum(map(len, self.shards))
        return counts[END_ID:]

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
    return TextBlock(list(vocabulary.symbols[END_ID:]), text - END_ID)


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
        np.add.at(stretches, (stretch, words), words != END_ID)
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
