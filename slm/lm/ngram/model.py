"""A back-off word n-gram model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from slm._core.arrays import Doubles, Ids
from slm._core.ngram import NgramTrie
from slm.data.blocks import TextBlock
from slm.data.contexts import MAX_ITEMS
from slm.data.text.normaliser import Normaliser
from slm.data.text.tokeniser import Tokeniser
from slm.data.text.vocabulary import END_ID, START_ID, UNKNOWN_ID, Vocabulary
from slm.lm.base import LanguageModel, Scores, restore_text_rules
from slm.lm.container import Stored
from slm.lm.ngram.backoff import Backoff

History = tuple[int, ...]  # word ids, latest first, padded with -1 before `<s>`


@dataclass(eq=False)
class NgramModel(LanguageModel):
    KIND = "ngram"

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

    @cached_property
    def _trie(self) -> NgramTrie:
        """Making it checks the table's ids and shapes."""
        return NgramTrie(self.backoff.unigrams, self.backoff.levels)

    def prepare(self, threads: int) -> None:
        self._trie  # noqa: B018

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
        logprobs, orders = self._trie.score(words)
        return Scores(logprobs, words == UNKNOWN_ID, orders)

    def store(self) -> Stored:
        fields = {"vocabulary": self.vocabulary.words, "order": self.order}
        return Stored({**fields, "training": self.training}, self.backoff.arrays())

    @staticmethod
    def restore(stored: Stored, members: Sequence[LanguageModel]) -> "NgramModel":
        backoff = Backoff.restore(stored.arrays, int(stored.fields["order"]) - 1)
        if len(backoff.levels) > MAX_ITEMS:
            raise ValueError("the table has too many levels")
        record = dict(stored.fields["training"])
        model = NgramModel(*restore_text_rules(stored.fields), backoff, record)
        model.prepare(1)  # which checks the table
        return model

    def _logprob(self, state: History, word_id: int) -> float:
        # The trie puts <s> first, where it is out of reach unless the history has it too.
        before = (word for word in reversed(state) if word > START_ID)
        return float(self._trie.score(_ids(*before, word_id))[0][-1])


def _ids(*values: int) -> Ids:
    return np.array(values, np.int32)
