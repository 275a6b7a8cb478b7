"""`slm next`."""

import click

from slm.cli import options
from slm.cli.model_options import NamedModel, model_options
from slm.cli.options import Common
from slm.cli.output import print_json
from slm.tasks.generation import predict_next
from slm.tasks.surprisal.losses import read_prefix


@click.command("next", epilog='Example: slm next my.slm "the contract that the lawyers signed"')
@model_options()
@click.argument("prefix")
@click.option(
    "--top",
    type=click.IntRange(0),
    default=10,
    metavar="N",
    help="0 lists every word. Default: 10.",
)
@options.raw_option(default=True)
@options.common_options
def command(
    named: NamedModel,
    prefix: str,
    top: int,
    raw: bool,
    common: Common,
) -> None:
    """Predict the word after the start of a sentence."""
    model = named.load()
    model.prepare(common.threads)
    tokens = read_prefix(model, prefix, raw)
    ranked = predict_next(model, tokens)[: top or None]
    if common.as_json:
        print_json({"prefix": tokens, "words": ranked})
    else:
        for word, probability in ranked:
            print(f"{word}\t{probability:.6g}")
