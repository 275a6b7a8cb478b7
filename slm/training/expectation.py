"""The E step: each sentence's best parses, weighted by their posterior probabilities."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from slm._core.arrays import Doubles, Ids
from slm._core.search import Derivations, MoveTable
from slm.data.text.vocabulary import END_ID
from slm.lm.container import Stored
from slm.lm.structured import StructuredModel, parser_in
from slm.parallel.jobs import Job, Models
from slm.training.examples import LEADING_IDS, Examples
from slm.training.shards import TextShard, split_sentences


class Parses(NamedTuple):
    counts: Ids  # by sentence
    logprobs: Doubles  # by parse: log P(W, T)
    lengths: Ids  # by parse
    numbers: NDArray[Any]  # every parse's tags and moves in turn, in as few bytes as hold them

    def posteriors(self) -> tuple[Doubles, float]:
        """Each parse's P(W, T) / Σ P(W, T'), and the sentences' total of log Σ P(W, T')."""
        totals = np.logaddexp.reduceat(self.logprobs, np.cumsum(self.counts) - self.counts)
        return np.exp(self.logprobs - totals.repeat(self.counts)), float(totals.sum())

    def examples(
        self, text: Ids, moves: MoveTable, draw: np.random.Generator | None = None
    ) -> Examples:
        """With `draw`, each sentence has one parse, chosen by weight."""
        weights = self.posteriors()[0]
        firsts = np.cumsum(self.counts) - self.counts
        lasts = firsts + self.counts - 1
        if draw:
            # Each sentence's weights sum to 1, so sentence s spans (s, s + 1) of their running sum.
            points = np.arange(len(firsts)) + draw.random(len(firsts))
            firsts = lasts = np.searchsorted(np.cumsum(weights), points).clip(firsts, lasts)
            weights = np.ones(len(weights))
        ends = [0, *np.cumsum(self.lengths).tolist()]
        derivations = Derivations(moves)
        lengths = np.diff(np.flatnonzero(text == END_ID), prepend=-1) - 1
        for length, first, last in zip(
            lengths.tolist(), firsts.tolist(), lasts.tolist(), strict=True
        ):
            chosen = range(first, last + 1)
            derivations.add(
                length,
                [(self.numbers[ends[at] : ends[at + 1]].tolist(), weights[at]) for at in chosen],
            )
        return Examples(
            derivations, np.concatenate([LEADING_IDS, text[text != END_ID]], dtype=np.int32)
        )


def find_parses(model: StructuredModel, text: Ids, count: int, threads: int) -> Parses:
    """`text` is running text in the model's word ids."""
    found = model.search_each(
        lambda _, words: model.parse_ids(words, count), split_sentences(text), threads
    )
    parses = [parse for each in found for parse in each]
    numbers = np.concatenate([numbers for numbers, _ in parses])
    return Parses(
        np.array(list(map(len, found)), np.int32),
        np.array([logprob for _, logprob in parses]),
        np.array([len(numbers) for numbers, _ in parses], np.int32),
        numbers.astype(np.min_scalar_type(numbers.max())),
    )


@dataclass(frozen=True)
class Expectation(Job[Ids, Parses]):
    """A piece is a shard, in the parser's word ids."""

    NAME = "train"

    parses: int

    def run(self, models: Models, piece: Ids, threads: int) -> Parses:
        return find_parses(parser_in(models), piece, self.parses, threads)

    def content(self, piece: Ids) -> Any:
        return piece.tolist()

    def stored(self, answer: Parses) -> Stored:
        return Stored({}, answer._asdict())

    def restored(self, stored: Stored) -> Parses:
        return Parses(**stored.arrays)


@dataclass(frozen=True)
class ParsedText:
    """A shard whose text and parses are read when they are needed."""

    text: TextShard
    read_parses: Callable[[], Parses]
    moves: MoveTable
    draw: bool

    def __len__(self) -> int:
        return len(self.text)

    def count(self, role: str) -> int:
        return self.text.count(role)

    def load(self, random: np.random.Generator) -> Examples:
        return self.read_parses().examples(
            self.text.read(), self.moves, random if self.draw else None
        )
