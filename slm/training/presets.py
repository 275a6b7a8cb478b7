"""Named settings. Those other than `paper` depend on the number of training words."""

import math
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Literal, TypeVar

import numpy as np

from slm.lm.structured import LOOSE_POOL, SearchSettings
from slm.nn.optimisers import AdamW
from slm.training.settings import (
    DEFAULT_SEED,
    EmSettings,
    LstmSettings,
    NetworkSettings,
    PredictorSettings,
    Settings,
)

Kind = TypeVar("Kind", bound=NetworkSettings)

_CORPUS_WORDS = (10_000, 80_000, 400_000, 1_000_000, 5_000_000)
_LARGE_CORPUS = 2_000_000


def _scaled(words: int, *values: float) -> float:
    """Interpolates between the values that suit each of _CORPUS_WORDS."""
    return round(float(np.interp(np.log(words), np.log(_CORPUS_WORDS), values)), 3)


def _width(words: int, *values: int) -> int:
    """A multiple of 16, which fills the kernels' vectors."""
    return 16 * round(_scaled(words, *values) / 16)


def _batch(words: int, *values: int) -> int:
    """Even a toy corpus needs some steps in an epoch."""
    return min(_width(words, *values), 1 + words // 40)


def _predictor(
    network: NetworkSettings, softmax: Literal["classes", "full"], tied: bool
) -> PredictorSettings:
    return PredictorSettings(
        **asdict(network),
        softmax=softmax,
        classes=0,
        tied=tied,
        encoder="none",
        encoded_heads=2,
        gate_width=16,
    )


def _lstm(words: int) -> LstmSettings:
    return LstmSettings(
        members=0,
        word_width=_width(words, 64, 128, 192, 192, 192),
        hidden=_width(words, 128, 256, 320, 384, 512),
        dropout=_scaled(words, 0.5, 0.5, 0.35, 0.25, 0.05),
        input_dropout=_scaled(words, 0.5, 0.5, 0.35, 0.25, 0.05),
        weight_dropout=_scaled(words, 0.35, 0.35, 0.22, 0.15, 0),
        word_dropout=_scaled(words, 0.05, 0.05, 0.05, 0.05, 0),
        optimiser="adamw",
        schedule="linear",
        rate=_scaled(words, 0.015, 0.015, 0.01, 0.008, 0.004),
        weight_decay=_scaled(words, 0.2, 0.2, 0.13, 0.12, 0.05),
        epsilon=1e-5,
        batch=_batch(words, 256, 512, 512, 1024, 2048),
        epochs=round(_scaled(words, 30, 26, 16, 14, 4)),
        patience=4,
        averaging=_scaled(words, 5, 4, 2, 1.5, 0.2),
    )


def _default(words: int) -> Settings:
    """A small corpus gets narrower networks, more dropout, and more passes in smaller batches."""
    tagger = NetworkSettings(
        context="2H-2T-2W-2P",
        word_width=32,
        label_width=32,
        hidden=96,
        activation="relu",
        lstm_units=0,
        dropout=_scaled(words, 0.2, 0.2, 0.05, 0.05, 0),
        input_dropout=_scaled(words, 0.35, 0.35, 0.15, 0.1, 0.05),
        word_dropout=0.0,
        optimiser="adamw",
        schedule="linear",
        rate=_scaled(words, 0.015, 0.015, 0.01, 0.008, 0.004),
        weight_decay=0.1,
        epsilon=AdamW.EPSILON,
        batch=_batch(words, 256, 512, 1024, 1024, 2048),
        epochs=round(_scaled(words, 20, 12, 7, 5, 1)),
        patience=4,
        averaging=_scaled(words, 5, 3, 1, 0.5, 0.1),
    )
    constructor = replace(tagger, context="3H-4L-2T-1OP-2W-1P-2F", hidden=128, word_dropout=0.05)
    predictor = replace(
        tagger,
        context="3H-1OP-3W-2F",
        word_width=_width(words, 48, 64, 96, 112, 128),
        hidden=_width(words, 192, 256, 320, 384, 512),
        dropout=_scaled(words, 0.3, 0.3, 0.2, 0.1, 0.05),
        input_dropout=_scaled(words, 0.5, 0.5, 0.3, 0.2, 0.05),
        word_dropout=0.05,
        weight_decay=_scaled(words, 0.15, 0.15, 0.12, 0.1, 0.05),
        batch=_batch(words, 256, 512, 512, 1024, 2048),
        epochs=round(_scaled(words, 30, 26, 15, 12, 4)),
        averaging=_scaled(words, 5, 3, 2, 1, 0.2),
    )
    return Settings(
        predictor=_predictor(predictor, softmax="classes", tied=True),
        tagger=tagger,
        constructor=constructor,
        lstm=_lstm(words),
        search=SearchSettings(depth=4, threshold=4.0, pool=4),
        em=EmSettings(
            parses=10 if words < _LARGE_CORPUS else 4,
            depth=10 if words < _LARGE_CORPUS else 5,
            lookahead_depth=3 if words < _LARGE_CORPUS else 2,
            threshold=6.0 if words < _LARGE_CORPUS else 4.0,
            sample=1_000_000,
            draw=True,
            epoch_share=0.3,
            rate_share=0.3,
            second_stage=False,
            keep_best=True,
        ),
        discounts="modified",
        vocab_size=10_000,
        chain_count=10,
        match_unknown_rate=True,
        signatures=True,
        lookahead=3,
        ngram_order=0,
        cache=True,
        speller=True,
        seed=DEFAULT_SEED,
    )


def _fast(words: int) -> Settings:
    """Smaller networks and fewer passes, which leave less to regularise."""
    default = _default(words)

    def lighter(network: Kind, context: str, word_width: int, hidden: int) -> Kind:
        return replace(
            network,
            context=context,
            word_width=word_width,
            label_width=16,
            hidden=hidden,
            dropout=0.0,
            input_dropout=network.input_dropout / 2,
            word_dropout=0.0,
            epochs=math.ceil(network.epochs / 3),
            averaging=network.averaging / 4,
        )

    return replace(
        default,
        predictor=lighter(default.predictor, "3H-1OP-2W", 48, 160),
        tagger=lighter(default.tagger, "2H-1W-1P", 32, 48),
        constructor=lighter(default.constructor, "3H-2T-1OP-1W", 32, 80),
        search=SearchSettings(depth=3, threshold=4.0, pool=4),
        em=replace(default.em, parses=8, depth=3, lookahead_depth=2, threshold=4.5),
    )


def _best(words: int) -> Settings:
    default = _default(words)
    return replace(
        default,
        lstm=replace(default.lstm, members=2 if words < _LARGE_CORPUS else 1),
        search=SearchSettings(depth=5, threshold=5.0, pool=6),
        ngram_order=5,
    )


def _paper(words: int) -> Settings:
    """Xu, Emami and Jelinek (2003), except that gradients are summed over a few sentences."""
    network = NetworkSettings(
        context="3H-1OP",
        word_width=30,
        label_width=30,
        hidden=100,
        activation="sigmoid",
        lstm_units=0,
        dropout=0.0,
        input_dropout=0.0,
        word_dropout=0.0,
        optimiser="sgd",
        schedule="halving",
        rate=1e-3,
        weight_decay=1e-5,
        epsilon=AdamW.EPSILON,
        batch=128,
        epochs=50,
        patience=3,
        averaging=0.0,
    )
    default = _default(words)
    return replace(
        default,
        predictor=_predictor(network, softmax="full", tied=False),
        tagger=replace(network, context="2H"),
        constructor=replace(network, context="3H"),
        lstm=_lstm(_CORPUS_WORDS[3]),
        search=SearchSettings(depth=10, threshold=6.91, pool=LOOSE_POOL),
        em=replace(
            default.em,
            parses=10,
            depth=10,
            lookahead_depth=3,
            threshold=6.91,
            draw=False,
            epoch_share=0.6,
            rate_share=1.0,
        ),
        discounts="heldout",
        match_unknown_rate=False,
        signatures=False,
        lookahead=0,
        cache=False,
    )


def for_counts(settings: Settings) -> Settings:
    """The "h-2" contexts of Xu, Chelba and Jelinek (2002), and the depth that counts can afford."""
    return replace(
        settings,
        predictor=replace(settings.predictor, context="2H"),
        tagger=replace(settings.tagger, context="word,2L"),
        constructor=replace(settings.constructor, context="3L,h0.word,h-1.word"),
        search=SearchSettings(depth=10, threshold=6.91, pool=LOOSE_POOL),
        em=replace(settings.em, parses=10, threshold=6.91, draw=False),
        signatures=False,
        lookahead=0,
        cache=False,
        speller=False,
    )


PRESETS: dict[str, Callable[[int], Settings]] = {
    "fast": _fast,
    "default": _default,
    "best": _best,
    "paper": _paper,
}
