"""`slm rescore`."""

import logging
from collections.abc import Sequence
from typing import Any

import click

from slm.cli import options, rescore_options
from slm.cli.model_options import NamedModel, model_options
from slm.cli.options import Common
from slm.cli.output import print_fields, print_json
from slm.cli.progress import Ticker
from slm.cli.scale_options import Scale, scale_options
from slm.io import check_apart, check_writable, expand_paths
from slm.tasks.rescoring.formats.detection import FORMATS
from slm.tasks.rescoring.formats.reading import Reading
from slm.tasks.rescoring.lattice_search import Pruning
from slm.tasks.rescoring.rescorer import Rescorer
from slm.tasks.rescoring.run import Corpus, Outcome, rescore_corpus
from slm.tasks.rescoring.scoring import Judge
from slm.tasks.rescoring.tuning import tune
from slm.tasks.rescoring.weights import Choices, Weights, load_weights, save_weights
from slm.tasks.rescoring.writing import STDOUT

logger = logging.getLogger(__name__)


@click.command(
    "rescore", epilog="Example: slm rescore my.slm test/ --tune dev/ dev.ref -o best.text"
)
@model_options()
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@click.option("--output", "-o", metavar="OUT", help="Write the winners here, as `id words`.")
@click.option(
    "--write-list", metavar="PATH", help="Write every hypothesis, rescored, in the input's format."
)
@click.option("--ref", metavar="REF", help="Report first-pass, rescored and oracle WER.")
@click.option("--case-sensitive", is_flag=True, help="Count a difference of case as an error.")
@click.option(
    "--tune",
    "dev",
    nargs=2,
    metavar="DEV_INPUT DEV_REF",
    help="Fit the weights that no flag gives, for the lowest WER.",
)
@click.option("--save-weights", "save_path", metavar="FILE", help="Write the weights as JSON.")
@click.option("--weights", "weights_path", metavar="FILE", help="Use saved weights.")
@rescore_options.weight_options
@click.option("--format", "format_name", type=click.Choice(FORMATS), help="Default: by content.")
@rescore_options.reading_options
@click.option("--manifest", metavar="FILE", help="The manifest of a NeMo list. Default: --ref.")
@rescore_options.pruning_options
@click.option("--case", type=click.Choice(("lower", "upper")), help="Score the words in this case.")
@options.raw_option(default=True)
@options.common_options
@scale_options
def command(
    named: NamedModel,
    inputs: tuple[str, ...],
    output: str | None,
    write_list: str | None,
    ref: str | None,
    case_sensitive: bool,
    dev: tuple[str, str] | None,
    save_path: str | None,
    weights_path: str | None,
    other_paths: tuple[str, ...],
    choices: Choices,
    format_name: str | None,
    reading: Reading,
    manifest: str | None,
    pruning: Pruning,
    case: str | None,
    raw: bool,
    scale: Scale,
    common: Common,
) -> None:
    """Choose the best of a decoder's n-best lists or lattices.

    The winners go to standard output, unless -o, --ref or --json is given.
    """
    if dev and weights_path:
        raise click.UsageError("Give either --tune or --weights.")
    if not (output or ref or common.as_json or write_list == STDOUT):
        output = STDOUT
    if [output, write_list, STDOUT if common.as_json else None].count(STDOUT) > 1:
        raise click.UsageError("Only one of --json, -o and --write-list can use standard output.")
    expand_paths([*inputs, *filter(None, [ref, manifest, *(dev or ()), weights_path])])
    corpus = Corpus(inputs, reading, format_name, ref, manifest, case_sensitive)
    if dev and scale.parts and corpus.has_lattices:
        raise click.UsageError(
            "A lattice's search needs the weights, so tune first: `slm rescore MODEL DEV_INPUT "
            "--tune DEV_INPUT DEV_REF --save-weights FILE`. Then give --weights FILE here."
        )
    corpus.check_outputs(output, write_list)
    if save_path:
        check_writable(save_path)
    paths = named.path, *other_paths
    held_out = None
    # A list's scores do not depend on the weights, so only the merge needs to tune them.
    if dev and not scale.share:
        held_out = Corpus(dev[:1], reading, format_name, dev[1], None, case_sensitive)
    read = [*corpus.files, *(held_out.files if held_out else ()), *paths, named.words]

    def check_files(lists: Sequence[str | None]) -> None:
        check_apart([output, save_path, *lists], read)
        check_apart([output, *lists], [weights_path])

    check_files([write_list])
    weights = choices.with_defaults(corpus.default_lm_weight)
    if weights_path:
        weights = choices.over(load_weights(weights_path, len(paths)))

    models = [named.load(path) for path in paths]
    if not (scale.cluster or scale.parts):
        for model in models:
            model.prepare(common.threads)
    judges = [Judge(model, path, raw, case) for model, path in zip(models, paths, strict=True)]
    seed = common.seed_or_default
    ticker = Ticker(common.quiet)
    extras: dict[str, Any] = {"format": corpus.decoded.format_name}
    with scale.runner(paths) as runner:
        if held_out:
            assert held_out.references
            tuner, utterances = Rescorer(judges, runner.live, pruning), list(held_out.utterances)
            weights, after, before = tune(
                tuner, utterances, held_out.references, choices, seed, ticker.tick
            )
            logger.info(
                "Tuned: dev WER %.2f%%, from %.2f%%, with %s", after, before, _flags(weights)
            )
            extras |= {"dev_wer": after, "dev_wer_first_pass": before}
        rescorer = Rescorer(judges, runner, pruning)
        outcome = rescore_corpus(
            rescorer, corpus, weights, output, write_list, ticker.tick, check_files
        )
    if save_path:
        save_weights(weights, save_path)

    if common.as_json:
        print_json(_json_fields(outcome, weights, seed) | extras)
    elif STDOUT not in (output, write_list):
        print_fields(_fields(outcome, weights, seed))
    elif outcome.report:
        for name, value in _fields(outcome, weights, seed).items():
            logger.info("%s: %s", name, value)


def _json_fields(outcome: Outcome, weights: Weights, seed: int) -> dict[str, Any]:
    fields = {
        "utterances": outcome.utterances,
        "hypotheses": outcome.hypotheses,
        "weights": weights.to_json(),
        "seconds": outcome.seconds,
    }
    if report := outcome.report:
        return {**fields, **report.rates(), "wer_change_interval": report.interval(seed)}
    return fields


def _fields(outcome: Outcome, weights: Weights, seed: int) -> dict[str, str]:
    fields = {}
    if outcome.report:
        after, before, oracle = outcome.report.rates().values()
        low, high = outcome.report.interval(seed)
        fields = {
            "WER": f"{after:.2f}%",
            "first-pass WER": f"{before:.2f}%",
            "oracle WER": f"{oracle:.2f}%",
            "change": f"{after - before:+.2f} (95% interval {low:+.2f} to {high:+.2f})",
        }
    return fields | {
        "utterances": f"{outcome.utterances:,} ({outcome.hypotheses:,} hypotheses)",
        "weights": _flags(weights),
        "time": f"{outcome.seconds:.2f} s",
    }


def _flags(weights: Weights) -> str:
    flags = [f"--lm-weight {weight:.4g}" for weight in weights.lm_weights]
    flags += [f"--unknown-penalty {penalty:.4g}" for penalty in weights.unknown_penalties]
    flags.append(f"--word-penalty {weights.word_penalty:.4g}")
    if weights.old_lm_weight != 1:
        flags.append(f"--old-lm-weight {weights.old_lm_weight:.4g}")
    return " ".join(flags)
