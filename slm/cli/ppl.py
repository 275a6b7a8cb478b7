"""`slm ppl`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import click

from slm._core.kernels import instruction_set
from slm.cli import options
from slm.cli.options import Common, NamedModel, model_options
from slm.cli.output import print_fields, print_json
from slm.cli.scale_options import Scale, scale_options
from slm.data.blocks import TextBlock
from slm.data.corpus import Corpus, read_blocks
from slm.data.text.mismatch import watched
from slm.data.text.tokeniser import is_raw
from slm.io import expand_paths
from slm.io.errors import InputError, SettingError, warn
from slm.io.progress import tick
from slm.lm.base import LanguageModel, Scores
from slm.lm.mixture import WEIGHT_TOLERANCE, MixtureModel
from slm.lm.ngram.backoff import LN_10
from slm.tasks.mixing import Comparison, Member, compare_members, tune_mixture
from slm.tasks.perplexity import Perplexity, measure_perplexity
from slm.tasks.srilm_report import SrilmReport

_COUNTS = ("sentences", "skipped", "words", "oovs", "tokens")
_FIGURES = ("logprob10", "ppl", "ppl_no_oov", "seconds")
_OPEN = ("ppl_open", "bits_per_byte")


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
@options.documents_option
@options.raw_option(default=None)
@options.common_options
@scale_options
def command(
    named: NamedModel,
    corpus: Corpus,
    mix: tuple[str, ...],
    mix_weights: tuple[float, ...],
    tune: str | None,
    per_word: bool,
    documents: bool,
    raw: bool | None,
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
    raw = is_raw(raw, model.tokeniser)
    if raw and not model.tokeniser:
        warn("The model has no tokeniser, so --raw changes nothing.")
        raw = False

    def read(corpus: Corpus) -> Iterator[TextBlock]:
        text = read_blocks(corpus, model.normaliser, model.tokeniser, raw)
        name, unused = f"{corpus.name}: the model", None if raw else model.tokeniser
        return watched(text, TextBlock.word_counts, model.knows, name, unused)

    if tune is not None and not isinstance(model, MixtureModel):
        raise click.UsageError("--tune fits the weights of a mixture: give --mix too.")
    srilm = SrilmReport(model)
    scored: list[Any] = []

    def observe(block: TextBlock, scores: Scores, so_far: Perplexity) -> None:
        scores = Scores(scores.closed, scores.unknown, scores.orders) if per_word else scores
        if per_word and common.as_json:
            pairs = zip(block.sentences(), block.by_sentence(scores.logprobs / LN_10), strict=True)
            scored.extend({"words": each, "logprobs10": row.tolist()} for each, row in pairs)
        elif per_word:
            print("\n".join(srilm.sentences(block, scores)))
        tick(f"{so_far.words:,} words: perplexity {so_far.ppl:.2f}")

    with scale.runner([named.path, *mix]) as runner:
        if isinstance(model, MixtureModel):
            # A part has each member's own scores, so only the merge needs the weights.
            if tune is not None and not scale.shard:
                dev = replace(corpus, paths=(tune,))
                model = tune_mixture(model, read(dev), runner.live, dev.name)
            result = compare_members(
                model, read(corpus), runner, common.seed_or_default, observe, documents
            )
        else:
            result = Comparison(
                measure_perplexity(model, read(corpus), runner, observe, documents), []
            )
    if not result.mixture.sentences:
        raise InputError("there are no words to score", "Give text or trees", corpus.name)
    reading = f"|raw:{'yes' if raw else 'no'}{'|documents:yes' * documents}"
    if common.as_json:
        print_json(
            _json_fields(model, result, reading) | ({"per_word": scored} if per_word else {})
        )
    elif per_word:
        print(srilm.summary(corpus.name))
    else:
        _print_report(model, result, reading)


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


def _json_fields(model: LanguageModel, result: Comparison, reading: str) -> dict[str, Any]:
    fields = _usual_fields(model, result.mixture, reading)
    if isinstance(model, MixtureModel):
        fields["members"] = [
            {
                "model": name,
                "weight": weight,
                **_usual_fields(member, figures.alone, reading),
                **({"ppl_union": figures.ppl_union} if model.vocabularies_differ else {}),
                "difference": figures.difference,
                "interval": figures.interval,
            }
            for name, weight, member, figures in zip(
                model.names, model.weights, model.members, result.members, strict=True
            )
        ]
    return fields


def _usual_fields(model: LanguageModel, total: Perplexity, reading: str) -> dict[str, Any]:
    return {
        **{name: getattr(total, name) for name in _COUNTS + _FIGURES + _OPEN * model.has_speller},
        "weights": model.weights if isinstance(model, MixtureModel) else [1.0],
        "signature": model.signature + reading,
        "isa": instruction_set(),
    }


def _print_report(model: LanguageModel, result: Comparison, reading: str) -> None:
    total = result.mixture
    if isinstance(model, MixtureModel):
        _print_members(model, total, result.members)
    skipped = f" ({total.skipped:,} more had no words)" if total.skipped else ""
    speed = f"{total.tokens / total.seconds:,.0f} tokens/s, {instruction_set()}"
    spelled = {}
    if model.has_speller:
        bits = f"{total.bits_per_byte:.3f} bits per byte"
        spelled["with their spellings"] = f"{_figure(total.ppl_open)} ({bits})"
    print_fields(
        {
            "perplexity": f"{_figure(total.ppl)} (over all tokens, unknown words as <unk>)",
            **spelled,
            "without unknown words": _figure(total.ppl_no_oov),
            "sentences": f"{total.sentences:,}{skipped}",
            "words": f"{total.words:,}",
            "unknown words": f"{total.oovs:,} ({total.oovs / total.words:.1%}; OOVs and any <unk>)",
            "tokens": f"{total.tokens:,} (words and sentence ends)",
            "log10 probability": f"{total.logprob10:.2f}",
            "scoring time": f"{total.seconds:.2f} s ({speed})",
            "signature": model.signature + reading,
        }
    )


def _print_members(model: MixtureModel, total: Perplexity, members: list[Member]) -> None:
    columns = {
        "model": [*model.names, "mixture"],
        "weight": [*(f"{weight:.3f}" for weight in model.weights), ""],
        "unknown": [f"{each.oovs:,}" for each in (*(member.alone for member in members), total)],
        "perplexity": [_figure(each.ppl) for each in (*(m.alone for m in members), total)],
    }
    if model.vocabularies_differ:
        columns["over the union"] = [*(_figure(m.ppl_union) for m in members), _figure(total.ppl)]
    columns["above the mixture"] = [*(_figure(member.difference) for member in members), ""]
    columns["95% interval"] = [*(" to ".join(map(_figure, m.interval)) for m in members), ""]
    widths = [max(map(len, [heading, *cells])) for heading, cells in columns.items()]
    for name, *figures in [tuple(columns), *zip(*columns.values(), strict=True)]:
        print("  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]).rstrip())
    print()


def _figure(value: float) -> str:
    """A model with no `<unk>` can have a perplexity of a hundred digits."""
    return f"{value:.2f}" if abs(value) < 1e9 else f"{value:.3g}"
