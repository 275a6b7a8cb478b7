"""The settings of a classifier, and the presets."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from slm.io.settings import between
from slm.nn.encoder import Cell
from slm.training.settings import DEFAULT_SEED, DropoutRate, Width

Amount = Annotated[float, between(0, 1000)]

TASKS = LABELS, COHERENCE = ("labels", "coherence")


@dataclass(frozen=True)
class ClassifierSettings:
    encoder: Cell
    width: Width  # or that of the given word vectors, if they are wider
    gate_width: Width
    keep_case: bool
    vector_size: Amount  # given vectors' root mean square; 0 keeps theirs
    vector_rate: Amount  # of the word vectors' AdaGrad; 0 fixes them
    optimiser: Literal["adamw", "adagrad"]
    schedule: Literal["linear", "constant"]
    rate: Amount
    l2: Amount
    # 2 or more: cross-validation chooses among l2 × 0.1, 1, 10.
    l2_folds: Annotated[int, between(0, 100)]
    batch: Annotated[int, between(1, 1_000_000)]  # examples
    epochs: Annotated[int, between(1, 100_000)]
    patience: Annotated[int, between(1)]  # epochs without a held-out gain before stopping
    # The share of examples, if there is no development set.
    held_out: Annotated[float, between(0, 0.5)]
    averaging: Amount  # epochs over which the weights are averaged
    dropout: DropoutRate  # of what the output layer reads
    input_dropout: DropoutRate  # of the word vectors' elements
    word_dropout: DropoutRate  # of whole words
    phrase_weight: Amount  # of each labelled phrase; an example's label has 1
    inherited_weight: Amount  # of all phrases, trained on their example's label
    window: Annotated[int, between(2, 100)]  # coherence: sentences
    hidden: Annotated[int, between(0, 16384)]  # coherence: units before the logistic regression
    seed: Annotated[int, between(0)]


_DEFAULT = ClassifierSettings(
    encoder="wnn",
    width=64,
    gate_width=32,
    keep_case=False,
    vector_size=0.5,
    vector_rate=0.15,
    optimiser="adamw",
    schedule="linear",
    rate=0.003,
    l2=0.1,
    l2_folds=0,
    batch=25,
    epochs=6,
    patience=4,
    held_out=0.1,
    averaging=1.0,
    dropout=0.0,
    input_dropout=0.4,
    word_dropout=0.05,
    phrase_weight=1.0,
    inherited_weight=1.0,
    window=3,
    hidden=100,
    seed=DEFAULT_SEED,
)
_PAPER = replace(
    _DEFAULT,
    width=50,
    vector_size=0.0,
    vector_rate=0.05,
    epochs=10,
    optimiser="adagrad",
    schedule="constant",
    rate=0.02,
    l2=1e-4,
    l2_folds=5,
    averaging=0.0,
    dropout=0.0,
    input_dropout=0.0,
    word_dropout=0.0,
    inherited_weight=0.0,
    hidden=0,
)
PRESETS = {
    LABELS: {"default": _DEFAULT, "paper": _PAPER},
    COHERENCE: {"default": replace(_DEFAULT, batch=4), "paper": replace(_PAPER, epochs=4)},
}
