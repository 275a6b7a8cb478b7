"""A model's states along a lattice's paths, each computed once."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from slm.data.text.vocabulary import UNKNOWN
from slm.tasks.rescoring.scoring import Judge, usable_logprob

# A tokeniser splits `mr.` unless a word follows, and on most paths one does.
_FOLLOWING_WORD = "x"


@dataclass(eq=False, slots=True)
class History:
    """Paths that reach the same History have the same future."""

    state: Any
    steps: dict[str, tuple["History", float]] = field(default_factory=dict)  # by token


class Histories:
    """Gives scores with the model's weight and unknown penalty applied."""

    def __init__(self, judge: Judge, weight: float, unknown_penalty: float) -> None:
        self._judge = judge
        self._model = judge.model
        self._weight = weight
        self._unknown_penalty = unknown_penalty
        self._tokens: dict[str, list[str]] = {"": []}
        self._by_state: dict[Any, History] = {}
        self.start = History(self._model.start())

    def advance(self, history: History, word: str) -> tuple[History, float]:
        """A lattice's word may be any number of the model's tokens."""
        if word not in self._tokens:
            self._tokens[word] = self._judge.tokens(f"{word} {_FOLLOWING_WORD}")[:-1]
        total = 0.0
        for token in self._tokens[word]:
            history, score = history.steps.get(token) or self._step(history, token)
            total += score
        return history, total

    def finish(self, history: History) -> float:
        return self._weight * usable_logprob(self._model.finish(history.state), False)

    def estimate(self, word: str) -> float:
        """A word's score when nothing is known of what comes before it."""
        return self.advance(self.advance(self.start, UNKNOWN)[0], word)[1]

    def _step(self, history: History, token: str) -> tuple[History, float]:
        state, logprob = self._model.advance(history.state, token)
        unknown = not self._model.knows(token)
        score = self._weight * usable_logprob(logprob, unknown) + self._unknown_penalty * unknown
        after = History(state)
        # An n-gram's states are equal when their last words are. Other models' need not hash.
        with suppress(TypeError):
            after = self._by_state.setdefault(state, after)
        history.steps[token] = after, score
        return after, score
