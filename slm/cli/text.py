"""`slm text`."""

import click

from slm.cli import options
from slm.cli.options import Common, reading_for
from slm.cli.output import print_lines
from slm.data.corpus import Corpus, read_sentences
from slm.data.text.normaliser import Normaliser
from slm.data.text.tokeniser import Tokeniser, is_raw
from slm.data.text.vocabulary import UNKNOWN
from slm.lm.storage import load_model


@click.command("text", epilog="Example: slm text test.mrg --model my.slm")
@options.corpus_options()
@click.option("--model", "model_path", metavar="MODEL", help="Read as this model does, with <unk>.")
@options.keep_option
@options.raw_option(default=None)
@options.common_options
def command(
    corpus: Corpus, model_path: str | None, normaliser: Normaliser, raw: bool | None, common: Common
) -> None:
    """Print normalised sentences, one a line."""
    if model_path is None:
        sentences = read_sentences(corpus, normaliser, Tokeniser.english(), bool(raw))
        lines = (" ".join(sentence.tokens) for sentence in sentences)
    elif normaliser != Normaliser():
        raise click.UsageError("A model brings its own normaliser: give --keep or --model.")
    else:
        model = reading_for(load_model(model_path))
        raw = is_raw(raw, model.tokeniser)
        lines = (
            " ".join(word if model.knows(word) else UNKNOWN for word in sentence.tokens)
            for sentence in read_sentences(corpus, model.normaliser, model.tokeniser, raw)
        )
    print_lines(lines, "sentences" if common.as_json else None)
