"""`slm train`."""

import json
import math
import time
from dataclasses import asdict, replace

import click

from slm.cli import options
from slm.cli.options import Common
from slm.cli.output import print_fields, print_json
from slm.cli.progress import duration, training_progress
from slm.config.overrides import Override, flatten, read_overrides
from slm.config.presets import PRESETS
from slm.corpus import Source
from slm.files import expand_paths
from slm.models.container import check_destination
from slm.models.storage import save_model
from slm.text.normaliser import Normaliser
from slm.text.vocabulary import Vocabulary
from slm.training.supervised import TYPICAL_WORDS, Recipe, train
from slm.training.treebank import Treebank
from slm.trees.heads import HeadRules


@click.command("train", epilog="Example: slm train train.mrg --dev dev.mrg -o my.slm")
@options.source_options("TREES...", required=False)
@click.option("-o", "--output", metavar="MODEL", help="Where to write the model.  [required]")
@click.option("--dev", metavar="FILE", help="Held-out trees. Default: a slice of TREES.")
@click.option("--preset", type=click.Choice(list(PRESETS)), default="default", show_default=True)
@click.option("--components", type=click.Choice(["neural"]), default="neural", expose_value=False)
@click.option("--context", metavar="SPEC", help="What the predictor reads, such as 3H-1OP-4W.")
@click.option("--vocab-size", type=int, metavar="N", help="Counting <unk>. Default: 10000.")
@click.option("--vocab", metavar="FILE", help="The vocabulary, a word a line.")
@options.keep_option
@options.head_rules_option
@click.option("--epochs", type=click.IntRange(1), metavar="N", help="The most for each component.")
@click.option(
    "--minutes",
    type=click.FloatRange(0, min_open=True),
    metavar="M",
    help="Shorten training to end in about this time.",
)
@options.search_options
@click.option("--config", metavar="TOML", help="A file of settings.")
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="Change a setting.")
@click.option("--list-settings", is_flag=True, help="Print the settings as TOML, and stop.")
@options.common_options
def command(
    source: Source,
    output: str | None,
    dev: str | None,
    preset: str,
    context: str | None,
    vocab_size: int | None,
    vocab: str | None,
    normaliser: Normaliser,
    head_rules: HeadRules,
    epochs: int | None,
    minutes: float | None,
    depth: int | None,
    threshold: float | None,
    config: str | None,
    assignments: tuple[str, ...],
    list_settings: bool,
    common: Common,
) -> None:
    """Train a structured language model on bracketed or CoNLL-U trees."""
    start = time.monotonic()
    flags = {
        "predictor.context": context,
        "vocab_size": vocab_size,
        "epochs": epochs,
        "search.depth": depth,
        "search.threshold": threshold,
        "seed": common.seed,
    }
    overrides = read_overrides(config) if config else []
    overrides += [Override(key, value) for key, value in flags.items() if value is not None]
    recipe = Recipe(preset, [*overrides, *map(Override.parse, assignments)])
    if list_settings:
        _print_settings(recipe, common.as_json)
        return
    if not source.paths or output is None:
        raise click.UsageError("Give TREES to train on, and -o MODEL.")
    if vocab and vocab_size:
        raise click.UsageError("Give --vocab or --vocab-size, not both.")
    if minutes is not None and math.isnan(minutes):
        raise click.UsageError("--minutes takes a number.")
    expand_paths([*source.paths, *filter(None, (dev, vocab))])  # a missing file is found out now
    check_destination(output)

    with training_progress(common.quiet) as progress:
        progress.note("Reading the trees.")
        held_out = None if dev is None else replace(source, paths=(dev,))
        treebank = Treebank.read(source, held_out, normaliser, head_rules)
        vocabulary = Vocabulary.read(vocab, normaliser, treebank.word_counts()) if vocab else None
        deadline = start + 60 * minutes if minutes else None
        model = train(treebank, recipe, common.threads, progress, vocabulary, deadline)
    save_model(model, output)

    seconds, ppl = time.monotonic() - start, model.training["held_out_ppl"]
    if common.as_json:
        print_json(
            {"model": output, **model.training, "seconds": seconds, "signature": model.signature}
        )
    else:
        print_fields(
            {"model": output, "held-out perplexity": f"{ppl:.2f}", "time": duration(seconds)}
        )


def _print_settings(recipe: Recipe, as_json: bool) -> None:
    settings = asdict(recipe.settings(TYPICAL_WORDS))
    if as_json:
        print_json(settings)
        return
    print(f"# For {TYPICAL_WORDS:,} training words. A preset adapts some of these to the corpus.")
    for key, value in flatten(settings):
        print(f"{key} = {value if isinstance(value, float) else json.dumps(value)}")
