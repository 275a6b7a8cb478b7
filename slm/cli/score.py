"""`slm score`."""

import io
import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, groupby
from operator import itemgetter
from typing import TextIO

import click

from slm.cli import options
from slm.cli.options import Common, NamedModel, model_options
from slm.cli.output import print_json
from slm.cli.scale_options import Scale, scale_options
from slm.data.running_text import TEXT_FIELD, Entry
from slm.io import check_apart, check_writable, compressed_output, expand_paths
from slm.io.errors import warn
from slm.io.progress import tick
from slm.io.tsv import write_tsv
from slm.lm.base import LanguageModel
from slm.tasks.filtering import (
    FORMATS,
    Figures,
    best_lines,
    read_entries,
    score_entries,
    with_figures,
)

_EXAMPLE = (
    "Example: slm score mine.slm crawl.jsonl --against general.slm --keep-best 0.1 -o kept.jsonl"
)

_COLUMNS = ("line", *Figures._fields, "file")


@click.command("score", epilog=_EXAMPLE)
@model_options(with_closed=True)
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--format", "file_format", type=click.Choice(FORMATS), help="Default: by content.")
@click.option("--field", default=TEXT_FIELD, metavar="NAME", help="A record's text. Default: text.")
@click.option("--against", metavar="MODEL", help="Give the difference from its cross-entropy.")
@click.option(
    "--keep-best",
    type=click.FloatRange(0, 1),
    metavar="FRACTION",
    help="Write only this share of the input: the lowest in `difference`, or else in `ppl`.",
)
@click.option("-o", "--output", default="-", metavar="OUT", help="Default: standard output.")
@options.documents_option
@click.option("--skip-bad", is_flag=True, help="Skip and count malformed records.")
@options.raw_option(default=True)
@options.common_options
@scale_options
def command(
    named: NamedModel,
    files: tuple[str, ...],
    file_format: str | None,
    field: str,
    against: str | None,
    keep_best: float | None,
    output: str,
    scale: Scale,
    common: Common,
    **reading: bool,
) -> None:
    """Score each line or JSON Lines record, or keep the best of them."""
    if keep_best is not None and math.isnan(keep_best):
        raise click.BadParameter("give a number from 0 to 1.", param_hint="--keep-best")
    if common.as_json and (keep_best is not None or output != "-"):
        raise click.UsageError("--json prints scores: leave out --keep-best and -o.")
    paths = [named.path, *filter(None, [against])]
    inputs = expand_paths(files)
    check_apart([output], [*inputs, *paths, named.words])
    if output != "-":
        check_writable(output)
    models = [named.load(path) for path in paths]
    _warn_of_unfair_scores(paths, models, named.closed)
    columns = [
        "line",
        *Figures._fields[:-1],
        *["difference"] * bool(against),
        *["file"] * (len(inputs) > 1),
    ]

    with scale.runner(paths) as runner:
        entries = read_entries(files, file_format, field)
        reading["paragraphs"] = file_format == "paragraphs"
        scored = _with_progress(score_entries(models, entries, runner, **reading))
        if common.as_json:
            print_json({"scores": [_row(*each, columns) for each in scored]})
            return
        with _opened(output) as stream:
            if keep_best is None:
                _write_scores(scored, columns, stream)
            else:
                kept = best_lines(scored, keep_best, "difference" if against else "ppl")
                stream.writelines(f"{line}\n" for line in kept)


def _warn_of_unfair_scores(paths: list[str], models: list[LanguageModel], closed: bool) -> None:
    for path, model in zip(paths, models, strict=True):
        if not model.has_speller and not closed:
            warn(
                f"{path} has no speller, so unknown words are cheap, and junk may score well. Use "
                "a model from `slm train`, or from `slm ngram --speller`."
            )
    if len({model.normaliser.name for model in models}) > 1:
        warn(
            "The two models normalise text differently, so the difference also reflects case, "
            "punctuation or numbers. `slm ngram --like MODEL --own-vocab` makes one that agrees."
        )


def _with_progress(scored: Iterable[tuple[Entry, Figures]]) -> Iterator[tuple[Entry, Figures]]:
    words = 0
    for count, (entry, figures) in enumerate(scored, 1):
        words += figures.words
        if not count % 100:
            tick(f"Scored {count:,} lines, with {words:,} words.")
        yield entry, figures


def _row(entry: Entry, figures: Figures, columns: Sequence[str]) -> dict[str, object]:
    values = dict(zip(_COLUMNS, (entry.number, *figures, entry.path), strict=True))
    return {name: values[name] for name in columns}


def _write_scores(
    scored: Iterable[tuple[Entry, Figures]], columns: Sequence[str], stream: TextIO
) -> None:
    for is_plain, run in groupby(scored, lambda each: each[0].fields is None):
        if is_plain:
            chosen = itemgetter(*map(_COLUMNS.index, columns))
            rows = (chosen((entry.number, *figures, entry.path)) for entry, figures in run)
            write_tsv(chain([columns], rows), stream)
        else:
            stream.writelines(f"{with_figures(x, _row(x, y, columns))}\n" for x, y in run)


@contextmanager
def _opened(output: str) -> Iterator[TextIO]:
    if output == "-":
        yield sys.stdout
        return
    with compressed_output(output) as stream:
        text = io.TextIOWrapper(stream, "utf-8", newline="\n", write_through=True)
        yield text
        text.detach()
