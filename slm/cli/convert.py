"""`slm convert`."""

from pathlib import Path

import click

from slm.cli import options
from slm.cli.facts import print_facts
from slm.cli.options import Common
from slm.cli.output import print_json
from slm.io import check_writable
from slm.io.errors import SettingError, warn
from slm.lm.base import LanguageModel
from slm.lm.container import check_destination
from slm.lm.mixture import MixtureModel
from slm.lm.ngram.arpa import arpa_ending, save_arpa
from slm.lm.ngram.kenlm_binary import KenlmModel
from slm.lm.ngram.model import NgramModel
from slm.lm.ngram.packing import FEWEST_BITS, MOST_BITS
from slm.lm.storage import load_model, save_model
from slm.tasks.conversion import as_ngram, weighted_ngrams

_NETWORK_BITS = 8

quantise_option = click.option(
    "--quantise",
    "--quantize",
    type=click.IntRange(FEWEST_BITS, MOST_BITS),
    metavar="BITS",
    help="Write the small layout, with so many bits for each value. 8 is usual.",
)


def check_output(output: str, quantise: int | None = None) -> None:
    if arpa_ending(output) and quantise:
        raise click.UsageError("An ARPA file cannot be quantised: end the name in .slm.")
    if not arpa_ending(output) and Path(output).suffix in (".lm", ".bin", ".binary", ".gz"):
        warn("this will be an slm file. For one that other tools read, end it in .arpa.", output)
    (check_writable if arpa_ending(output) else check_destination)(output)


def save_ngram(model: LanguageModel, output: str, threads: int) -> None:
    if not arpa_ending(output):
        save_model(model, output)
        return
    save_arpa(next(model.find(NgramModel)), output, threads)
    if model.has_speller:
        warn("An ARPA file cannot hold the speller, so that is left out.")


@click.command("convert", epilog="Example: slm convert big.arpa -o small.slm --quantise 8")
@options.model_argument
@click.option(
    "--output", "-o", required=True, metavar="OUT", help="ARPA if it ends in .arpa or .arpa.gz."
)
@click.option(
    "--max-ngrams",
    type=click.IntRange(1),
    metavar="N",
    help="Prune to this many n-grams of all orders, by relative entropy.",
)
@quantise_option
@options.common_options
def command(
    model_path: str, output: str, max_ngrams: int | None, quantise: int | None, common: Common
) -> None:
    """Write a model in today's format or as ARPA, perhaps pruned or quantised."""
    check_output(output, quantise)
    model = load_model(model_path)
    is_ngram = bool(weighted_ngrams(model)) and (quantise or not isinstance(model, MixtureModel))
    facts: dict[str, object] = {"model": output}
    if is_ngram or max_ngrams or arpa_ending(output) or isinstance(model, KenlmModel):
        model = as_ngram(model, max_ngrams, quantise)
        save_ngram(model, output, common.threads)
        facts["ngrams"] = next(model.find(NgramModel)).table.layout.ngrams
    elif quantise in (None, _NETWORK_BITS):
        save_model(model, output, bool(quantise))
    else:
        raise SettingError(f"networks can have only {_NETWORK_BITS} bits", "Give --quantise 8")
    facts |= {"bytes": Path(output).stat().st_size, "signature": model.signature}
    (print_json if common.as_json else print_facts)(facts)
