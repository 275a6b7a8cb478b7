"""Derivations together with their words, cut into batches of whole sentences."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from slm._core.arrays import Doubles, Ids
from slm._core.search import ContextReader, Derivations
from slm.data.moves import Inventory, Step
from slm.data.text.vocabulary import END_ID, NONE_ID, START_ID, Vocabulary
from slm.nn.layers import Events
from slm.training.word_statistics import WordStatistics

LEADING_IDS = (NONE_ID, START_ID, END_ID)


class Shard(Protocol):
    """A part of a corpus that fits in memory. Its size is known before it is read."""

    def __len__(self) -> int:
        """Its sentences."""

    def count(self, role: str) -> int:
        """About how much its events weigh."""


class ParsedShard(Shard, Protocol):
    """One that has parses."""

    def load(self, random: np.random.Generator) -> "Examples": ...


def batch_count(shard: Shard, role: str, size: int) -> int:
    return min(math.ceil(shard.count(role) / size), len(shard))


def cut_into_batches(
    sizes: NDArray[np.int64], count: int, random: np.random.Generator | None
) -> list[Ids]:
    """Sentence numbers, in `count` runs of about equal size; shuffled if `random` is given."""
    sentences = np.arange(len(sizes), dtype=np.int32)
    if random:
        random.shuffle(sentences)
    ends = np.cumsum(sizes[sentences])
    cuts = np.searchsorted(ends, np.linspace(0, ends[-1], count + 1)[1:-1], "right")
    # Long sentences can bring cuts together. Spread them, so that every run has a sentence.
    least = np.arange(1, count)
    spare = np.clip(np.maximum.accumulate(cuts - least), 0, len(sentences) - count)
    return np.split(sentences, least + spare)


@dataclass(frozen=True)
class Examples:
    """A shard that is in memory."""

    derivations: Derivations
    words: Ids  # LEADING_IDS, then every sentence's words

    @classmethod
    def from_treebank(
        cls, treebank: Iterable[Sequence[Step]], vocabulary: Vocabulary, inventory: Inventory
    ) -> "Examples":
        """A treebank is the case of one parse a sentence, of weight 1."""
        derivations = Derivations(inventory.table)
        words = list(LEADING_IDS)
        for steps in treebank:
            derivations.add(len(steps), [(inventory.encode(steps), 1.0)])
            words += vocabulary.input_ids([step.word for step in steps])
        return cls(derivations, np.array(words, np.int32))

    @property
    def text(self) -> Ids:
        return self.words[len(LEADING_IDS) :]

    def count(self, role: str) -> int:
        return int(self.derivations.event_counts(role).sum())

    def __len__(self) -> int:
        return len(self.derivations)

    def load(self, random: np.random.Generator) -> "Examples":
        return self

    def batches(
        self, role: str, count: int, random: np.random.Generator | None = None
    ) -> list[Ids]:
        return cut_into_batches(self.derivations.event_counts(role), count, random)

    def events(self, role: str, reader: ContextReader, sentences: Ids) -> Events:
        return Events(*self.derivations.read_events(role, reader, sentences, self.words))

    def with_text(self, events: Events, role: str, sentences: Ids) -> Events:
        """For a network that has an LSTM."""
        text, places = self.derivations.read_prefixes(role, sentences, self.words)
        return events._replace(text=text, places=places)

    def all_events(self, role: str) -> Events:
        """In the corpus's order, without their contexts."""
        sentences = np.arange(len(self.derivations), dtype=np.int32)
        return self.events(role, ContextReader([]), sentences)

    def outcome_frequencies(self, role: str, outcomes: int) -> Doubles:
        events = self.all_events(role)
        return np.bincount(events.outcomes, events.weights, outcomes).astype(np.float64)


class TrainingData(NamedTuple):
    train: Sequence[ParsedShard]
    held_out: Examples
    words: WordStatistics

    def count(self, role: str) -> int:
        return sum(shard.count(role) for shard in self.train)
