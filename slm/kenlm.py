"""The kenlm package's interface, for any of slm's models: `from slm import kenlm`."""

import os
from collections.abc import Iterator
from enum import IntEnum
from functools import total_ordering
from typing import Any, NamedTuple

from slm._core.ngram import KenlmCalls, KenlmState
from slm.api import model as api
from slm.api.matching import without_context
from slm.data.text.vocabulary import END, END_ID, START, START_ID, UNKNOWN_ID
from slm.io.errors import SlmError
from slm.lm.ngram.kenlm_binary import KenlmModel
from slm.lm.ngram.model import NgramModel

__all__ = [
    "ARPALoadComplain",
    "Config",
    "FullScoreReturn",
    "LanguageModel",
    "LoadMethod",
    "Model",
    "State",
]

LoadMethod = IntEnum(
    "LoadMethod", "LAZY POPULATE_OR_LAZY POPULATE_OR_READ READ PARALLEL_READ", start=0
)
ARPALoadComplain = IntEnum("ARPALoadComplain", "ALL EXPENSIVE NONE", start=0)


class Config:
    """Its settings are accepted, and change nothing: a model file is always mapped."""

    def __init__(self) -> None:
        self.load_method = LoadMethod.LAZY
        self.show_progress = True
        self.arpa_complain = ARPALoadComplain.ALL


class FullScoreReturn(NamedTuple):
    log_prob: float
    ngram_length: int
    oov: bool


@total_ordering
class State(KenlmState):
    __slots__ = ()

    def __lt__(self, other: "State") -> bool:
        """Any fixed order will do, for breaking ties in a heap."""
        return hash(self) < hash(other)


class _Position(NamedTuple):
    """The state of a model that has no trie of its own."""

    state: api.State
    length: int  # of the n-gram that the next word ends

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Position) and self.state == other.state

    def __hash__(self) -> int:
        return hash(self.state)


class Model(KenlmCalls):
    def __init__(self, path: Any, config: Config | None = None) -> None:
        """As in kenlm, a file that cannot be loaded raises OSError."""
        try:
            self._model = api.Model(os.fsdecode(path))
        except SlmError as error:
            raise OSError(f"Cannot read model {error}") from error
        self.path = os.fsencode(os.path.abspath(path))  # noqa: PTH100
        self._name = os.fsdecode(self.path if os.path.exists(path) else path)  # noqa: PTH110
        self.order = self._model.order
        inner = self._model._model
        self._trie = (
            inner.trie if isinstance(inner, NgramModel) and inner.takes_plain_text else None
        )
        self._binary = inner if isinstance(inner, KenlmModel) else None
        if self._trie:
            self._attach(self._trie)

    def perplexity(self, sentence: str | bytes) -> float:
        return float(10 ** (-self.score(sentence) / (len(_split(sentence)) + 1)))

    def full_scores(
        self, sentence: str, bos: bool = True, eos: bool = True
    ) -> Iterator[tuple[float, int, bool]]:
        if not (self._trie or self._binary):
            yield from self._model.full_scores(sentence, bos, eos)
            return
        state = State()
        (self.BeginSentenceWrite if bos else self.NullContextWrite)(state)
        for word in _split(sentence) + [END] * bool(eos):
            yield self._full_step(state, word, state)

    def BaseFullScore(self, in_state: State, word: str, out_state: State) -> FullScoreReturn:
        return FullScoreReturn(*self._full_step(in_state, word, out_state))

    def __contains__(self, word: object) -> bool:
        if self._trie and isinstance(word, str | bytes):
            return self._id_of(word) != UNKNOWN_ID
        if self._binary and isinstance(word, str):
            return word in (START, END) or self._binary.knows(word)
        return word in self._model

    def __repr__(self) -> str:
        return f"<Model from {os.path.basename(self.path)!r}>"  # noqa: PTH119

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._name,)

    # The compiled methods call these for whatever they cannot do at once.

    def _score(self, sentence: str, bos: bool, eos: bool) -> float:
        if self._trie or self._binary:
            return sum(score for score, _, _ in self.full_scores(sentence, bos, eos))
        return self._model.score(sentence, bos, eos)

    def _id_of(self, word: str | bytes) -> int:
        assert self._trie
        text = word.decode(errors="replace") if isinstance(word, bytes) else word
        return {START: START_ID, END: END_ID}.get(text) or self._trie.word_id(text)

    def _start(self, bos: bool) -> Any:
        if self._binary:
            return self._binary.start(bos)
        model = self._model._model
        inner = model.start() if bos else without_context(model)
        return _Position(api.State(model, model, inner), 1 + bos)

    def _step(self, before: State, word: str, after: State) -> tuple[float, int, bool]:
        position = self._start(False) if before._other is None else before._other
        if self._binary:
            after._other, score = self._binary.step(position, word)
            return score
        state, length = position
        state, logprob10 = self._model.advance(state, word)
        after._other = _Position(state, length + 1)
        return logprob10, min(length, self.order), word not in self._model


LanguageModel = Model


def _split(sentence: str | bytes) -> list[str]:
    data = sentence if isinstance(sentence, bytes) else sentence.encode()
    return [word.decode(errors="replace") for word in data.split()]
