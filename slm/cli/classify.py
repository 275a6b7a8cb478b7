"""`slm classify`."""

import functools
import sys
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click

from slm.cli.facts import print_facts
from slm.cli.options import Command, Common, common_options, model_argument, search_options
from slm.cli.output import print_json, print_toml
from slm.io import atomic_output, check_apart, check_writable, expand_paths
from slm.io.errors import InputError
from slm.io.paths import names_of
from slm.io.settings import Override, apply_overrides
from slm.io.tsv import write_tsv
from slm.lm.container import check_destination
from slm.lm.storage import load_parser
from slm.nn.encoder import CELLS
from slm.tasks.classify.label_model import LabelModel
from slm.tasks.classify.labels import is_named_pair
from slm.tasks.classify.model import Classifier, new_normaliser
from slm.tasks.classify.parsing import default_cache_folder
from slm.tasks.classify.picture import as_html, as_svg
from slm.tasks.classify.reading import FORMATS, ExampleReader
from slm.tasks.classify.settings import COHERENCE, LABELS, PRESETS, TASKS, ClassifierSettings
from slm.tasks.classify.storage import load_classifier, save_classifier
from slm.tasks.classify.training import Estimator, read_training_data
from slm.tasks.classify.vectors import read_vectors

_PICTURES = {".svg": as_svg, ".html": as_html, ".htm": as_html}
_TRAIN_EXAMPLES = """\b
Example: slm classify train reviews.csv --parser my.slm --vectors glove.txt -o reviews.slm
Labelled trees: slm classify train train.txt --dev dev.txt --binary -o sentiment.slm
Coherence: slm classify train reports.jsonl --task coherence --parser my.slm -o order.slm"""

_binary_option = click.option(
    "--binary",
    "as_binary",
    is_flag=True,
    help="Make a scale of labels into negative and positive, and score no neutral example.",
)


def _input_options(command: Command) -> Command:
    """The input files and how to read them. Gives `files`, `reader`, `common` and any `model`."""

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
        model_path = others.pop("model_path", None)
        if output := others.get("output"):
            named = [parser, model_path, others.get("vectors")]
            check_apart([output], [*expand_paths([*files, *others.get("dev", ())]), *named])
        chosen = None if parser is None else load_parser(parser)
        if model_path is not None:
            others["model"] = load_classifier(model_path, common.threads)
            chosen = chosen or others["model"].parser
        reader = ExampleReader(
            format=file_format,
            text_column=text_column,
            label_column=label_column,
            skip_bad=skip_bad,
            parser=chosen and chosen.with_search(depth, threshold),
            cache=None if no_cache else Path(cache or default_cache_folder()),
            threads=common.threads,
        )
        command(files=files, reader=reader, common=common, **others)

    return run


@click.group("classify", epilog="Example: slm classify train reviews.csv -o reviews.slm")
def command() -> None:
    """Train and use text classifiers and coherence models."""


@command.command(epilog=_TRAIN_EXAMPLES)
@click.option("-o", "--output", metavar="MODEL", help="Where to write the model.")
@click.option("--dev", multiple=True, metavar="FILE", help="Default: a slice of the input.")
@click.option(
    "--task",
    type=click.Choice(TASKS),
    default=LABELS,
    help="Learn labels (the default), or the order of sentences.",
)
@click.option("--encoder", type=click.Choice(CELLS), help="Default: wnn.")
@click.option("--vectors", metavar="FILE", help="GloVe or word2vec vectors to start from.")
@click.option("--fix-vectors", is_flag=True, help="Do not tune --vectors.")
@_binary_option
@click.option(
    "--folds",
    type=click.IntRange(2),
    metavar="N",
    help="Measure accuracy by cross-validation. -o is then optional.",
)
@click.option(
    "--preset", type=click.Choice(list(PRESETS[LABELS])), default="default", show_default=True
)
@click.option("--epochs", type=click.IntRange(1), metavar="N", help="The most to train for.")
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="Change a setting.")
@click.option("--list-settings", is_flag=True, help="Print the settings, and stop.")
@_input_options
def train(
    files: tuple[str, ...],
    reader: ExampleReader,
    output: str | None,
    dev: tuple[str, ...],
    task: str,
    vectors: str | None,
    as_binary: bool,
    folds: int | None,
    list_settings: bool,
    common: Common,
    **flags: Any,
) -> None:
    """Train on labelled trees, or on TSV, CSV or JSON Lines with text and label."""
    start, settings = time.monotonic(), _settings(task, common.seed, **flags)
    if list_settings:
        (print_json if common.as_json else print_toml)(asdict(settings))
        return
    if output is None and not folds:
        raise click.UsageError("Give -o MODEL, or --folds N.")
    if output is None and dev:
        raise click.UsageError("Folds hold out their own examples: drop --dev, or give -o MODEL.")
    if flags["fix_vectors"] and vectors is None:
        raise click.UsageError("--fix-vectors needs --vectors.")
    if as_binary and task == COHERENCE:
        raise click.UsageError("Coherence has no labels: drop --binary.")
    if output is not None:
        check_destination(output)
    expand_paths([] if vectors is None else [vectors])
    examples, dev_examples, trees = read_training_data(
        replace(reader, task=task), files, dev, as_binary
    )
    normaliser = new_normaliser(examples, settings.keep_case)
    given = None if vectors is None else read_vectors(vectors, examples.words, normaliser)
    estimator = Estimator(settings, given, threads=common.threads)
    result: dict[str, Any] = {}
    if folds:
        scores = estimator.cross_validate(examples, folds)
        scored = sum(fold.examples for fold in scores)
        accuracy = sum(fold.correct for fold in scores) / max(1, scored)
        result = {"examples": scored, "accuracy": accuracy, "folds": [f.accuracy for f in scores]}
    if output is not None:
        model = estimator.fit(examples, dev_examples)
        model.parser, model.training["trees"] = reader.parser, trees
        save_classifier(model, output)
        result = {"model": output, "classes": model.classes, **result, **model.training}
    (print_json if common.as_json else print_facts)({**result, "seconds": time.monotonic() - start})


