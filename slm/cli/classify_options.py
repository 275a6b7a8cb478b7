"""The flags that the `slm classify` commands share."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click

from slm.cli.options import Command, Common, common_options, search_options
from slm.cli.progress import Ticker
from slm.data.text.mismatch import warn_of_mismatch
from slm.io import check_apart, display_name, expand_paths
from slm.lm.storage import load_parser
from slm.tasks.classify.cache import default_cache_folder
from slm.tasks.classify.examples import Examples
from slm.tasks.classify.labels import is_named_pair
from slm.tasks.classify.lexicon import spelled_counts
from slm.tasks.classify.model import Classifier
from slm.tasks.classify.reading import FORMATS, Reading, read_examples
from slm.tasks.classify.rows import Columns
from slm.tasks.classify.storage import load_classifier


@dataclass(frozen=True)
class Inputs:
    paths: tuple[str, ...]
    reading: Reading
    search: tuple[int | None, float | None]  # the depth and threshold, where flags give them

    @property
    def name(self) -> str:
        return ", ".join(map(display_name, self.paths))

    def read_for(
        self, model_path: str, needs_labels: bool, as_binary: bool = False, limit: int | None = None
    ) -> tuple[Classifier, Examples]:
        """The model, and the examples as it reads them."""
        model = load_classifier(model_path, self.reading.threads)
        if as_binary and model.classes and not (model.scale or is_named_pair(model.classes)):
            model.make_binary()
        reading = replace(
            self.reading,
            task=model.task,
            parser=self.reading.parser or (model.parser and model.parser.with_search(*self.search)),
            needs_labels=needs_labels,
            expects_parser=model.training.get("trees") == "given",
            limit=limit,
        )
        examples = read_examples(self.paths, reading)
        counts = spelled_counts(examples, model.settings.keep_case)
        warn_of_mismatch(counts, model.vocabulary.__contains__, f"{self.name}: the model")
        return model, examples


def input_options(command: Command) -> Command:
    """The input files and how to read them. Gives `inputs` and `common`."""

    @click.argument("files", nargs=-1, metavar="FILE...")
    @click.option("--parser", metavar="MODEL", help="A structured model that parses the texts.")
    @search_options
    @click.option(
        "--format", "file_format", type=click.Choice(FORMATS), help="Default: by content."
    )
    @click.option("--text-column", metavar="NAME", help="Default: text.")
    @click.option("--label-column", metavar="NAME", help="Default: label.")
    @click.option("--skip-bad", is_flag=True, help="Skip and count malformed trees and rows.")
    @click.option(
        "--cache", metavar="DIR", help="Where parses are kept. Default: $SLM_CACHE or ~/.cache/slm."
    )
    @click.option("--no-cache", is_flag=True, help="Neither keep parses nor look for any.")
    @common_options
    @functools.wraps(command)
    def run(
        files: tuple[str, ...],
        parser: str | None,
        depth: int | None,
        threshold: float | None,
        file_format: str | None,
        text_column: str | None,
        label_column: str | None,
        skip_bad: bool,
        cache: str | None,
        no_cache: bool,
        common: Common,
        **others: Any,
    ) -> None:
        if not files and not others.get("list_settings"):
            raise click.UsageError("Give a FILE of examples.")
        reading = Reading(
            parser=None if parser is None else load_parser(parser).with_search(depth, threshold),
            cache=None if no_cache else Path(cache or default_cache_folder()),
            threads=common.threads,
            format=file_format,
            columns=Columns(text_column, label_column),
            skip_bad=skip_bad,
            tick=Ticker(common.quiet).tick,
        )
        if output := others.get("output"):
            named = [parser, others.get("model_path"), others.get("vectors")]
            check_apart([output], [*expand_paths([*files, *others.get("dev", ())]), *named])
        command(inputs=Inputs(files, reading, (depth, threshold)), common=common, **others)

    return run


binary_option = click.option(
    "--binary",
    "as_binary",
    is_flag=True,
    help="Make a scale of labels into negative and positive, and score no neutral example.",
)
