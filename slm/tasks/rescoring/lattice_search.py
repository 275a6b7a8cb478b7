"""Beam search over a lattice, node by node, with the models' incremental states."""

import heapq
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from slm._core.machine import stop_if_cancelled
from slm.data.text.vocabulary import UNKNOWN
from slm.io.errors import InputError
from slm.tasks.rescoring.hotwords import Hotwords, Words
from slm.tasks.rescoring.lattice import Lattice
from slm.tasks.rescoring.nbest import Hypothesis
from slm.tasks.rescoring.scorer import Scorer, usable_logprob
from slm.tasks.rescoring.weights import Weights
from slm.tasks.wer.subwords import has_pieces

MAX_PATHS_AT_A_NODE = 20_000
MAX_STEPS = 2_000_000  # of a path along an arc, in one lattice; each may keep some kilobytes
_TRIED_FOR_EACH_KEPT = 3
# A tokeniser splits `mr.` unless a word follows, and on most paths one does.
_FOLLOWING_WORD = "x"


class Pruning(NamedTuple):
    beam: float = 15.0  # in nats of the language models
    paths: float = 20  # kept at each node


NO_PRUNING = Pruning(math.inf, math.inf)


def best_paths(
    lattice: Lattice,
    scorers: Sequence[Scorer],
    weights: Weights,
    pruning: Pruning,
    varied: bool,
    hotwords: Hotwords | None = None,
) -> list[Hypothesis]:
    """The best path and its nearest rivals. If `varied`, also rivals that could never win."""
    if scorers and has_pieces(" ".join(lattice.words)):  # the models can read only whole paths
        return best_paths(lattice, [], Weights((), (), 0.0, weights.old_lm_weight), pruning, True)
    search = _Search(lattice, scorers, weights, pruning, hotwords)
    paths = search.run(pruning.paths, recombine=True)
    if varied:
        limit = Pruning().paths if math.isinf(pruning.paths) else pruning.paths
        paths += search.run(limit, recombine=False)
    distinct: dict[int, Hypothesis] = {}
    for path in paths:
        text = search.texts.spelled(path.text)
        distinct.setdefault(path.text, Hypothesis(text, path.score, path.old_lm))
    return list(distinct.values())


def first_pass_best(lattice: Lattice) -> Hypothesis:
    paths = best_paths(lattice, [], Weights((), ()), Pruning(), varied=False)
    return max(paths, key=lambda path: path.first_pass)


@dataclass(eq=False, slots=True)
class _State:
    """A state of a model. Paths that reach the same one can be recombined."""

    of_model: Any
    steps: dict[str, tuple["_State", float]] = field(default_factory=dict)  # by token


class _WeightedModel:
    """A model with its weight and unknown penalty applied, which computes each state once."""

    def __init__(self, scorer: Scorer, weight: float, unknown_penalty: float) -> None:
        self._scorer = scorer
        self._model = scorer.model
        self._weight = weight
        self._unknown_penalty = unknown_penalty
        self._tokens: dict[str, list[str]] = {"": []}
        self._by_state: dict[Any, _State] = {}
        self.start = _State(self._model.start())

    def advance(self, state: _State, word: str) -> tuple[_State, float]:
        """A lattice's word may be any number of the model's tokens."""
        if word not in self._tokens:
            self._tokens[word] = self._scorer.tokens(f"{word} {_FOLLOWING_WORD}")[:-1]
        total = 0.0
        for token in self._tokens[word]:
            state, score = state.steps.get(token) or self._step(state, token)
            total += score
        return state, total

    def finish(self, state: _State) -> float:
        return self._weight * usable_logprob(self._model.finish(state.of_model), False)

    def estimate(self, word: str) -> float:
        """A word's score when nothing is known of what comes before it."""
        return self.advance(self.advance(self.start, UNKNOWN)[0], word)[1]

    def _step(self, state: _State, token: str) -> tuple[_State, float]:
        following, logprob = self._model.advance(state.of_model, token)
        unknown = not self._model.knows(token)
        logprob = usable_logprob(logprob, unknown, self._model.spelling(token))
        score = self._weight * logprob + self._unknown_penalty * unknown
        after = _State(following)
        # An n-gram's states are equal when their last words are. Other models' need not hash.
        with suppress(TypeError):
            after = self._by_state.setdefault(following, after)
        state.steps[token] = after, score
        return after, score


class _Boosts:
    """Hot words, which the search takes for one more model."""

    def __init__(self, hotwords: Hotwords) -> None:
        self._hotwords, self.start = hotwords, _State(())
        self._by_words: dict[Words, _State] = {(): self.start}

    def advance(self, state: _State, word: str) -> tuple[_State, float]:
        if word not in state.steps:
            begun, boost = self._hotwords.advance(state.of_model, word)
            state.steps[word] = self._by_words.setdefault(begun, _State(begun)), boost
        return state.steps[word]

    def finish(self, state: _State) -> float:
        return 0.0

    def estimate(self, word: str) -> float:
        return self.advance(self.start, word)[1]


class _Path(NamedTuple):
    total: float
    states: tuple[_State, ...]
    text: int  # its number among the search's texts
    score: float
    old_lm: float


