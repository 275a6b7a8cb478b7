"""`slm mix`."""

import click

from slm.cli import options
from slm.cli.convert import check_output, save_ngram
from slm.cli.options import Common, NamedModel, model_options
from slm.cli.output import print_json
from slm.data.corpus import Corpus, read_blocks
from slm.data.text.tokeniser import is_raw
from slm.io import check_apart, expand_paths
from slm.lm.mixture import checked_weights
from slm.lm.ngram.arpa import arpa_ending
from slm.lm.references import check_not_referenced
from slm.tasks.conversion import as_ngram, weighted_ngrams
from slm.tasks.mixing import tune_mixture


@click.command("mix", epilog="Example: slm mix my.slm 5gram.slm --tune dev.txt -o mixture.slm")
@model_options()
@click.argument("other_paths", nargs=-1, metavar="MODEL...")
@click.option(
    "--output",
    "-o",
    required=True,
    metavar="MIXTURE",
    help="The file to write. N-grams can be merged into one .arpa.",
)
@click.option("--tune", metavar="DEV", help="Fit the weights on this text.")
@click.option(
    "--weight",
    "weights",
    multiple=True,
    type=float,
    metavar="W",
    help="In place of --tune: one for each model, in order.",
)
@options.format_option
@options.skip_bad_option
@options.raw_option(default=None)
@options.common_options
def command(
    named: NamedModel,
    other_paths: tuple[str, ...],
    output: str,
    tune: str | None,
    weights: tuple[float, ...],
    file_format: str | None,
    skip_bad: bool,
    raw: bool | None,
    common: Common,
) -> None:
    """Interpolate models, and save the mixture as one model."""
    if not other_paths:
        raise click.UsageError("Give two or more models to mix.")
    if bool(tune) == bool(weights):
        raise click.UsageError("Give either --tune DEV, or a --weight for each model.")
    texts = expand_paths([tune] if tune else [])
    if not tune:
        checked_weights(weights, 1 + len(other_paths))
    check_apart([output], [*texts, named.path, *other_paths, named.words])
    check_output(output)
    mixture = named.load_mixed(other_paths, weights or None)
    check_not_referenced(output, mixture)
    if arpa_ending(output) and not weighted_ngrams(mixture):
        raise click.UsageError(
            "Only ARPA files and slm's n-grams can be merged as ARPA: end the name in .slm."
        )
    if tune:
        dev = Corpus((tune,), file_format, skip_bad)
        text = read_blocks(
            dev, mixture.normaliser, mixture.tokeniser, is_raw(raw, mixture.tokeniser)
        )
        mixture = tune_mixture(mixture, text, common.threads, dev.name)
    save_ngram(as_ngram(mixture) if arpa_ending(output) else mixture, output, common.threads)
    if common.as_json:
        fields = {"members": mixture.names, "weights": mixture.weights}
        print_json({"model": output, **fields, "signature": mixture.signature})
    else:
        for name, weight in zip(mixture.names, mixture.weights, strict=True):
            print(f"{weight:.4f}  {name}")
