"""`slm next` and `slm sample`."""

import sys
from collections.abc import Iterable, Iterator

import click

from slm.cli import options
from slm.cli.options import Common, NamedModel, model_options
from slm.cli.output import print_json, print_lines
from slm.io.errors import warn
from slm.io.tsv import write_tsv
from slm.tasks.generation import Sample, predict_next, sample_sentences
from slm.tasks.surprisal.diagnostics import read_prefix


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
def next_command(named: NamedModel, prefix: str, top: int, raw: bool, common: Common) -> None:
    """Predict the word after the start of a sentence."""
    model = named.load()
    model.prepare(common.threads)
    tokens = read_prefix(model, prefix, raw)
    ranked = predict_next(model, tokens)[: top or None]
    if common.as_json:
        print_json({"prefix": tokens, "words": ranked})
    else:
        write_tsv(((word, f"{probability:.6g}") for word, probability in ranked), sys.stdout)


@click.command("sample", epilog='Example: slm sample my.slm --prefix "the lawyers" -n 5')
@model_options()
@click.option("--prefix", default="", metavar="TEXT", help="How each sentence starts.")
@click.option("-n", "count", type=click.IntRange(0), default=10, metavar="N", help="Default: 10.")
@click.option(
    "--max-words",
    type=click.IntRange(1),
    default=200,
    metavar="N",
    help="Stop a sentence this far after the prefix. Default: 200.",
)
@click.option("--no-unk", is_flag=True, help="Never draw <unk>.")
@options.raw_option(default=True)
@options.common_options
def sample_command(
    named: NamedModel,
    prefix: str,
    count: int,
    max_words: int,
    no_unk: bool,
    raw: bool,
    common: Common,
) -> None:
    """Draw random sentences from a model, one a line."""
    model = named.load()
    model.prepare(common.threads)
    tokens = read_prefix(model, prefix, raw)
    samples = sample_sentences(
        model,
        tokens,
        count,
        most_words=max_words,
        with_unknown=not no_unk,
        seed=common.seed_or_default,
        threads=common.threads,
    )
    print_lines(_lines(samples), "sentences" if common.as_json else None)


def _lines(samples: Iterable[Sample]) -> Iterator[str]:
    cut = 0
    for words, ended in samples:
        cut += not ended
        yield " ".join(words)
    if cut:
        warn(f"--max-words cut {cut} sentence(s) short.")
