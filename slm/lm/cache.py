"""A cache: it wraps any model, and gives more probability to the words that were just used."""

from collections.abc import Mapping, Sequence
from typing import Any

from slm._core.arrays import Doubles
from slm._core.ngram import Cache, CacheState
from slm.data.blocks import TextBlock
from slm.data.text.vocabulary import END_ID
from slm.lm.base import CompositeModel, LanguageModel, Scores
from slm.lm.container import Stored

State = tuple[Any, CacheState]  # the wrapped model's, and the cache's own


class CacheModel(CompositeModel):
    KIND = "cache"

    def __init__(self, model: LanguageModel, weights: Mapping[str, float]) -> None:
        """`weights` are those of the features of a cached word, by name."""
        super().__init__([model])
        self.weights = weights
        self._cache = Cache(weights)

    @property
    def method(self) -> str:
        return f"{self.members[0].method}|repeats:yes"

    def start(self) -> State:
        return self.members[0].start(), CacheState()

    def advance(self, state: State, word: str) -> tuple[State, float]:
        inner, history = state
        inner, logprob = self.members[0].advance(inner, word)
        (number,) = self.vocabulary.ids([word])
        after = inner, history.after(number, logprob)
        return after, self._cache.logprob(history, number, logprob)

    def finish(self, state: State) -> float:
        return self._cache.logprob(state[1], END_ID, self.members[0].finish(state[0]))

    def distribution(self, state: State) -> Doubles:
        return self._cache.distribution(state[1], self.members[0].distribution(state[0]))

    def score_block(self, block: TextBlock, threads: int) -> Scores:
        logprobs, unknown, _ = self.members[0].score_block(block, threads)
        return Scores(self._cache.score(block.ids(self.vocabulary), logprobs), unknown)

    def store(self) -> Stored:
        return Stored({"weights": self.weights}, {})

    @classmethod
    def restore(cls, stored: Stored, members: Sequence[LanguageModel]) -> "CacheModel":
        (model,) = members
        return cls(model, stored.fields["weights"])
