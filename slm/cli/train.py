"""`slm train`."""

import time
from dataclasses import asdict, replace
from typing import Any

import click

from slm.cli import options
from slm.cli.options import Common
from slm.cli.output import print_fields, print_json, print_toml
from slm.cli.progress import duration, training_progress
from slm.cli.scale_options import Scale, scale_options
from slm.data.corpus import Corpus
from slm.data.text.normaliser import Normaliser
from slm.io.errors import OutputError
from slm.io.settings import Override
from slm.nn.encoder import ENCODERS
from slm.training.checkpoint import can_resume
from slm.training.pipeline import dry_run, train_model
from slm.training.presets import PRESETS
from slm.training.progress import Progress
from slm.training.request import TYPICAL_WORDS, Request
from slm.training.settings import COMPONENTS, Settings, as_json
from slm.training.stage import record_of

_EXAMPLES = """\b
Example: slm train --text my.txt -o my.slm
From trees: slm train train.mrg --dev dev.mrg -o my.slm
From both: slm train train.mrg --text my.txt --raw -o my.slm
Adapting a model: slm train --init my.slm --text other.txt --raw -o other.slm"""


@click.command("train", epilog=_EXAMPLES)
@options.corpus_options("TREES...", required=False)
@click.option("-o", "--output", metavar="MODEL", help="Where to write the model.  [required]")
@click.option(
    "--dev",
    multiple=True,
    metavar="FILE",
    help="Held-out trees or text. Default: a slice of the input.",
)
@click.option(
    "--text", multiple=True, metavar="FILE", help="Text or JSON Lines to learn from, by EM."
)
@options.raw_option(default=None)
@click.option(
    "--init", metavar="MODEL", help="Go on from this model. Default: english, if no TREES."
)
@click.option(
    "--em",
    type=click.IntRange(0),
    metavar="N",
    help="Iterations of N-best EM. Default: 1 or 2 with --text, and otherwise 0.",
)
@click.option(
    "--second-stage",
    is_flag=True,
    default=None,
    help="Add a predictor trained on the search's own beams. Scoring is slower with it.",
)
@click.option("--preset", type=click.Choice(list(PRESETS)), help="Default: default, or --init's.")
@click.option(
    "--components",
    type=click.Choice(COMPONENTS),
    help="Neural networks (the default), Kneser-Ney or deleted interpolation.",
)
@click.option("--context", metavar="SPEC", help="What the predictor reads, such as 3H-1OP-4W.")
@click.option(
    "--encoder",
    type=click.Choice(ENCODERS),
    help="Let the predictor read a vector for each whole phrase. Default: none, or --init's.",
)
@click.option(
    "--vocab-size",
    type=int,
    metavar="N",
    help="Counting <unk>. Default: 10000, or enough for 98% of --text.",
)
@click.option("--vocab", metavar="FILE", help="The vocabulary, a word a line.")
@click.option("--keep-vocab", is_flag=True, help="Add none of the words of --text.")
@options.keep_option
@click.option("--head-rules", metavar="FILE", help="Head rules in place of the English ones.")
@click.option("--epochs", type=click.IntRange(1), metavar="N", help="The most for each component.")
@click.option(
    "--minutes",
    type=click.FloatRange(0, min_open=True),
    metavar="M",
    help="Shorten the whole run to end in about this time.",
)
@click.option("--resume", is_flag=True, help="Go on from where this same command was stopped.")
@options.search_options
@click.option("--config", metavar="TOML", help="A file of settings.")
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="Change a setting.")
@click.option("--list-settings", is_flag=True, help="Print the settings as TOML, and stop.")
@click.option("--dry-run", "is_dry", is_flag=True, help="Print the stages, and write nothing.")
@options.common_options
@scale_options
def command(
    corpus: Corpus,
    normaliser: Normaliser,
    assignments: tuple[str, ...],
    list_settings: bool,
    is_dry: bool,
    scale: Scale,
    common: Common,
    **flags: Any,
) -> None:
    """Train a model on plain text, or on bracketed or CoNLL-U trees, or on both."""
    start = time.monotonic()
    if flags["vocab"] and flags["vocab_size"]:
        raise click.UsageError("Give --vocab or --vocab-size, not both.")
    request = Request(
        trees=corpus.paths,
        format=corpus.format,
        skip_bad=corpus.skip_bad,
        normaliser=None if normaliser == Normaliser() else normaliser,
        seed=common.seed,
        overrides=list(map(Override.parse, assignments)),
        **flags,
    )
    if list_settings:
        _print_settings(request.settings(), common.as_json)
        return
    _check_scale(request, scale)
    if is_dry:
        _print_stages(dry_run(request, Progress()), common.as_json)
        return
    if scale.shard:
        # The jobs of an array have one command line, and must not meet in its checkpoint.
        request = replace(request, output=None, resume=False)
    elif request.output is None:
        raise click.UsageError("Give TREES or --text FILE to train on, and -o MODEL.")
    try:
        with (
            scale.runner([request.init or "english"]) as runner,
            training_progress(common.quiet or bool(scale.shard)) as progress,
        ):
            model = train_model(request, runner, progress)
    except (KeyboardInterrupt, MemoryError, OutputError):
        if can_resume(request.output):
            click.echo("To go on from here, repeat the command with --resume.", err=True)
        raise
    seconds, record = time.monotonic() - start, record_of(model)
    if common.as_json:
        print_json(
            {"model": request.output, **record, "seconds": seconds, "signature": model.signature}
        )
        return
    kept = {"EM iteration kept": record["em_kept"]} if request.has_iterations else {}
    ppl = f"{record['held_out_ppl']:.2f}"
    print_fields(
        {"model": request.output, **kept, "held-out perplexity": ppl, "time": duration(seconds)}
    )


def _check_scale(request: Request, scale: Scale) -> None:
    if scale.parts and not request.has_iterations:
        raise click.UsageError(
            "Only EM's parsing is shared out, and there is none here: give --em 1 or more."
        )
    if scale.cluster and not (request.has_iterations or request.text or request.preset == "best"):
        raise click.UsageError(
            "A cluster shares EM and LSTMs, and there are none here: give --text or --em 1."
        )
    if scale.parts and request.trees and not (request.init and request.em):
        raise click.UsageError(
            "Parts hold one model's parses: train on the trees first, then give --init MODEL "
            "with --text, or with TREES and --em N."
        )
    if scale.parts and request.minutes:
        raise click.UsageError("The jobs cannot share a clock: use --epochs in place of --minutes.")


def _print_settings(settings: Settings, is_json: bool) -> None:
    if is_json:
        print_json(as_json(settings))
        return
    print(f"# For {TYPICAL_WORDS:,} training words. A preset adapts some of these to the corpus.")
    print_toml(asdict(settings))


def _print_stages(stages: dict[str, str], is_json: bool) -> None:
    if is_json:
        print_json({"stages": [{"name": name, "does": does} for name, does in stages.items()]})
    else:
        print_fields(stages)
