"""`slm text`."""

import click

from slm.cli.options import Common, common_options, keep_option, raw_option, source_options
from slm.cli.output import print_lines
from slm.corpus import Source, read_sentences
from slm.models.storage import load_model
from slm.text.normaliser import Normaliser
from slm.text.tokeniser import Tokeniser
from slm.text.vocabulary import UNKNOWN


@click.command("text", epilog="Example: slm text test.mrg --model my.slm")
@source_options()
@click.option("--model", "model_path", metavar="MODEL", help="Read as this model does, with <unk>.")
@keep_option
@raw_option(default=False)
@common_options
def command(
    source: Source, model_path: str | None, normaliser: Normaliser, raw: bool, common: Common
) -> None:
    """Print normalised sentences, a line for each tree or line."""
    if model_path is None:
        sentences = read_sentences(source, normaliser, Tokeniser.english(), raw)
        lines = (" ".join(sentence.tokens) for sentence in sentences)
    elif normaliser != Normaliser():
        raise click.UsageError("A model brings its own normaliser: give --keep or --model.")
    else:
        model = load_model(model_path)
        lines = (
            " ".join(word if model.knows(word) else UNKNOWN for word in sentence.tokens)
            for sentence in read_sentences(source, model.normaliser, model.tokeniser, raw)
        )
    print_lines(lines, "sentences" if common.as_json else None)
