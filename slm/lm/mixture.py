"""Models of any kind, interpolated word by word."""

import copy
import logging
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from slm._core.arrays import Doubles, Ids
from slm.data.blocks import TextBlock
from slm.data.text.vocabulary import END_ID, UNKNOWN_ID, Vocabulary
from slm.io.errors import InputError, SettingError
from slm.lm.base import CompositeModel, LanguageModel, OutsideModel, Scores
from slm.lm.container import Stored

WEIGHT_TOLERANCE = 1e-6
_MOST_ITERATIONS = 5000
_TOLERANCE = 1e-7  # nats a token
_SAMPLE_WORDS = 1000
_FEW_KNOWN = 0.5

Self = TypeVar("Self", bound="Ensemble")
States = tuple[Any, ...]  # by member

logger = logging.getLogger(__name__)


def mixed_logprobs(logprobs: Doubles, weights: ArrayLike) -> Doubles:
    """log Σ weight · probability for each token.  logprobs: (members, tokens)"""
    with np.errstate(divide="ignore"):
        mixed: Doubles = np.logaddexp.reduce(logprobs + np.log(weights)[:, None], axis=0)
    return mixed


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


class Ensemble(CompositeModel):
    """Models that were trained together and share a vocabulary, such as a parser and its LSTMs."""

    KIND = "ensemble"

    def __init__(
        self,
        members: Sequence[LanguageModel],
        weights: Sequence[float] | None = None,
        leader: int = 0,
    ) -> None:
        """Without `weights`, all are equal."""
        super().__init__(members, leader)
        count = len(members)
        self.weights = checked_weights([1 / count] * count if weights is None else weights, count)

    def with_weights(self: Self, weights: Sequence[float]) -> Self:
        model = copy.copy(self)
        model.weights = checked_weights(weights, len(self.members))
        return model

    @property
    def method(self) -> str:
        others = Counter(member.KIND for member in self.members[1:])
        return "|".join([self.members[0].method, *(f"{kind}s:{n}" for kind, n in others.items())])

    def start(self) -> States:
        return tuple(member.start() for member in self.members)

    def advance(self, state: States, word: str) -> tuple[States, float]:
        steps = [each.advance(own, word) for each, own in zip(self.members, state, strict=True)]
        logprobs = np.array([logprob for _, logprob in steps])
        logprobs -= [member.spelling(word) for member in self.members]
        mixed = self._mixed(logprobs + self._log_shares(word))
        return tuple(own for own, _ in steps), mixed + self.spelling(word)

    def _log_shares(self, word: str) -> Doubles | float:
        """How much of each member's probability for this word is the word's own."""
        return 0.0

    def finish(self, state: States) -> float:
        ends = [member.finish(own) for member, own in zip(self.members, state, strict=True)]
        return self._mixed(np.array(ends))

    def _mixed(self, logprobs: Doubles) -> float:
        return float(mixed_logprobs(logprobs[:, None], self.weights)[0])

    def distribution(self, state: States) -> Doubles:
        total = np.zeros(len(self.vocabulary.symbols) - END_ID)
        for weight, member, own in zip(self.weights, self.members, state, strict=True):
            total += weight * member.distribution(own)
        return total

    def from_members(self, block: TextBlock, scores: Sequence[Scores]) -> Scores:
        return self.combine(scores)

    def over_union(self, scores: Sequence[Scores]) -> Doubles:
        """The members' own scores as log probabilities of the whole's words: (members, tokens)"""
        return np.array([own.closed for own in scores])

    def combine(self, scores: Sequence[Scores]) -> Scores:
        """The whole's scores, from each member's own."""
        unknown = np.logical_and.reduce([own.unknown for own in scores])
        spellings = (own.spelling * unknown for own in scores if own.spelling is not None)
        mixed = Scores(mixed_logprobs(self.over_union(scores), self.weights), unknown)
        return mixed.with_spelling(next(spellings, None))

    def store(self) -> Stored:
        return Stored({"weights": self.weights}, {})

    @classmethod
    def restore(cls, stored: Stored, members: Sequence[LanguageModel]) -> "Ensemble":
        if any(member.vocabulary.words != members[0].vocabulary.words for member in members):
            raise ValueError("its members have different words")
        return cls(members, list(stored.fields["weights"]))


class MixtureModel(Ensemble):
    """Any models that a user has chosen. Its vocabulary is the union of theirs.

    A member shares its `<unk>` probability equally between `<unk>` and the words that it lacks.
    `names` are what messages and tables call the members.
    """

    KIND = "mixture"

    def __init__(
        self,
        members: Sequence[LanguageModel],
        weights: Sequence[float] | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        if not members:
            raise SettingError("there is nothing to mix", "Give some models")
        self.names = tuple(names or (f"model {number + 1}" for number in range(len(members))))
        if len(self.names) != len(members):
            raise ValueError("each member needs one name")
        super().__init__(members, weights, self._choose_leader(members))
        words = dict.fromkeys(word for member in members for word in member.vocabulary.words)
        self._union = Vocabulary(list(words))
        self._sharers = np.array(
            [1 + self.vocabulary.size - member.vocabulary.size for member in members]
        )

    def _choose_leader(self, members: Sequence[LanguageModel]) -> int:
        """The member whose tokens all will read."""
        stored = [at for at, member in enumerate(members) if _stores_normaliser(member)]
        for at in stored:
            first, other = members[stored[0]].normaliser, members[at].normaliser
            if first.name != other.name:
                raise InputError(
                    f"{self.names[stored[0]]} and {self.names[at]} normalise text differently "
                    f"({first.name} and {other.name}), so they cannot be mixed word by word",
                    "Build the n-gram with `slm ngram --like MODEL`, "
                    "or combine sentence scores with `slm rescore --with`",
                )
        return stored[0] if stored else 0

    @property
    def vocabulary(self) -> Vocabulary:  # type: ignore[override]
        return self._union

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

    @property
    def method(self) -> str:
        parts = zip(self.weights, self.members, strict=True)
        methods = (f"{weight:.4g}({member.method.replace('|', ',')})" for weight, member in parts)
        return f"mix:{'+'.join(methods)}"

    def _log_shares(self, word: str) -> Doubles:
        lacking = np.array([not member.knows(word) for member in self.members])
        shares: Doubles = lacking * -np.log(self._sharers)
        return shares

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

    def over_union(self, scores: Sequence[Scores]) -> Doubles:
        shares = zip(scores, np.log(self._sharers), strict=True)
        return np.array([own.closed - own.unknown * share for own, share in shares])

    def store(self) -> Stored:
        names = [Path(name).name for name in self.names]
        return Stored({"names": names, "weights": self.weights}, {})

    @classmethod
    def restore(cls, stored: Stored, members: Sequence[LanguageModel]) -> "MixtureModel":
        return cls(members, stored.fields["weights"], list(map(str, stored.fields["names"])))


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
        return [model.without_speller()]
    return [simple for member in model.members for simple in simple_members(member)]


def _stores_normaliser(model: LanguageModel) -> bool:
    return not all(isinstance(member, OutsideModel) for member in simple_members(model))
