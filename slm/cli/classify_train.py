"""`slm classify train`."""

import time
from dataclasses import asdict, replace
from typing import Any

import click

from slm.cli.classify_options import Inputs, binary_option, input_options
from slm.cli.facts import print_facts
from slm.cli.options import Common
from slm.cli.output import print_json, print_toml
from slm.cli.progress import Ticker
from slm.io import expand_paths
from slm.io.settings import Override, apply_overrides
from slm.lm.container import check_destination
from slm.nn.encoder import CELLS
from slm.tasks.classify.examples import Examples
from slm.tasks.classify.fitting import Recipe
from slm.tasks.classify.lexicon import spelling
from slm.tasks.classify.preparation import prepare
from slm.tasks.classify.settings import COHERENCE, LABELS, PRESETS, TASKS, ClassifierSettings
from slm.tasks.classify.storage import save_classifier
from slm.tasks.classify.vectors import WordVectors, read_vectors

_EXAMPLES = """\b
Example: slm classify train reviews.csv --parser my.slm --vectors glove.txt -o reviews.slm
Labelled trees: slm classify train train.txt --dev dev.txt --binary -o sentiment.slm
Coherence: slm classify train reports.jsonl --task coherence --parser my.slm -o order.slm"""


@click.command("train", epilog=_EXAMPLES)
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
@binary_option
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
@input_options
def command(
    inputs: Inputs,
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
    material = prepare(inputs.paths, dev, replace(inputs.reading, task=task), as_binary)
    given = None if vectors is None else _vectors(vectors, material.examples, settings)
    ticker = Ticker(common.quiet)
    recipe = Recipe(settings, given, None, common.threads, ticker.say, ticker.tick)
    result: dict[str, Any] = {}
    if folds:
        tallies = recipe.cross_validate(material.examples, folds)
        scored = sum(tally.examples for tally in tallies)
        accuracy = sum(tally.correct for tally in tallies) / max(1, scored)
        result = {"examples": scored, "accuracy": accuracy, "folds": [t.accuracy for t in tallies]}
    if output is not None:
        model = recipe.fit(material.examples, material.dev)
        model.parser = inputs.reading.parser
        model.training["trees"] = material.trees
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


def _vectors(path: str, examples: Examples, settings: ClassifierSettings) -> WordVectors:
    needed = {spelling(word, settings.keep_case) for word in examples.words}
    return read_vectors(path, lambda word: spelling(word, settings.keep_case) in needed)
