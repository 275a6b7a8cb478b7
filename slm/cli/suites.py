"""`slm suites`."""

import io
import sys

import click

from slm.cli import options
from slm.cli.options import Common, NamedModel, model_options
from slm.cli.output import print_json
from slm.io import atomic_output, check_apart, check_writable, expand_paths
from slm.io.tsv import write_tsv
from slm.tasks.surprisal.suite_page import suite_page
from slm.tasks.surprisal.suites import mean_accuracy, read_suites, region_rows, run_suites
from slm.tasks.surprisal.table import Surprisal


@click.command("suites", epilog="Example: slm suites english suites/ --html suites.html")
@model_options(with_closed=True)
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--table", metavar="OUT", help="Write each region's surprisal, as TSV.")
@click.option("--html", metavar="OUT", help="Draw the mean surprisal by region and condition.")
@options.raw_option(default=True)
@options.common_options
def command(
    named: NamedModel,
    files: tuple[str, ...],
    table: str | None,
    html: str | None,
    raw: bool,
    common: Common,
) -> None:
    """Measure accuracy on test suites in SyntaxGym's JSON format."""
    if "-" in (table, html):
        raise click.UsageError("Accuracies go to standard output: give --table and --html files.")
    check_apart([table, html], [named.path, *expand_paths(files)])
    for path in (table, html):
        if path is not None:
            check_writable(path)
    suites, model = read_suites(files), named.load()
    results = run_suites(Surprisal(model, raw, common.threads), suites)
    if table is not None:
        write_tsv(region_rows(results), text := io.StringIO())
        _write(table, text.getvalue())
    if html is not None:
        _write(html, suite_page(results, model.signature))
    accuracy, interval = mean_accuracy(results, common.seed_or_default)
    if common.as_json:
        print_json(
            {
                "accuracy": accuracy,
                "interval": interval,
                "by_suite": {each.suite.name: each.accuracy for each in results},
                "intervals": {each.suite.name: each.interval for each in results},
                "items": {each.suite.name: len(each.bits) for each in results},
                "signature": model.signature,
            }
        )
        return
    rows = [(each.suite.name, len(each.bits), (each.accuracy, *each.interval)) for each in results]
    rows.append(("mean", sum(items for _, items, _ in rows), (accuracy, *interval)))
    shown = [(name, items, *(f"{each:.4f}" for each in figures)) for name, items, figures in rows]
    write_tsv([("suite", "items", "accuracy", "low", "high"), *shown], sys.stdout)


def _write(path: str, text: str) -> None:
    with atomic_output(path) as stream:
        stream.write(text.encode())
