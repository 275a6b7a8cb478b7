"""`slm ppl`."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import click

from slm.cli import options
from slm.cli.model_options import NamedModel, model_options
from slm.cli.options import Common
from slm.cli.output import print_json
from slm.cli.ppl_report import json_fields, print_report
from slm.cli.progress import Ticker
from slm.cli.scale_options import Scale, scale_options
from slm.data.blocks import TextBlock
from slm.data.corpus import Corpus, read_blocks
from slm.data.text.mismatch import watched
from slm.io import expand_paths
from slm.io.errors import InputError, SettingError
from slm.lm.base import Scores
from slm.lm.mixture import WEIGHT_TOLERANCE, MixtureModel
from slm.lm.ngram.backoff import LN_10
from slm.tasks.mixing import Comparison, compare_members, tune_mixture
from slm.tasks.perplexity import Perplexity, measure_perplexity
from slm.tasks.srilm_report import SrilmReport

logger = logging.getLogger(__name__)


@click.command("ppl", epilog="Example: slm ppl my.slm test.txt --mix 5gram.slm --tune dev.txt")
@model_options()
@options.corpus_options()
@click.option("--mix", multiple=True, metavar="MODEL", help="Interpolate with this model too.")
@click.option(
    "--mix-weight",
    "mix_weights",
    multiple=True,
    type=float,
    metavar="W",
    help="The weight of each --mix model; MODEL has the rest. Default: all equal.",
)
@click.option("--tune", metavar="DEV", help="Fit the weights on this text.")
@click.option("--per-word", is_flag=True, help="Print each word's score as SRILM's -debug 2 does.")
@options.raw_option(default=False)
@options.common_options
@scale_options
def command(
    named: NamedModel,
    corpus: Corpus,
    mix: tuple[str, ...],
    mix_weights: tuple[float, ...],
    tune: str | None,
    per_word: bool,
    raw: bool,
    scale: Scale,
    common: Common,
) -> None:
    """Measure perplexity on text, or on the words of trees."""
    if mix_weights and tune:
        raise click.UsageError("Give --mix-weight or --tune, not both.")
    if mix_weights and len(mix_weights) != len(mix):
        raise click.UsageError("Give one --mix-weight for each --mix, or none.")
    weights = _all_weights(mix_weights) if mix_weights else None
    expand_paths([*corpus.paths, *filter(None, [tune])])
    model = named.load_mixed(mix, weights) if mix else named.load()
    if raw and not model.tokeniser:
        logger.warning("The model has no tokeniser, so --raw changes nothing.")
        raw = False

    def read(corpus: Corpus) -> Iterator[TextBlock]:
        text = read_blocks(corpus, model.normaliser, model.tokeniser, raw)
        return watched(text, TextBlock.word_counts, model.knows, f"{corpus.name}: the model")

    if tune is not None and not isinstance(model, MixtureModel):
        raise click.UsageError("--tune fits the weights of a mixture: give --mix too.")
    ticker, srilm = Ticker(common.quiet), SrilmReport(model)
    scored: list[Any] = []

    def tick(so_far: Perplexity) -> None:
        ticker.tick(f"{so_far.words:,} words: perplexity {so_far.ppl:.2f}")

    def show_words(block: TextBlock, scores: Scores) -> None:
        if common.as_json:
            pairs = zip(block.sentences(), block.by_sentence(scores.logprobs / LN_10), strict=True)
            scored.extend({"words": each, "logprobs10": row.tolist()} for each, row in pairs)
        else:
            print("\n".join(srilm.sentences(block, scores)))

    hooks = tick, show_words if per_word else None
    with scale.runner([named.path, *mix]) as runner:
        if isinstance(model, MixtureModel):
            # A part has each member's own scores, so only the merge needs the weights.
            if tune is not None and not scale.share:
                dev = replace(corpus, paths=(tune,))
                model = tune_mixture(model, read(dev), runner.live, dev.name)
            result = compare_members(model, read(corpus), runner, common.seed_or_default, *hooks)
        else:
            result = Comparison(measure_perplexity(model, read(corpus), runner, *hooks), [])
    if not result.mixture.sentences:
        raise InputError("there are no words to score", "Give text or trees", corpus.name)
    if common.as_json:
        print_json(json_fields(model, result, raw) | ({"per_word": scored} if per_word else {}))
    elif per_word:
        print(srilm.summary(corpus.name))
    else:
        print_report(model, result, raw)


def _all_weights(mix_weights: tuple[float, ...]) -> list[float]:
    for weight in mix_weights:
        if not 0 <= weight <= 1:
            raise SettingError(f"--mix-weight cannot be {weight:g}", "Make it from 0 to 1")
    if sum(mix_weights) > 1 + WEIGHT_TOLERANCE:
        raise SettingError(
            f"the --mix-weight values sum to {sum(mix_weights):g}, which exceeds 1",
            "Make them sum to 1 at most: the first model has the rest",
        )
    return [max(0.0, 1 - sum(mix_weights)), *mix_weights]
