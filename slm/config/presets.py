"""Named settings. Those other than `paper` depend on the number of training words."""

from collections.abc import Callable
from dataclasses import asdict, replace

from slm.config.settings import (
    DEFAULT_SEED,
    NetworkSettings,
    PredictorSettings,
    SearchSettings,
    Settings,
)


def _default(words: int) -> Settings:
    tagger = NetworkSettings(
        context="2H-2W",
        word_width=48,
        label_width=32,
        hidden=128,
        activation="relu",
        dropout=0.1,
        input_dropout=0.2,
        word_dropout=0.0,
        optimiser="adamw",
        schedule="linear",
        rate=4e-3,
        weight_decay=0.1,
        batch=1024,
        epochs=5,
        patience=4,
        averaging=0.0,
    )
    constructor = replace(tagger, context="3H-1OP", hidden=192)
    predictor = replace(
        tagger, context="3H-1OP-4W", word_width=128, hidden=384, dropout=0.35, input_dropout=0.35,
        weight_decay=0.15, batch=512, epochs=14,
    )
    return Settings(
        predictor=PredictorSettings(**asdict(predictor), softmax="classes", classes=0, tied=True),
        tagger=tagger,
        constructor=constructor,
        search=SearchSettings(depth=3, threshold=6.91),
        vocab_size=10_000,
        chain_count=10,
        match_unknown_rate=True,
        seed=DEFAULT_SEED,
    )


def _fast(words: int) -> Settings:
    return _default(words)


def _paper(words: int) -> Settings:
    """Xu, Emami and Jelinek (2003), except that gradients are summed over a few sentences."""
    network = NetworkSettings(
        context="3H-1OP",
        word_width=30,
        label_width=30,
        hidden=100,
        activation="sigmoid",
        dropout=0.0,
        input_dropout=0.0,
        word_dropout=0.0,
        optimiser="sgd",
        schedule="halving",
        rate=1e-3,
        weight_decay=1e-5,
        batch=128,
        epochs=50,
        patience=3,
        averaging=0.0,
    )
    return replace(
        _default(words),
        predictor=PredictorSettings(**asdict(network), softmax="full", classes=0, tied=False),
        tagger=replace(network, context="2H"),
        constructor=replace(network, context="3H"),
        search=SearchSettings(depth=10, threshold=6.91),
        match_unknown_rate=False,
    )


PRESETS: dict[str, Callable[[int], Settings]] = {
    "fast": _fast,
    "default": _default,
    "paper": _paper,
}
