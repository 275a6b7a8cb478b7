"""`slm surprisal`."""

import sys
from itertools import chain
from typing import Any

import click

from slm.cli import options
from slm.cli.options import Common, NamedModel, model_options
from slm.cli.output import print_json
from slm.data.corpus import Corpus
from slm.io.errors import InputError, warn
from slm.io.tsv import write_tsv
from slm.tasks.surprisal.measures import MEASURES, checked_measures
from slm.tasks.surprisal.stimuli import Layout
from slm.tasks.surprisal.table import Surprisal


@click.command("surprisal", epilog="Example: slm surprisal english items.csv --column sentence")
@model_options(with_closed=True)
@options.corpus_options()
@click.option("--column", metavar="NAME", help="The table's column of sentences, or of words.")
@click.option(
    "--regions",
    multiple=True,
    callback=options.comma_separated,
    metavar="NAME,...",
    help="The columns that together make each sentence, in order.",
)
@click.option("--word-per-row", is_flag=True, help="Rebuild the text from a word in each row.")
@click.option(
    "--group-by",
    multiple=True,
    callback=options.comma_separated,
    metavar="NAME,...",
    help="With --word-per-row: the columns that tell texts apart, such as item.",
)
@click.option(
    "--order-by", metavar="NAME", help="With --word-per-row: the words' positions, such as zone."
)
@options.documents_option
@click.option("--group", metavar="NAME", help="With --documents: the column that tells them apart.")
@click.option("--context", metavar="NAME", help="With --documents: the column of earlier text.")
@click.option(
    "--measures",
    multiple=True,
    callback=options.comma_separated,
    metavar="NAME,...",
    help=f"Add columns: {', '.join(MEASURES)}, or all.",
)
@click.option("--next-entropy", is_flag=True, help="Add `entropy`, under the name next_entropy.")
@click.option("--given-trees", is_flag=True, help="Follow the trees in FILE, in place of a beam.")
@options.raw_option(default=True)
@options.common_options
def command(
    named: NamedModel,
    corpus: Corpus,
    measures: tuple[str, ...],
    next_entropy: bool,
    given_trees: bool,
    raw: bool,
    common: Common,
    **flags: Any,
) -> None:
    """Print each token's surprisal in bits, from text, trees, tables or JSON Lines."""
    flags["word_per_row"] |= bool(flags["group_by"] or flags["order_by"])
    for name in ("group", "context"):
        if flags[name] and not flags["documents"]:
            warn(f"--{name} changes nothing without --documents.")
            flags[name] = None
    measures = (*["next_entropy"] * next_entropy, *checked_measures(measures))
    if given_trees and (measures or flags["documents"]):
        raise click.UsageError("--given-trees takes no --measures, --next-entropy or --documents.")
    layout = Layout(**flags)
    if layout.regions and (layout.column or layout.word_per_row):
        raise click.UsageError("--regions names all the text: drop --column and --word-per-row.")
    if corpus.format and layout != Layout(layout.column if corpus.format == "jsonl" else None):
        raise click.UsageError("--format is for text and trees, which have no columns.")
    model = named.load()
    surprisal = Surprisal(model, raw, common.threads, measures, layout.documents, given_trees)
    columns, rows = surprisal.of_files(corpus, layout)
    if (first := next(rows, None)) is None:
        raise InputError("there are no words to score", "Give text, trees or a table", corpus.name)
    rows = chain([first], rows)
    if common.as_json:
        tokens = [dict(zip(columns, row, strict=True)) for row in rows]
        signature = model.signature + "|documents:yes" * layout.documents
        signature += "|trees:given" * given_trees
        print_json({"tokens": tokens, "signature": signature})
    else:
        write_tsv(chain([columns], rows), sys.stdout)
