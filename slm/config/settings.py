"""Every setting of training and search, with the values that it may take."""

from dataclasses import dataclass

from slm.config.checks import Checked, between, free, one_of

ROLES = ("predictor", "tagger", "constructor")
ACTIVATIONS = ("relu", "sigmoid")
COMPONENTS = ("neural", "kn", "di")
CELLS = ("recursive", "wnn", "benn")
ENCODERS = ("none", *CELLS)
MAX_ENCODED_HEADS = 8
MAX_DEPTH = 100_000
MAX_VOCABULARY = 1_000_000
DISCOUNTS = ("modified", "heldout")
DEFAULT_SEED = 1
LOOSE_POOL = 12  # it only keeps a long sentence's cost for each word flat


@dataclass(frozen=True)
class SearchSettings(Checked):
    depth: int = between(1, MAX_DEPTH)  # hypotheses in a stack
    threshold: float = between(0)  # nats below the best
    pool: int = between(1, 1000)  # the cap on all hypotheses after a word, in stacks


@dataclass(frozen=True)
class LearningSettings(Checked):
    word_width: int = between(1, 4096)
    hidden: int = between(1, 16384)
    dropout: float = between(0, 0.95)  # of hidden units
    input_dropout: float = between(0, 0.95)  # of the vectors' elements
    word_dropout: float = between(0, 0.95)  # of whole context words
    optimiser: str = one_of("adamw", "sgd")
    schedule: str = one_of("linear", "halving")
    rate: float = between(0, 1e30)
    weight_decay: float = between(0, 1e30)
    batch: int = between(1, 1_000_000)  # events, rounded to whole sentences
    epochs: int = between(1, 100_000)
    patience: int = between(1)  # epochs without a held-out gain before stopping
    averaging: float = between(0, 1000)  # epochs over which the weights are averaged


@dataclass(frozen=True)
class MemorySettings(LearningSettings):
    members: int = between(0, 16)  # LSTMs, each trained apart
    weight_dropout: float = between(0, 0.95)  # of the recurrent weights


@dataclass(frozen=True)
class NetworkSettings(LearningSettings):
    context: str = free()
    label_width: int = between(1, 4096)
    activation: str = one_of(*ACTIVATIONS)


@dataclass(frozen=True)
class PredictorSettings(NetworkSettings):
    softmax: str = one_of("classes", "full")
    classes: int = between(0, 10_000)  # 0: the square root of the vocabulary's size
    tied: bool = one_of(True, False)  # the input word vectors are also the output ones
    encoder: str = one_of(*ENCODERS)
    encoded_heads: int = between(1, MAX_ENCODED_HEADS)  # whose vectors it reads, if it has one
    gate_width: int = between(1, 4096)


@dataclass(frozen=True)
class EmSettings(Checked):
    parses: int = between(1, 10_000)  # kept for each sentence
    depth: int = between(1, MAX_DEPTH)  # of the search that finds them
    threshold: float = between(0)
    draw: bool = one_of(True, False)  # one parse by weight for each pass, in place of all
    # A network that goes on learning takes these shares of its epochs and of its rate.
    epoch_share: float = between(0, 1000)
    rate_share: float = between(0, 1000)
    second_stage: bool = one_of(True, False)
    keep_best: bool = one_of(True, False)  # or else the last iteration


@dataclass(frozen=True)
class Settings(Checked):
    predictor: PredictorSettings
    tagger: NetworkSettings
    constructor: NetworkSettings
    memory: MemorySettings
    search: SearchSettings
    em: EmSettings
    discounts: str = one_of(*DISCOUNTS)  # of Kneser-Ney components
    vocab_size: int = between(2, MAX_VOCABULARY)
    chain_count: int = between(1)  # a rarer unary chain keeps only its top label
    match_unknown_rate: bool = one_of(True, False)
    repeats: bool = one_of(True, False)  # whether a sentence's own words get more probability
    seed: int = between(0)

    def network(self, role: str) -> NetworkSettings:
        settings: NetworkSettings = getattr(self, role)
        return settings