def _settings(
    task: str,
    seed: int | None,
    preset: str,
    encoder: str | None,
    epochs: int | None,
    fix_vectors: bool,
    assignments: tuple[str, ...],
) -> ClassifierSettings:
    flags = {"encoder": encoder, "epochs": epochs, "seed": seed}
    overrides = [Override(key, value) for key, value in flags.items() if value is not None]
    overrides += [Override("vector_rate", 0)] * fix_vectors + list(map(Override.parse, assignments))
    return apply_overrides(PRESETS[task][preset], overrides, "slm classify train")


@command.command("eval", epilog="Example: slm classify eval reviews.slm test.csv")
@model_argument
@_binary_option
@_input_options
def evaluate(
    model: Classifier,
    files: tuple[str, ...],
    reader: ExampleReader,
    as_binary: bool,
    common: Common,
) -> None:
    """Measure accuracy: on whole examples, or on documents against their permutations."""
    _apply_binary(model, as_binary)
    figures = model.figures(reader.read_for(model, files), names_of(files), common.seed_or_default)
    shown = {name: value for name, value in figures.items() if value and name != "by_class"}
    shown["accuracy"] = f"{figures['accuracy']:.4f}"
    for label, each in figures.get("by_class", {}).items():
        shown[f"label {label}"] = f"{each['accuracy']:.4f} of {each['examples']}"
    common.print(figures, shown)


@command.command(epilog='Example: echo "A fine film." | slm classify predict reviews.slm -')
@model_argument
@_binary_option
@_input_options
def predict(
    model: Classifier,
    files: tuple[str, ...],
    reader: ExampleReader,
    as_binary: bool,
    common: Common,
) -> None:
    """Print a row for each example: its label and probabilities, or its coherence."""
    _apply_binary(model, as_binary)
    examples = replace(reader, needs_labels=False).read_for(model, files)
    rows = model.predict(examples, common.seed_or_default)
    if common.as_json:
        print_json({"predictions": rows})
        return
    for row in rows:
        row |= {f"p_{label}": share for label, share in row.pop("probabilities", {}).items()}
    numbered = ([number, *row.values()] for number, row in enumerate(rows, 1))
    write_tsv([["example", *rows[0]], *numbered], sys.stdout)


def _apply_binary(model: Classifier, as_binary: bool) -> None:
    is_graded = not (model.scale or is_named_pair(model.classes))
    if as_binary and is_graded and isinstance(model, LabelModel):
        model.make_binary()


@command.command(
    epilog='Example: echo "A fine film." | slm classify show reviews.slm - -o gates.svg'
)
@model_argument
@click.option("-o", "--output", required=True, metavar="OUT", help="Ends in .svg or .html.")
@click.option(
    "-n",
    "limit",
    type=click.IntRange(1),
    default=20,
    show_default=True,
    metavar="N",
    help="Draw the first N examples.",
)
@_input_options
def show(
    model: Classifier,
    files: tuple[str, ...],
    reader: ExampleReader,
    output: str,
    limit: int,
    common: Common,
) -> None:
    """Draw each node's gate on its tree."""
    if (draw := _PICTURES.get(Path(output).suffix.lower())) is None:
        raise click.UsageError("Give -o a name that ends in .svg or .html.")
    check_writable(output)
    if model.settings.encoder == "recursive":
        path = click.get_current_context().params["model_path"]
        raise InputError(
            "the recursive encoder has no gates", "Train with --encoder wnn or benn", path
        )
    examples = replace(reader, needs_labels=False).read_for(model, files, limit)
    with atomic_output(output) as stream:
        stream.write(draw(model, examples).encode())
    common.print({"picture": output, "examples": len(examples)})
