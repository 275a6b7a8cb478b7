"""`slm rescore`."""

from dataclasses import replace
from typing import Any

import click

from slm.cli import options, rescore_options
from slm.cli.options import Common, NamedModel, model_options
from slm.cli.scale_options import Scale, scale_options
from slm.io import is_stream
from slm.io.progress import inform
from slm.tasks.rescoring.formats.base import ReadOptions
from slm.tasks.rescoring.formats.kaldi import is_symbol_table
from slm.tasks.rescoring.outputs import STDOUT
from slm.tasks.rescoring.run import Request, Result, Run
from slm.tasks.rescoring.scorer import Scorer
from slm.tasks.wer.errors import WordErrors, change_interval


@click.command(
    "rescore", epilog="Example: slm rescore my.slm test/ --tune dev/ dev.ref -o best.text"
)
@model_options(with_closed=True)
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@click.option("--output", "-o", metavar="OUT", help="Write the winners here, as `id words`.")
@click.option(
    "--write-list", metavar="PATH", help="Write every hypothesis, rescored, in the input's format."
)
@click.option("--ref", metavar="REF", help="Report first-pass, rescored and oracle WER.")
@click.option(
    "--tune",
    nargs=2,
    metavar="DEV_INPUT DEV_REF",
    help="Fit the weights that no flag gives, for the lowest WER.",
)
@click.option("--save-weights", metavar="FILE", help="Write the weights as JSON.")
@click.option("--weights", metavar="FILE", help="Use saved weights.")
@click.option(
    "--documents",
    is_flag=True,
    help="Use the earlier winners of each recording, which is an id less its last - or _ part.",
)
@rescore_options.weight_options
@rescore_options.read_options
@click.option("--manifest", metavar="FILE", help="The manifest of a NeMo list. Default: --ref.")
@rescore_options.pruning_options
@click.option("--case", type=click.Choice(("lower", "upper")), help="Score the words in this case.")
@options.raw_option(default=True)
@options.common_options
@scale_options
def command(
    named: NamedModel,
    other_paths: tuple[str, ...],
    read_options: ReadOptions,
    case: str | None,
    raw: bool,
    scale: Scale,
    common: Common,
    **flags: Any,
) -> None:
    """Choose the best of a decoder's n-best lists or lattices.

    The winners go to standard output, unless -o, --ref or --json is given.
    """
    words = named.words
    # A Kaldi user may well take --words for the table, which does list a model's words too.
    if not read_options.symbols and words and not is_stream(words) and is_symbol_table(words):
        read_options = replace(read_options, symbols=words)
    request = Request(read_options=read_options, **flags)
    if request.tune and request.weights:
        raise click.UsageError("Give either --tune or --weights.")
    if not (request.output or request.ref or common.as_json or request.write_list == STDOUT):
        request = replace(request, output=STDOUT)
    to_stdout = [request.output, request.write_list].count(STDOUT)
    if to_stdout + common.as_json > 1:
        raise click.UsageError("Only one of --json, -o and --write-list can use standard output.")

    paths = named.path, *other_paths
    # A list's scores do not depend on the weights, so only the merge needs to tune them.
    run = Run(replace(request, tune=None) if scale.shard else request, [*paths, named.words])
    if request.tune and scale.parts and run.test.has_lattices:
        raise click.UsageError(
            "A lattice's search needs the weights, so tune first: `slm rescore MODEL DEV_INPUT "
            "--tune DEV_INPUT DEV_REF --save-weights FILE`. Then give --weights FILE here."
        )
    scorers = [Scorer(named.load(path), path, raw, case) for path in paths]
    if not (scale.cluster or scale.parts):
        for scorer in scorers:
            scorer.model.prepare(common.threads)
    with scale.runner(paths) as runner:
        result = run.rescore(scorers, runner, common.seed_or_default)

    report = _report(result, run.test.format.name, common.seed_or_default)
    if not to_stdout:
        common.print(report, _readable(report, result))
    elif request.ref:
        for name, value in _readable(report, result).items():
            inform(f"{name}: {value}")


def _report(result: Result, format_name: str, seed: int) -> dict[str, Any]:
    report = {
        "utterances": result.utterances,
        "hypotheses": result.hypotheses,
        "weights": result.weights.to_json(),
        "seconds": result.seconds,
    }
    if result.errors:
        report["wer"] = WordErrors.total(result.errors).wer
        report["wer_first_pass"] = WordErrors.total(result.first_pass_errors).wer
        report["wer_oracle"] = WordErrors.total(result.oracle_errors).wer
        report["wer_change_interval"] = change_interval(
            result.first_pass_errors, result.errors, seed
        )
    report["format"] = format_name
    if result.tuned:
        report["dev_wer"] = result.tuned.wer
        report["dev_wer_first_pass"] = result.tuned.wer_first_pass
    return report


def _readable(report: dict[str, Any], result: Result) -> dict[str, str]:
    fields = {}
    if result.errors:
        after, before = report["wer"], report["wer_first_pass"]
        low, high = report["wer_change_interval"]
        fields = {
            "WER": f"{after:.2f}%",
            "first-pass WER": f"{before:.2f}%",
            "oracle WER": f"{report['wer_oracle']:.2f}%",
            "change": f"{after - before:+.2f} (95% interval {low:+.2f} to {high:+.2f})",
        }
    return fields | {
        "utterances": f"{result.utterances:,} ({result.hypotheses:,} hypotheses)",
        "weights": result.weights.as_flags(),
        "time": f"{result.seconds:.2f} s",
    }
