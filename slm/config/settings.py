"""Every setting of training and search, with the values that it may take."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

from slm.errors import SettingError

ROLES = ("predictor", "tagger", "constructor")
ACTIVATIONS = ("relu", "sigmoid")
COMPONENTS = ("neural", "kn", "di")
CELLS = ("recursive", "wnn", "benn")
ENCODERS = ("none", *CELLS)
MAX_ENCODED_HEADS = 8
DISCOUNTS = ("modified", "heldout")
DEFAULT_SEED = 1


def _between(least: float, most: float = math.inf) -> Any:
    wanted = f"{least:,} or more" if most == math.inf else f"from {least:,} to {most:,}"
    return field(metadata={"allows": lambda value: least <= value <= most, "wanted": wanted})


def _one_of(*choices: object) -> Any:
    return field(
        metadata={"allows": choices.__contains__, "wanted": " or ".join(map(str, choices))}
    )


@dataclass(frozen=True)
class _Checked:
    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            if setting.metadata and not setting.metadata["allows"](value):
                raise SettingError(
                    f"{setting.name} cannot be {value!r}", f"Make it {setting.metadata['wanted']}"
                )


@dataclass(frozen=True)
class SearchSettings(_Checked):
    depth: int = _between(1, 1_000_000)  # hypotheses in a stack
    threshold: float = _between(0)  # nats below the best


@dataclass(frozen=True)
class LearningSettings(_Checked):
    word_width: int = _between(1, 4096)
    hidden: int = _between(1, 16384)
    dropout: float = _between(0, 0.95)  # of hidden units
    input_dropout: float = _between(0, 0.95)  # of the vectors' elements
    word_dropout: float = _between(0, 0.95)  # of whole context words
    optimiser: str = _one_of("adamw", "sgd")
    schedule: str = _one_of("linear", "halving")
    rate: float = _between(0, 1e30)
    weight_decay: float = _between(0, 1e30)
    batch: int = _between(1, 1_000_000)  # events, rounded to whole sentences
    epochs: int = _between(1, 100_000)
    patience: int = _between(1)  # epochs without a held-out gain before stopping
    averaging: float = _between(0, 1000)  # epochs over which the weights are averaged


@dataclass(frozen=True)
class MemorySettings(LearningSettings):
    members: int = _between(0, 16)  # LSTMs, each trained apart
    weight_dropout: float = _between(0, 0.95)  # of the recurrent weights


@dataclass(frozen=True)
class NetworkSettings(LearningSettings):
    context: str
    label_width: int = _between(1, 4096)
    activation: str = _one_of(*ACTIVATIONS)


@dataclass(frozen=True)
class PredictorSettings(NetworkSettings):
    softmax: str = _one_of("classes", "full")
    classes: int = _between(0, 10_000)  # 0: the square root of the vocabulary's size
    tied: bool = _one_of(True, False)  # the input word vectors are also the output ones
    encoder: str = _one_of(*ENCODERS)
    encoded_heads: int = _between(1, MAX_ENCODED_HEADS)  # whose vectors it reads, if it has one
    gate_width: int = _between(1, 4096)


@dataclass(frozen=True)
class EmSettings(_Checked):
    parses: int = _between(1, 10_000)  # kept for each sentence
    depth: int = _between(1, 1_000_000)  # of the search that finds them
    draw: bool = _one_of(True, False)  # one parse by weight for each pass, in place of all
    # A network that goes on learning takes these shares of its epochs and of its rate.
    epoch_share: float = _between(0, 1000)
    rate_share: float = _between(0, 1000)
    second_stage: bool = _one_of(True, False)
    keep_best: bool = _one_of(True, False)  # or else the last iteration


@dataclass(frozen=True)
class Settings(_Checked):
    predictor: PredictorSettings
    tagger: NetworkSettings
    constructor: NetworkSettings
    search: SearchSettings
    em: EmSettings
    discounts: str = _one_of(*DISCOUNTS)  # of Kneser-Ney components
    vocab_size: int = _between(2)
    chain_count: int = _between(1)  # a rarer unary chain keeps only its top label
    match_unknown_rate: bool = _one_of(True, False)
    seed: int = _between(0)

    def network(self, role: str) -> NetworkSettings:
        settings: NetworkSettings = getattr(self, role)
        return settings
