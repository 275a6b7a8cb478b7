"""`slm next`."""

import logging

import click

from slm.cli import options
from slm.cli.options import Common
from slm.cli.output import print_json
from slm.corpus import split_sentence
from slm.evaluation.prediction import predict_next
from slm.models.storage import load_model

logger = logging.getLogger(__name__)


@click.command("next", epilog='Example: slm next my.slm "the contract that the lawyers signed"')
@options.model_argument
@click.argument("prefix")
@click.option(
    "--top",
    type=click.IntRange(0),
    default=10,
    metavar="N",
    help="0 lists every word. Default: 10.",
)
@options.words_option
@options.search_options
@options.raw_option(default=True)
@options.common_options
def command(
    model_path: str,
    prefix: str,
    top: int,
    words: str | None,
    depth: int | None,
    threshold: float | None,
    raw: bool,
    common: Common,
) -> None:
    """Predict the word after the start of a sentence."""
    model = load_model(model_path, words).with_search(depth, threshold)
    model.prepare(common.threads)
    tokens = split_sentence(prefix, model.normaliser, model.tokeniser, raw).tokens
    if unknown := [word for word in dict.fromkeys(tokens) if not model.knows(word)]:
        logger.info("Read as <unk>: %s", " ".join(unknown))
    ranked = predict_next(model, tokens)[: top or None]
    if common.as_json:
        print_json({"prefix": tokens, "words": ranked})
    else:
        for word, probability in ranked:
            print(f"{word}\t{probability:.6g}")
