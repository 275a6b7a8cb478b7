"""The weights of a hypothesis's features: their defaults, and the file that keeps them."""

import json
import math
import shlex
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from slm._core.arrays import Doubles
from slm.io import atomic_output, display_name, read_lines
from slm.io.errors import InputError
from slm.io.json_values import json_values

# The new models should count for less than the language model that the decoder was tuned with.
DEFAULT_LM_SHARE = 0.3
# With no speller, an unknown word gets the probability of `<unk>`, shared among this many words.
UNSEEN_WORDS = 100_000
UNKNOWN_SHARE = -math.log(UNSEEN_WORDS)

# The places of features and their weights. Each model has a log probability and an unknown count.
FIXED, OLD_LM, WORDS = range(3)
FIRST_MODEL = 3
# Named features follow: this one, and the decoder's own columns of scores.
HOTWORDS = "hotwords"


class Weights(NamedTuple):
    """Among those that a user gives, NaN stands for one that is left to be filled in or tuned."""

    lm_weights: tuple[float, ...]
    unknown_penalties: tuple[float, ...]
    word_penalty: float = 0.0
    old_lm_weight: float = 1.0
    features: tuple[tuple[str, float], ...] = ()

    @property
    def logprobs(self) -> slice:
        return slice(FIRST_MODEL, FIRST_MODEL + 2 * len(self.lm_weights), 2)

    @property
    def unknowns(self) -> slice:
        return slice(FIRST_MODEL + 1, self.logprobs.stop, 2)

    def moved_to(self, vector: Doubles) -> "Weights":
        values = (vector + 0.0).tolist()  # no negative zeros
        named = zip(dict(self.features), values[self.logprobs.stop :], strict=True)
        models = tuple(values[self.logprobs]), tuple(values[self.unknowns])
        return Weights(*models, values[WORDS], values[OLD_LM], tuple(named))

    def with_features(self, features: Mapping[str, float]) -> "Weights":
        """Those that it has already keep their weights."""
        own = dict(self.features)
        return self._replace(features=tuple((own | dict(features) | own).items()))

    @property
    def vector(self) -> Doubles:
        pairs = zip(self.lm_weights, self.unknown_penalties, strict=True)
        named = dict(self.features).values()
        return np.array([1.0, self.old_lm_weight, self.word_penalty, *chain(*pairs), *named])

    def to_json(self) -> dict[str, Any]:
        first, *others = (
            {"lm_weight": weight, "unknown_penalty": penalty}
            for weight, penalty in zip(self.lm_weights, self.unknown_penalties, strict=True)
        )
        shared = {"word_penalty": self.word_penalty, "old_lm_weight": self.old_lm_weight}
        named = {"features": dict(self.features)} if self.features else {}
        return {**first, **shared, "with": others, **named}

    def as_flags(self) -> str:
        flags = [f"--lm-weight {weight:.4g}" for weight in self.lm_weights]
        flags += [f"--unknown-penalty {penalty:.4g}" for penalty in self.unknown_penalties]
        flags.append(f"--word-penalty {self.word_penalty:.4g}")
        if self.old_lm_weight != 1:
            flags.append(f"--old-lm-weight {self.old_lm_weight:.4g}")
        for name, weight in self.features:
            flags += [f"--feature-weight {shlex.quote(f'{name}={weight:.4g}')}"] * bool(weight)
        return " ".join(flags)

    def filled_from(self, other: "Weights") -> "Weights":
        """A named feature that neither weighs gets 0."""
        theirs = dict(other.features)
        own = self.with_features(theirs)
        other = other._replace(features=tuple((x, theirs.get(x, 0.0)) for x, _ in own.features))
        return own.moved_to(np.where(np.isnan(own.vector), other.vector, own.vector))

    def with_defaults(self, total_lm_weight: float, spelled: Sequence[bool] = ()) -> "Weights":
        """The models weigh alike, and each one's unknown penalty follows its weight."""
        first = self.lm_weights[0]
        usual = total_lm_weight / len(self.lm_weights) if math.isnan(first) else first
        weights = tuple(usual if math.isnan(weight) else weight for weight in self.lm_weights)
        return self.filled_from(Weights(weights, tuple(unknown_shares(spelled) * weights)))


def unknown_shares(spelled: Sequence[bool]) -> Doubles:
    """For each model, what its score of an unknown word lacks: nothing, if it has a speller."""
    return np.where(spelled or [False], 0.0, UNKNOWN_SHARE)


def weighted(features: Doubles, vector: Doubles) -> Doubles:
    """Column by column, so that equal rows get equal totals, which BLAS does not promise."""
    totals = np.zeros(len(features))
    for column, weight in zip(features.T, vector, strict=True):
        totals += weight * column
    return totals


def save_weights(weights: Weights, path: str) -> None:
    with atomic_output(path) as stream:
        stream.write(json.dumps(weights.to_json(), indent=2).encode() + b"\n")


def load_weights(path: str, models: int) -> Weights:
    """From `save_weights`, or from a whole `rescore --json` report."""
    name = display_name(path)
    values = [value for _, value in json_values(read_lines(path), name)]
    try:
        (saved,) = values
        saved = saved.get("weights", saved)
        each = [saved, *saved.get("with", [])]
        weights = Weights(
            tuple(float(model["lm_weight"]) for model in each),
            tuple(float(model["unknown_penalty"]) for model in each),
            float(saved["word_penalty"]),
            float(saved.get("old_lm_weight", 1)),
            tuple((name, float(weight)) for name, weight in saved.get("features", {}).items()),
        )
        if not np.isfinite(weights.vector).all():
            raise ValueError
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError):
        raise InputError(
            "this is not a file of weights: it needs the numbers lm_weight, unknown_penalty "
            "and word_penalty",
            "Give a file that --save-weights wrote",
            name,
        ) from None
    if len(each) != models:
        raise InputError(
            f"these weights are for {len(each) - 1} --with models, and {models - 1} were given",
            "Give the models that they were tuned with, in the same order",
            name,
        )
    return weights
