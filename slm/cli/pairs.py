"""`slm pairs`."""

import sys

import click

from slm.cli import options
from slm.cli.options import Common, NamedModel, model_options
from slm.cli.output import print_json
from slm.io.errors import InputError
from slm.io.paths import names_of
from slm.io.tsv import write_tsv
from slm.tasks.surprisal.pairs import read_pairs, score_pairs


@click.command("pairs", epilog="Example: slm pairs my.slm blimp/data")
@model_options(with_closed=True)
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--good", metavar="NAME", help="The acceptable sentence. Default: sentence_good.")
@click.option("--bad", metavar="NAME", help="The unacceptable sentence. Default: sentence_bad.")
@click.option("--group-by", metavar="NAME", help="The pair's group. Default: UID, or its file.")
@options.raw_option(default=True)
@options.common_options
def command(
    named: NamedModel,
    files: tuple[str, ...],
    good: str | None,
    bad: str | None,
    group_by: str | None,
    raw: bool,
    common: Common,
) -> None:
    """Measure accuracy on minimal pairs, from BLiMP's JSON Lines, CSV or TSV."""
    pairs = list(read_pairs(files, good, bad, group_by))
    if not pairs:
        raise InputError(
            "there are no pairs", "Put one in each row below the header", names_of(files)
        )
    model = named.load()
    total, by_group = score_pairs(model, pairs, raw, common.threads)
    if common.as_json:
        print_json(
            {
                "pairs": total.pairs,
                "accuracy": total.accuracy,
                "ties": total.ties,
                "by_group": {name: tally.accuracy for name, tally in by_group.items()},
                "signature": model.signature,
            }
        )
        return
    rows = [
        (name, tally.pairs, tally.ties, f"{tally.accuracy:.4f}")
        for name, tally in (*by_group.items(), ("all", total))
    ]
    write_tsv([("group", "pairs", "ties", "accuracy"), *rows], sys.stdout)
