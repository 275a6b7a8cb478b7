"""Every setting of training and search, with the values that it may take."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from slm.data.contexts import MAX_LOOKAHEAD
from slm.io.settings import Override, apply_overrides, between, flatten
from slm.lm.structured import MAX_DEPTH, ROLES, SearchSettings
from slm.nn.encoder import Cell
from slm.nn.network import MAX_ENCODED_HEADS, Activation

COMPONENTS = ("neural", "kn", "di")
MAX_VOCABULARY = 1_000_000
DISCOUNTS = ("modified", "heldout")
DEFAULT_SEED = 1
_OTHER_NAMES = {"memory": "lstm", "repeats": "cache"}

Learning = TypeVar("Learning", bound="LearningSettings")
Width = Annotated[int, between(1, 4096)]
DropoutRate = Annotated[float, between(0, 0.95)]


@dataclass(frozen=True)
class LearningSettings:
    word_width: Width
    hidden: Annotated[int, between(1, 16384)]
    dropout: DropoutRate  # of hidden units
    input_dropout: DropoutRate  # of the vectors' elements
    word_dropout: DropoutRate  # of whole context words
    optimiser: Literal["adamw", "sgd"]
    schedule: Literal["linear", "halving"]
    rate: Annotated[float, between(0, 1e30)]
    weight_decay: Annotated[float, between(0, 1e30)]
    epsilon: Annotated[float, between(1e-12, 1)]  # AdamW's
    batch: Annotated[int, between(1, 1_000_000)]  # events, rounded to whole sentences
    epochs: Annotated[int, between(1, 100_000)]
    patience: Annotated[int, between(1)]  # epochs without a held-out gain before stopping
    averaging: Annotated[float, between(0, 1000)]  # epochs over which the weights are averaged


@dataclass(frozen=True)
class LstmSettings(LearningSettings):
    members: Annotated[int, between(0, 16)]  # LSTMs, each trained apart
    weight_dropout: DropoutRate  # of the recurrent weights


@dataclass(frozen=True)
class NetworkSettings(LearningSettings):
    context: str
    label_width: Width
    activation: Activation
    lstm_units: Annotated[int, between(0, 16384)]  # of an LSTM over the words, beside the context


@dataclass(frozen=True)
class PredictorSettings(NetworkSettings):
    softmax: Literal["classes", "full"]
    classes: Annotated[int, between(0, 10_000)]  # 0: the square root of the vocabulary's size
    tied: bool  # the input word vectors are also the output ones
    encoder: Literal["none", Cell]
    # Whose vectors it reads, if it has one.
    encoded_heads: Annotated[int, between(1, MAX_ENCODED_HEADS)]
    gate_width: Width


@dataclass(frozen=True)
class EmSettings:
    parses: Annotated[int, between(1, 10_000)]  # kept for each sentence
    depth: Annotated[int, between(1, MAX_DEPTH)]  # of the search that finds them
    lookahead_depth: Annotated[int, between(1, MAX_DEPTH)]  # its depth, if it looks ahead
    threshold: Annotated[float, between(0)]
    sample: Annotated[int, between(1)]  # tokens, from which the tagger and the constructor learn
    draw: bool  # one parse by weight for each pass, in place of all
    # A network that goes on learning takes these shares of its epochs and of its rate.
    epoch_share: Annotated[float, between(0, 1000)]
    rate_share: Annotated[float, between(0, 1000)]
    second_stage: bool
    keep_best: bool  # or else the last iteration

    @property
    def effort(self) -> "Effort":
        return Effort(self.epoch_share, self.rate_share)


@dataclass(frozen=True)
class Settings:
    predictor: PredictorSettings
    tagger: NetworkSettings
    constructor: NetworkSettings
    lstm: LstmSettings
    search: SearchSettings
    em: EmSettings
    discounts: Literal["modified", "heldout"]  # of Kneser-Ney components
    vocab_size: Annotated[int, between(2, MAX_VOCABULARY)]
    chain_count: Annotated[int, between(1)]  # a rarer unary chain keeps only its top label
    match_unknown_rate: bool
    signatures: bool  # whether an unknown word's shape and ending are read
    lookahead: Annotated[int, between(0, MAX_LOOKAHEAD)]  # words that parsing reads ahead
    ngram_order: Annotated[int, between(0, 9)]  # of an n-gram to mix in; 0 for none
    cache: bool  # whether words that were just used get more probability
    speller: bool  # whether an unknown word's probability includes its spelling
    seed: Annotated[int, between(0)]

    def network(self, role: str) -> NetworkSettings:
        settings: NetworkSettings = getattr(self, role)
        return settings


class Effort(NamedTuple):
    """The shares of its epochs and of its rate that a network takes when it goes on learning."""

    epochs: float
    rate: float

    def applied(self, settings: Learning) -> Learning:
        return replace(
            settings,
            epochs=max(1, round(self.epochs * settings.epochs)),
            averaging=min(1.0, self.epochs) * settings.averaging,
            rate=self.rate * settings.rate,
        )


def canonical_key(key: str) -> str:
    """`memory.*` and `repeats` are other names for `lstm.*` and `cache`."""
    section, dot, rest = key.replace("-", "_").partition(".")
    return _OTHER_NAMES.get(section, section) + dot + rest


def as_json(settings: Settings) -> dict[str, Any]:
    """Under both names, since programs read this."""
    values = asdict(settings)
    return values | {other: values[name] for other, name in _OTHER_NAMES.items()}


def with_overrides(settings: Settings, overrides: Iterable[Override]) -> Settings:
    """A network's key with no role, such as `hidden`, changes every network."""
    keys = dict(flatten(asdict(settings)))
    changes = []
    for override in overrides:
        name = canonical_key(override.key)
        shared = [key for role in (*ROLES, "lstm") if (key := f"{role}.{name}") in keys]
        changes += [override._replace(key=key) for key in shared or [name]]
    return apply_overrides(settings, changes, "slm train")
