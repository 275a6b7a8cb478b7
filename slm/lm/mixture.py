"""Models of any kind, interpolated word by word."""

import copy
import logging
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from slm._core.arrays import Doubles, Ids
from slm.data.blocks import TextBlock
from slm.data.text.vocabulary import END_ID, UNKNOWN_ID, Vocabulary
from slm.io.errors import InputError, SettingError
from slm.lm.base import LanguageModel, OutsideModel, Scores

WEIGHT_TOLERANCE = 1e-6
_SAMPLE_WORDS = 1000
_FEW_KNOWN = 0.5

States = tuple[Any, ...]  # by member

logger = logging.getLogger(__name__)


def mixed_logprobs(logprobs: Doubles, weights: ArrayLike) -> Doubles:
    """log Σ weight · probability for each token.  logprobs: (members, tokens)"""
    with np.errstate(divide="ignore"):
        mixed: Doubles = np.logaddexp.reduce(logprobs + np.log(weights)[:, None], axis=0)
    return mixed


class MixtureModel(LanguageModel):
    """Its vocabulary is the union of its members'.

    A member shares its `<unk>` probability equally between `<unk>` and the words that it lacks.
    Without `weights`, all are equal. `names` are what messages and tables call the members.
    """

    def __init__(
        self,
        members: Sequence[LanguageModel],
        weights: Sequence[float] | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        if not members:
            raise SettingError("there is nothing to mix", "Give some models")
        self.members = tuple(members)
        count = len(members)
        self.weights = checked_weights([1 / count] * count if weights is None else weights, count)
        self.names = tuple(names or (f"model {number + 1}" for number in range(count)))
        if len(self.names) != count:
            raise ValueError("each member needs one name")
        self._leader = self._choose_leader()
        leader = self.members[self._leader]
        self.normaliser, self.tokeniser = leader.normaliser, leader.tokeniser
        words = dict.fromkeys(word for member in members for word in member.vocabulary.words)
        self.vocabulary = Vocabulary(list(words))
        self._sharers = np.array(
            [1 + self.vocabulary.size - member.vocabulary.size for member in members]
        )

    def _choose_leader(self) -> int:
        """The member whose tokens all will read."""
        stored = [at for at, member in enumerate(self.members) if _stores_normaliser(member)]
        for at in stored:
            first, other = self.members[stored[0]].normaliser, self.members[at].normaliser
            if first != other:
                raise InputError(
                    f"{self.names[stored[0]]} and {self.names[at]} normalise text differently "
                    f"({first.name} and {other.name}), so they cannot be mixed word by word",
                    "Build the n-gram with `slm ngram --like MODEL`, "
                    "or combine sentence scores with `slm rescore --with`",
                )
        return stored[0] if stored else 0

    @property
    def vocabularies_differ(self) -> bool:
        return bool(self._sharers.max() > 1)

    def report_differences(self) -> None:
        """Logs what someone who has just chosen these members should know."""
        sample = self.members[self._leader].vocabulary.words[:_SAMPLE_WORDS]
        for name, member in zip(self.names, self.members, strict=True):
            known = sum(map(member.knows, sample))
            if not _stores_normaliser(member) and known < _FEW_KNOWN * len(sample):
                logger.warning(
                    "%s gets the tokens of %s, and knows few of them (%.0f%% of a sample). If the "
                    "two spell words differently, use `slm ngram --like` or `slm rescore --with`.",
                    name,
                    self.names[self._leader],
                    100 * known / len(sample),
                )
        if self.vocabularies_differ:
            logger.info(
                "The vocabularies differ (%s words). The mixture has their union (%s), and each "
                "model shares its <unk> probability with the words that it lacks.",
                "; ".join(f"{member.vocabulary.size:,}" for member in self.members),
                f"{self.vocabulary.size:,}",
            )

    def with_weights(self, weights: Sequence[float]) -> "MixtureModel":
        model = copy.copy(self)
        model.weights = checked_weights(weights, len(self.members))
        return model

    def with_search(self, depth: int | None, threshold: float | None) -> "MixtureModel":
        model = copy.copy(self)
        model.members = tuple(member.with_search(depth, threshold) for member in self.members)
        return model

    @property
    def method(self) -> str:
        parts = zip(self.weights, self.members, strict=True)
        methods = (f"{weight:.4g}({member.method.replace('|', ',')})" for weight, member in parts)
        return f"mix:{'+'.join(methods)}"

    def prepare(self, threads: int) -> None:
        for member in self.members:
            member.prepare(threads)

    def start(self) -> States:
        return tuple(member.start() for member in self.members)

    def advance(self, state: States, word: str) -> tuple[States, float]:
        steps = [each.advance(own, word) for each, own in zip(self.members, state, strict=True)]
        lacking = np.array([not member.knows(word) for member in self.members])
        logprobs = np.array([logprob for _, logprob in steps]) - lacking * np.log(self._sharers)
        return tuple(own for own, _ in steps), self._mixed(logprobs)

    def finish(self, state: States) -> float:
        ends = [member.finish(own) for member, own in zip(self.members, state, strict=True)]
        return self._mixed(np.array(ends))

    def _mixed(self, logprobs: Doubles) -> float:
        return float(mixed_logprobs(logprobs[:, None], self.weights)[0])

    def distribution(self, state: States) -> Doubles:
        total = np.zeros(len(self.vocabulary.symbols) - END_ID)
        for at, member in enumerate(self.members):
            probabilities = self.weights[at] * member.distribution(state[at])
            probabilities[UNKNOWN_ID - END_ID] /= self._sharers[at]
            total += probabilities[self._outcomes[at]]
        return total

    @cached_property
    def _outcomes(self) -> list[Ids]:
        """For each member, its outcome for each of the mixture's."""
        words = self.vocabulary.words
        return [
            np.array([END_ID, UNKNOWN_ID, *member.vocabulary.ids(words)], np.int32) - END_ID
            for member in self.members
        ]

    def score_block(self, block: TextBlock, threads: int) -> Scores:
        return self.combine([member.score_block(block, threads) for member in self.members])

    def over_union(self, scores: Sequence[Scores]) -> Doubles:
        """The members' own scores as log probabilities of the mixture's words: (members, tokens)"""
        shares = zip(scores, np.log(self._sharers), strict=True)
        return np.array([own.logprobs - own.unknown * share for own, share in shares])

    def combine(self, scores: Sequence[Scores]) -> Scores:
        """The mixture's scores, from each member's own."""
        unknown = np.logical_and.reduce([own.unknown for own in scores])
        return Scores(mixed_logprobs(self.over_union(scores), self.weights), unknown)


def checked_weights(weights: Sequence[float], members: int) -> tuple[float, ...]:
    if len(weights) != members:
        raise SettingError(
            f"the number of weights is {len(weights)}, and of models {members}",
            "Give a weight for each model",
        )
    for weight in weights:
        if not 0 <= weight <= 1:
            raise SettingError(f"a model's weight cannot be {weight:g}", "Make it from 0 to 1")
    if abs(sum(weights) - 1) > WEIGHT_TOLERANCE:
        raise SettingError(f"the weights sum to {sum(weights):g}", "Make them sum to 1")
    return tuple(map(float, weights))


def simple_members(model: LanguageModel) -> list[LanguageModel]:
    """The model itself, or all that a mixture is made of, however deeply it is nested."""
    if not isinstance(model, MixtureModel):
        return [model]
    return [simple for member in model.members for simple in simple_members(member)]


def _stores_normaliser(model: LanguageModel) -> bool:
    return not all(isinstance(member, OutsideModel) for member in simple_members(model))


_MOST_ITERATIONS = 5000


_TOLERANCE = 1e-7  # nats a token


def fit_weights(logprobs: Doubles) -> list[float]:
    """The weights of greatest likelihood, by EM.  logprobs: (members, tokens)"""
    probabilities = np.exp(logprobs - logprobs.max(axis=0))
    weights = np.full(len(logprobs), 1 / len(logprobs))
    for _ in range(_MOST_ITERATIONS):
        # Not by BLAS, whose sums depend on its threads.
        gains = (probabilities / np.einsum("m,mt->t", weights, probabilities)).mean(axis=1)
        weights *= gains
        # The likelihood is concave, so this bounds what any weights could still gain.
        if gains.max() - 1 < _TOLERANCE:
            break
    return list(map(float, weights / weights.sum()))
