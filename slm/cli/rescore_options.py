"""The flags of `slm rescore`, in groups."""

import math
from collections.abc import Sequence
from typing import Any

import click

from slm.cli.options import Option, option_group
from slm.tasks.rescoring.formats import FORMATS
from slm.tasks.rescoring.formats.base import ReadOptions
from slm.tasks.rescoring.hotwords import DEFAULT_WEIGHT
from slm.tasks.rescoring.lattice_search import NO_PRUNING, Pruning
from slm.tasks.rescoring.weights import HOTWORDS, Weights

_LARGEST = 1e9
_FORMAT_HELP = "Default: by content. " + " ".join(
    f"{each.name}: {each.description}." for each in FORMATS.values()
)


class _Number(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    name = "number"

    def __init__(self, positive: bool = False) -> None:
        self._low = 1 / _LARGEST if positive else -_LARGEST

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        number: float = click.FLOAT.convert(value, param, ctx)
        if not self._low <= number <= _LARGEST:
            self.fail(f"{value} is not between {self._low:g} and {_LARGEST:g}.", param, ctx)
        return number


def _number(flag: str, metavar: str, text: str, **others: Any) -> Option:
    return click.option(flag, metavar=metavar, help=text, **{"type": _Number(), **others})


def _weights(
    lm_weight: tuple[float, ...],
    unknown_penalty: tuple[float, ...],
    word_penalty: float | None,
    old_lm_weight: float | None,
    hotword_weight: float | None,
    feature_weight: tuple[str, ...],
) -> Weights:
    models = 1 + len(click.get_current_context().params["other_paths"])
    features = {} if hotword_weight is None else {HOTWORDS: hotword_weight}
    for name, _, weight in (each.rpartition("=") for each in feature_weight):
        if not name:
            raise click.UsageError("Write --feature-weight NAME=W.")
        features[name] = _Number().convert(weight, None, None)
    return Weights(
        _for_each_model("--lm-weight", lm_weight, models),
        _for_each_model("--unknown-penalty", unknown_penalty, models),
        math.nan if word_penalty is None else word_penalty,
        math.nan if old_lm_weight is None else old_lm_weight,
        tuple(features.items()),
    )


def _for_each_model(flag: str, values: Sequence[float], models: int) -> tuple[float, ...]:
    if len(values) > models:
        raise click.UsageError(f"Give {flag} at most once for MODEL and once for each --with.")
    return (*values, *[math.nan] * (models - len(values)))


def _pruning(lattice_beam: float, lattice_paths: int, no_prune: bool) -> Pruning:
    if math.isnan(lattice_beam):
        raise click.UsageError("--lattice-beam must be a number.")
    return NO_PRUNING if no_prune else Pruning(lattice_beam, lattice_paths)


weight_options = option_group(
    "given_weights",
    _weights,
    click.option(
        "--with",
        "other_paths",
        multiple=True,
        metavar="MODEL",
        help="Add another model's score. hf:NAME is a Hugging Face model, or its folder.",
    ),
    _number(
        "--lm-weight",
        "W",
        "Weight of ln P. Default: 0.3 of the decoder's LM scale, shared among the models. "
        "Repeat it for each --with model.",
        multiple=True,
    ),
    _number("--word-penalty", "P", "Added for each word. Default: 0."),
    _number(
        "--unknown-penalty",
        "P",
        "Added for each unknown word. Default: 0 with a speller, or else -11.5 × the LM weight. "
        "Repeat it likewise.",
        multiple=True,
    ),
    _number("--old-lm-weight", "W", "Multiplies the decoder's own LM score. Default: 1."),
    _number(
        "--hotword-weight",
        "W",
        f"Added for each hot word. Default: {DEFAULT_WEIGHT:g} × the decoder's LM scale.",
    ),
    click.option(
        "--feature-weight",
        multiple=True,
        metavar="NAME=W",
        help="Of a word feature, or a column of the decoder's scores. Default: 0.",
    ),
)
read_options = option_group(
    "read_options",
    ReadOptions,
    click.option("--format", type=click.Choice(FORMATS), metavar="NAME", help=_FORMAT_HELP),
    _number(
        "--acoustic-scale", "A", "Of the first pass. Default: 0.1 for Kaldi.", type=_Number(True)
    ),
    _number(
        "--decoder-lm-scale",
        "S",
        "Of the first pass. Default: 8 for SRILM, and an SLF lattice's own.",
        type=_Number(True),
    ),
    click.option("--symbols", metavar="FILE", help="Kaldi's words.txt. Default: beside INPUT."),
    click.option("--beam-size", type=click.IntRange(1), metavar="N", help="Rows in a NeMo list."),
)
pruning_options = option_group(
    "pruning",
    _pruning,
    click.option(
        "--lattice-beam",
        type=click.FloatRange(0),
        default=Pruning().beam,
        show_default=True,
        metavar="NATS",
        help="Drop paths this far below the best.",
    ),
    click.option(
        "--lattice-paths",
        type=click.IntRange(1, int(_LARGEST)),
        default=Pruning().paths,
        show_default=True,
        metavar="N",
        help="Paths kept at each node.",
    ),
    click.option("--no-prune", is_flag=True, help="Search lattices exactly."),
)
