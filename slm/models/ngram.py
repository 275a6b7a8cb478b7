"""A back-off word n-gram model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from slm._native.backoff import histories
from slm.arrays import Doubles, Ids
from slm.blocks import TextBlock
from slm.models.protocol import LanguageModel, Scores
from slm.ngram.backoff import Backoff
from slm.text.normaliser import Normaliser
from slm.text.tokeniser import Tokeniser
from slm.text.vocabulary import END_ID, START_ID, UNKNOWN_ID, Vocabulary

History = tuple[int, ...]  # word ids, latest first, padded with -1 before `<s>`


@dataclass(eq=False)
class NgramModel(LanguageModel):
    normaliser: Normaliser
    tokeniser: Tokeniser | None
    vocabulary: Vocabulary
    backoff: Backoff  # its symbols are word ids, and its outcomes start at `</s>`
    training: Mapping[str, Any]  # a record of how it was made, which no score depends on

    def __post_init__(self) -> None:
        if len(self.backoff.unigrams) != len(self.vocabulary.symbols) - END_ID:
            raise ValueError("the table was made for other words")

    @property
    def order(self) -> int:
        return len(self.backoff.levels) + 1

    @property
    def method(self) -> str:
        return f"order:{self.order}"

    def prepare(self, threads: int) -> None:
        self.backoff.table  # noqa: B018

    def start(self) -> History:
        return (START_ID, *[-1] * self.order)[: self.order - 1]

    def advance(self, state: History, word: str) -> tuple[History, float]:
        (word_id,) = self.vocabulary.ids([word])
        return (word_id, *state)[:-1], self._logprob(state, word_id)

    def finish(self, state: History) -> float:
        return self._logprob(state, END_ID)

    def distribution(self, state: History) -> Doubles:
        return np.exp(self.backoff.table.distribution(_ids(*state)), dtype=np.float64)

    def score_block(self, block: TextBlock, threads: int) -> Scores:
        """On one thread: looking a word up takes less time than reading it."""
        words = block.ids(self.vocabulary)
        logprobs, matched = self.backoff.table.logprobs(
            histories(words, self.order - 1), words - END_ID
        )
        return Scores(logprobs.astype(np.float64), words == UNKNOWN_ID, matched + 1)

    def _logprob(self, state: History, word_id: int) -> float:
        return float(self.backoff.table.logprobs(_ids(*state), _ids(word_id - END_ID))[0][0])


def _ids(*values: int) -> Ids:
    return np.array(values, np.int32)
