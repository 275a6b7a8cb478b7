"""`slm parse`."""

from collections.abc import Iterator
from operator import attrgetter

import click

from slm.cli import options
from slm.cli.options import Common, NamedModel, model_options
from slm.cli.output import print_json
from slm.cli.scale_options import Scale, scale_options
from slm.data.corpus import Corpus, Sentence, read_forests, read_sentences
from slm.data.text.mismatch import watched
from slm.data.trees.binarisation import unbinarise
from slm.io import check_apart, check_writable, expand_paths
from slm.io.errors import InputError
from slm.io.progress import tick
from slm.lm.structured import StructuredModel
from slm.parallel.jobs import Runner
from slm.tasks.parse_page import PARSES, page_sentences, write_parse_page
from slm.tasks.parsing import RankedTree, evaluate_parser, parse_sentences


@click.command("parse", epilog='Example: echo "The dogs bark." | slm parse my.slm -')
@model_options(with_words=False, with_closed=True)
@options.corpus_options()
@click.option(
    "--nbest",
    type=click.IntRange(1),
    metavar="N",
    help="Print up to N rows for each sentence: its number, rank, log10 probability and tree.",
)
@click.option("--binarised", is_flag=True, help="Print the binary, headed trees.")
@click.option("--evaluate", is_flag=True, help="Score the parses against the trees in FILE.")
@click.option("--html", metavar="OUT", help="Also write a page that steps through the sentences.")
@options.raw_option(default=True)
@options.common_options
@scale_options
def command(
    named: NamedModel,
    corpus: Corpus,
    nbest: int | None,
    binarised: bool,
    evaluate: bool,
    html: str | None,
    raw: bool,
    scale: Scale,
    common: Common,
) -> None:
    """Print the best parse of each sentence, one a line."""
    if evaluate and (nbest or binarised or html):
        raise click.UsageError(
            "--evaluate scores the best tree: drop --nbest, --binarised and --html."
        )
    if html is not None:
        _check_page(html, [named.path, *expand_paths(corpus.paths)])
    whole, model = named.load_trained()
    with scale.runner([named.path]) as runner:
        if evaluate:
            _evaluate(model, corpus, runner, common)
            return
        sentences = read_sentences(corpus, model.normaliser, model.tokeniser, raw)
        name, unused = f"{corpus.name}: the model", None if raw else model.tokeniser
        sentences = watched(sentences, attrgetter("tokens"), model.knows, name, unused)
        shown: list[Sentence] = []
        if html is not None and not scale.shard:
            shown, sentences = page_sentences(sentences, corpus.name)
        lists = parse_sentences(model, sentences, nbest or 1, binarised, runner)
        closed_pipe = None
        try:
            _print_parses(lists, bool(nbest), common)
        except BrokenPipeError as error:
            closed_pipe = error  # whoever has seen enough parses still wants the page
    if html is not None:  # last, so that a fault in the input leaves an old page as it was
        write_parse_page(html, whole, model, shown, nbest or PARSES, common.threads)
    if closed_pipe:
        raise closed_pipe


def _print_parses(lists: Iterator[list[RankedTree]], ranked: bool, common: Common) -> None:
    if common.as_json:
        print_json({"parses": [[tree._asdict() for tree in trees] for trees in lists]})
        return
    for number, trees in enumerate(lists, 1):
        tick(f"{number:,} sentences parsed")
        if ranked:
            for rank, (tree, logprob10) in enumerate(trees, 1):
                print(f"{number}\t{rank}\t{logprob10:.4f}\t{tree}")
        else:
            print(trees[0].tree if trees else "")


def _check_page(page: str, inputs: list[str]) -> None:
    if page == "-":
        raise click.UsageError("The parses go to standard output: give --html a file's name.")
    check_writable(page)
    check_apart([page], inputs)


def _evaluate(model: StructuredModel, corpus: Corpus, runner: Runner, common: Common) -> None:
    gold = read_forests(corpus, model.normaliser, model.head_rules)
    gold = watched(
        gold, lambda forest: unbinarise(forest).words(), model.knows, f"{corpus.name}: the model"
    )
    scores = evaluate_parser(model, gold, runner)
    if not scores.sentences:
        raise InputError("there is no tree to score against", "Give gold trees", corpus.name)
    figures = {name: getattr(scores, name) for name in ("precision", "recall", "f1", "tagging")}
    shown = {name: f"{figure:.4f}" for name, figure in figures.items()}
    common.print(
        {"sentences": scores.sentences, **figures, "signature": model.signature},
        {"sentences": f"{scores.sentences:,}", **shown, "signature": model.signature},
    )