class _Texts:
    """Numbers the paths' texts, so that a step does not copy all that came before. 0 is empty."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[int, str], int] = {}
        self._last_steps = [(0, "")]

    def followed_by(self, text: int, words: str) -> int:
        for word in words.split(" "):
            step = text, word
            text = self._numbers.setdefault(step, len(self._last_steps))
            if text == len(self._last_steps):
                self._last_steps.append(step)
        return text

    def spelled(self, text: int) -> str:
        words = []
        while text:
            text, word = self._last_steps[text]
            words.append(word)
        return " ".join(reversed(words)).lstrip(" ")


class _Search:
    def __init__(
        self,
        lattice: Lattice,
        scorers: Sequence[Scorer],
        weights: Weights,
        pruning: Pruning,
        hotwords: Hotwords | None,
    ) -> None:
        self._lattice = lattice
        self.texts = _Texts()
        self._steps = 0
        self._models: list[_WeightedModel | _Boosts] = [
            _WeightedModel(*each)
            for each in zip(scorers, weights.lm_weights, weights.unknown_penalties, strict=True)
            if any(each[1:])
        ]
        self._models += [_Boosts(hotwords)] if hotwords else []
        self._beam = pruning.beam * max(sum(weights.lm_weights), lattice.lm_scale)
        self._sources: list[int] = lattice.sources.tolist()
        self._scores: list[float] = lattice.scores.tolist()
        self._old_lm: list[float] = lattice.old_lm.tolist()
        fixed = lattice.scores + weights.old_lm_weight * lattice.old_lm
        fixed += weights.word_penalty * np.array(list(map(bool, lattice.words)))
        self._fixed: list[float] = fixed.tolist()

        estimates = {
            word: sum(model.estimate(word) for model in self._models)
            for word in dict.fromkeys(lattice.words)
        }
        self._targets: list[int] = lattice.targets.tolist()
        self._entering: list[list[int]] = [[] for _ in range(self._targets[-1] + 1)]
        self._leaving: list[list[int]] = [[] for _ in self._entering]
        # For each arc, an estimate of the best score from its source, through it, to the end.
        self._lookahead = [0.0] * lattice.size
        ahead = [-math.inf] * self._targets[-1] + [0.0]
        for arc in reversed(range(lattice.size)):
            source, target = self._sources[arc], self._targets[arc]
            self._lookahead[arc] = self._fixed[arc] + estimates[lattice.words[arc]] + ahead[target]
            ahead[source] = max(ahead[source], self._lookahead[arc])
            self._entering[target].append(arc)
            self._leaving[source].append(arc)
        for arcs in self._entering:
            arcs.reverse()

    def run(self, limit: float, recombine: bool) -> list[_Path]:
        """Whole paths, best first. To `recombine` is to keep the best of those in one state."""
        paths = [[_Path(0.0, tuple(model.start for model in self._models), 0, 0.0, 0.0)]]
        # The arcs from finished nodes to unfinished ones, best first: every path crosses one.
        frontier: list[tuple[float, int]] = []
        last = len(self._entering) - 1
        for node in range(1, last + 1):
            for best in paths[-1][:1]:
                for arc in self._leaving[node - 1]:
                    heapq.heappush(
                        frontier, (-best.total - self._lookahead[arc], self._targets[arc])
                    )
            while frontier[0][1] < node:
                heapq.heappop(frontier)
            promising = self._promising(paths, node, -frontier[0][0] - self._beam)
            arrivals = self._arrivals(promising, _TRIED_FOR_EACH_KEPT * limit, recombine)
            if node == last:
                arrivals = list(map(self._finished, arrivals))
            arrivals.sort(key=itemgetter(0), reverse=True)
            paths.append(arrivals[: int(min(limit, len(arrivals)))])
        return paths[-1]

    def _promising(
        self, paths: list[list[_Path]], node: int, floor: float
    ) -> list[tuple[float, _Path, int]]:
        """The ways into a node that are within the beam, best first, before any model is asked."""
        ways = []
        for arc in self._entering[node]:
            for path in paths[self._sources[arc]]:
                promise = path.total + self._lookahead[arc]
                if promise < floor:
                    break
                ways.append((promise, path, arc))
        return sorted(ways, key=itemgetter(0), reverse=True)

    def _arrivals(
        self, ways: Iterable[tuple[float, _Path, int]], limit: float, recombine: bool
    ) -> list[_Path]:
        kept: dict[object, _Path] = {}
        for _, before, arc in ways:
            path = self._extended(before, arc)
            key = path.states if recombine else path.text
            if key not in kept or path.total > kept[key].total:
                kept[key] = path
            if len(kept) >= limit:
                break
            if len(kept) > MAX_PATHS_AT_A_NODE:
                raise self._too_large(f"{MAX_PATHS_AT_A_NODE:,} paths at one node")
        return list(kept.values())

    def _too_large(self, amount: str) -> InputError:
        return InputError(
            f"the search of the lattice {self._lattice.id!r} needs over {amount}",
            "Leave out --no-prune, or use a smaller --lattice-paths or --lattice-beam",
            self._lattice.path,
        )

    def _extended(self, path: _Path, arc: int) -> _Path:
        stop_if_cancelled()
        self._steps += 1
        if self._models and self._steps > MAX_STEPS:
            raise self._too_large(f"{MAX_STEPS:,} steps")
        total, states, text = path.total + self._fixed[arc], path.states, path.text
        if word := self._lattice.words[arc]:
            steps = [
                model.advance(state, word)
                for model, state in zip(self._models, states, strict=True)
            ]
            total += sum(score for _, score in steps)
            states = tuple(state for state, _ in steps)
            text = self.texts.followed_by(text, word)
        return _Path(
            total, states, text, path.score + self._scores[arc], path.old_lm + self._old_lm[arc]
        )

    def _finished(self, path: _Path) -> _Path:
        ends = (model.finish(state) for model, state in zip(self._models, path.states, strict=True))
        return path._replace(total=path.total + sum(ends))
