"""`slm rescore`."""

import math
from dataclasses import replace
from typing import Any

import click

from slm.cli import options, rescore_options
from slm.cli.options import Common, NamedModel, model_options
from slm.cli.scale_options import Scale, scale_options
from slm.cli.wer import matching_options
from slm.io import is_stream
from slm.io.progress import inform
from slm.tasks.rescoring.causal import DEFAULT_DOUBT, PREFIX, CausalScorer
from slm.tasks.rescoring.formats.base import ReadOptions
from slm.tasks.rescoring.formats.kaldi import is_symbol_table
from slm.tasks.rescoring.metrics import METRICS
from slm.tasks.rescoring.outputs import STDOUT
from slm.tasks.rescoring.run import Request, Result, Run
from slm.tasks.rescoring.scorer import Scorer


@click.command(
    "rescore", epilog="Example: slm rescore english test/ --tune dev/ dev.ref -o best.text"
)
@model_options(with_closed=True)
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@click.option("--output", "-o", metavar="OUT", help="Write the winners here, as `id words`.")
@click.option(
    "--write-list", metavar="PATH", help="Write every hypothesis, rescored, in the input's format."
)
@click.option(
    "--ref", multiple=True, metavar="REF", help="Report the first-pass, rescored and oracle scores."
)
@click.option(
    "--tune",
    nargs=2,
    multiple=True,
    metavar="DEV_INPUT DEV_REF",
    help="Fit the weights that no flag gives, for the best --metric.",
)
@click.option(
    "--metric",
    type=click.Choice(METRICS),
    default="wer",
    show_default=True,
    help="For BLEU and chrF, repeat --ref and --tune with each reference.",
)
@matching_options
@click.option("--save-weights", metavar="FILE", help="Write the weights as JSON.")
@click.option("--weights", metavar="FILE", help="Use saved weights.")
@click.option(
    "--documents",
    is_flag=True,
    help="Use the earlier winners of each recording, which is an id less its last - or _ part.",
)
@click.option(
    "--recordings", metavar="FILE", help="Lines of `utterance recording`, for --documents."
)
@click.option("--hotwords", metavar="FILE", help="Names and phrases to favour, one on each line.")
@click.option(
    "--doubt",
    type=click.FloatRange(0),
    default=DEFAULT_DOUBT,
    show_default=True,
    metavar="NATS",
    help="An hf: model scores the hypotheses that are this close to the best.",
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
    flags["documents"] |= flags["recordings"] is not None
    request = Request(read_options=read_options, **flags)
    if math.isnan(request.doubt):
        raise click.UsageError("--doubt must be a number.")
    if request.tune and request.weights:
        raise click.UsageError("Give either --tune or --weights.")
    if not (request.output or request.ref or common.as_json or request.write_list == STDOUT):
        request = replace(request, output=STDOUT)
    to_stdout = [request.output, request.write_list].count(STDOUT)
    if to_stdout + common.as_json > 1:
        raise click.UsageError("Only one of --json, -o and --write-list can use standard output.")

    if named.path.startswith(PREFIX):
        raise click.UsageError(f"Give a quick model first, as in `english --with {named.path}`.")
    paths = [path for path in (named.path, *other_paths) if not path.startswith(PREFIX)]
    # A list's scores do not depend on the weights, so only the merge needs to tune them.
    run = Run(replace(request, tune=()) if scale.shard else request, [*paths, named.words])
    if request.tune and scale.parts and run.test.has_lattices:
        raise click.UsageError(
            "A lattice's search needs the weights, so tune first: `slm rescore MODEL DEV_INPUT "
            "--tune DEV_INPUT DEV_REF --save-weights FILE`. Then give --weights FILE here."
        )

    def scorer(path: str) -> Scorer | CausalScorer:
        if path.startswith(PREFIX):
            return CausalScorer(path, common.threads)
        model = named.load(path)
        if not (scale.cluster or scale.parts):
            model.prepare(common.threads)
        return Scorer(model, path, raw, case)

    scorers = list(map(scorer, (named.path, *other_paths)))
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
    metric, name = result.metric, result.metric.name
    scored = {"": result.winners, "_first_pass": result.first_pass, "_oracle": result.oracle}
    report |= {name + which: metric.score(counts) for which, counts in scored.items() if counts}
    if result.winners:
        interval = metric.change_interval(result.first_pass, result.winners, seed)
        report[f"{name}_change_interval"] = interval
    report["format"] = format_name
    if result.tuned:
        report[f"dev_{name}"] = result.tuned.score
        report[f"dev_{name}_first_pass"] = result.tuned.first_pass
        report[f"dev_{name}_change_interval"] = result.tuned.interval
    return report


def _readable(report: dict[str, Any], result: Result) -> dict[str, str]:
    fields, name = {}, result.metric.name
    if result.winners:
        shown, unit = name.upper().replace("CHRF", "chrF"), "%" * bool(result.oracle)
        after, before = report[name], report[f"{name}_first_pass"]
        low, high = report[f"{name}_change_interval"]
        fields = {shown: f"{after:.2f}{unit}", f"first-pass {shown}": f"{before:.2f}{unit}"}
        if result.oracle:
            fields[f"oracle {shown}"] = f"{report[f'{name}_oracle']:.2f}%"
        fields["change"] = f"{after - before:+.2f} (95% interval {low:+.2f} to {high:+.2f})"
    return fields | {
        "utterances": f"{result.utterances:,} ({result.hypotheses:,} hypotheses)",
        "weights": result.weights.as_flags(),
        "time": f"{result.seconds:.2f} s",
    }
