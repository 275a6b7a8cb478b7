"""`slm experiment`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from slm.cli.options import Common, common_options, skip_bad_option
from slm.cli.output import print_json
from slm.cli.progress import training_progress
from slm.data.trees.formats import FORMATS
from slm.experiments.li2014 import report as li2014_report
from slm.experiments.li2014.plan import TASKS
from slm.experiments.li2014.run import Setup, run_experiment
from slm.experiments.report import Report, as_markdown, check_plotting, write_report
from slm.experiments.splits import Splits, wsj_splits
from slm.experiments.xu2003 import CONTEXTS, QUICK, Caps, Xu2003
from slm.experiments.xu2003_report import make_report
from slm.io.progress import inform
from slm.io.settings import Override
from slm.lm.storage import load_parser
from slm.tasks.classify.parsing import default_cache_folder
from slm.tasks.classify.reading import ExampleReader
from slm.training.request import Request

_POSITIVE = click.IntRange(1)
_output_option = click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="For the report. What is finished there is not run again.",
)


@click.group("experiment", epilog="Example: slm experiment xu2003 --wsj treebank_3 -o xu")
def command() -> None:
    """Run a published experiment on your data, and write a report."""


@command.command(
    "xu2003",
    epilog="Example: slm experiment xu2003 --train train.mrg --dev dev.mrg --test test.mrg -o xu",
)
@click.option("--train", multiple=True, metavar="FILE", help="Training trees.")
@click.option("--dev", multiple=True, metavar="FILE", help="Held-out trees.")
@click.option("--test", multiple=True, metavar="FILE", help="Test trees.")
@click.option(
    "--wsj", metavar="DIR", help="In their place, the Penn Treebank, split as in the paper."
)
@_output_option
@click.option("--quick", is_flag=True, help="A trial of under a minute, on the first few trees.")
@click.option(
    "--epochs", type=_POSITIVE, metavar="N", help="The most for each network. Default: 12."
)
@click.option(
    "--em-epochs", type=_POSITIVE, metavar="N", help="The most in EM. Default: 0.6 as many."
)
@click.option(
    "--em-context",
    "em_contexts",
    multiple=True,
    type=click.Choice(CONTEXTS),
    help="The contexts of Table 3. Default: all.",
)
@click.option("--depth", type=_POSITIVE, metavar="N", help="Of the search. Default: 10.")
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="Change a setting.")
@click.option("--head-rules", metavar="FILE", help="Head rules in place of the English ones.")
@click.option(
    "--format", "file_format", type=click.Choice(FORMATS[:2]), help="Default: by content."
)
@skip_bad_option
@common_options
def xu2003(
    train: tuple[str, ...],
    dev: tuple[str, ...],
    test: tuple[str, ...],
    wsj: str | None,
    output: Path,
    quick: bool,
    assignments: tuple[str, ...],
    head_rules: str | None,
    file_format: str | None,
    skip_bad: bool,
    common: Common,
    **caps: Any,
) -> None:
    """Xu, Emami and Jelinek (2003): neural against count-based components, and EM."""
    splits = Splits(train, dev, test)
    if any(splits) if wsj else not all(splits):
        raise click.UsageError("Give --train, --dev and --test, or else --wsj.")
    check_plotting()
    base = Request(
        format=file_format,
        skip_bad=skip_bad,
        head_rules=head_rules,
        seed=common.seed,
        overrides=list(map(Override.parse, assignments)),
    )
    limits = replace(QUICK if quick else Caps(), **{name: cap for name, cap in caps.items() if cap})
    with training_progress(common.quiet) as progress:
        splits = wsj_splits(wsj) if wsj else splits
        report = make_report(Xu2003(splits, base, limits, output, common.threads, progress).run())
    _deliver(report, output, common)


@command.command("li2014", epilog="Example: slm experiment li2014 data --parser my.slm -o li")
@click.argument("data", type=click.Path(path_type=Path))
@_output_option
@click.option("--parser", metavar="MODEL", help="A structured model. Only SST needs none.")
@click.option(
    "--task", "tasks", multiple=True, type=click.Choice(list(TASKS)), help="Default: all."
)
@click.option("--vectors", metavar="FILE", help="Word vectors in place of the folder's GloVe.")
@click.option(
    "--seeds", type=_POSITIVE, default=3, metavar="N", help="For SST and coherence. Default: 3."
)
@click.option("--folds", type=click.IntRange(2), default=5, metavar="N", help="Of MR. Default: 5.")
@click.option("--epochs", type=_POSITIVE, metavar="N", help="For every network.")
@common_options
def li2014(
    data: Path,
    output: Path,
    parser: str | None,
    tasks: tuple[str, ...],
    common: Common,
    **choices: Any,
) -> None:
    """Li (2014): gated tree encoders against their rivals, on sentiment and coherence.

    DATA is a folder with sst/, rt_polarity/, aclImdb/, coherence/ and glove/, or those that the
    tasks need. An error says where to get what is missing.
    """
    reader = ExampleReader(
        parser=load_parser(parser) if parser else None,
        cache=default_cache_folder(),
        threads=common.threads,
    )
    setup = Setup(data, output, reader, seed=common.seed_or_default, **choices)
    _deliver(li2014_report.make_report(run_experiment(tasks or list(TASKS), setup)), output, common)


def _deliver(report: Report, output: Path, common: Common) -> None:
    write_report(report, output)
    inform(f"The report is {output / 'report.html'}.")
    if common.as_json:
        print_json(report.results)
    else:
        print(as_markdown(report), end="")
