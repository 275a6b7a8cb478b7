"""A cache: it wraps any model, and gives more probability to the words that were just used."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from slm._core.arrays import Doubles, Floats
from slm._core.ngram import Cache, CacheState
from slm.data.blocks import TextBlock
from slm.data.text.vocabulary import END_ID
from slm.lm.base import CompositeModel, LanguageModel, Scores
from slm.lm.container import Stored

DOCUMENT_WEIGHTS_SHAPE = (2, 9, 7)  # gates, features, estimates

State = tuple[Any, CacheState]  # the wrapped model's, and the cache's own


class CacheModel(CompositeModel):
    KIND = "cache"

    def __init__(
        self,
        model: LanguageModel,
        weights: Mapping[str, float],
        document_weights: Floats | None = None,
    ) -> None:
        """`weights` are those of the features of a sentence's own words, by name.

        `document_weights` are for `slm.lm.documents`, which adds the earlier sentences' words.
        """
        super().__init__([model])
        self.weights, self.document_weights = weights, document_weights
        self._cache = Cache(weights)

    @property
    def method(self) -> str:
        return f"{self.members[0].method}|repeats:yes"

    def without_cache(self) -> LanguageModel:
        return self.members[0].without_cache()

    def start(self) -> State:
        return self.members[0].start(), CacheState()

    def advance(self, state: State, word: str) -> tuple[State, float]:
        inner, history = state
        inner, logprob = self.members[0].advance(inner, word)
        (number,), spelling = self.vocabulary.ids([word]), self.spelling(word)
        after = inner, history.after(number, logprob - spelling)
        return after, self._cache.logprob(history, number, logprob - spelling) + spelling

    def finish(self, state: State) -> float:
        return self._cache.logprob(state[1], END_ID, self.members[0].finish(state[0]))

    def distribution(self, state: State) -> Doubles:
        return self._cache.distribution(state[1], self.members[0].distribution(state[0]))

    def from_members(self, block: TextBlock, scores: Sequence[Scores]) -> Scores:
        (own,) = scores
        logprobs = self._cache.score(block.ids(self.vocabulary), own.closed)
        return Scores(logprobs, own.unknown).with_spelling(own.spelling)

    def store(self) -> Stored:
        arrays = {} if self.document_weights is None else {"documents": self.document_weights}
        return Stored({"weights": self.weights}, arrays)

    @classmethod
    def restore(cls, stored: Stored, members: Sequence[LanguageModel]) -> "CacheModel":
        (model,) = members
        documents = stored.arrays.get("documents")
        if documents is not None and not (
            documents.shape == DOCUMENT_WEIGHTS_SHAPE and (np.abs(documents) <= 100).all()
        ):
            raise ValueError("the weights of a document's words are unknown or out of range")
        return cls(model, stored.fields["weights"], documents)
