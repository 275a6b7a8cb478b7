"""`slm parse`."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, tee
from operator import attrgetter

import click

from slm.cli import options
from slm.cli.options import Common, NamedModel, model_options
from slm.cli.output import print_json
from slm.cli.scale_options import Scale, scale_options
from slm.data.corpus import Corpus, Sentence, read_sentences, read_trees
from slm.data.text.mismatch import watched
from slm.data.trees.formats import Parsed, forms_of
from slm.io import check_apart, check_writable, expand_paths
from slm.io.errors import InputError, SettingError
from slm.io.progress import tick
from slm.lm.structured import StructuredModel
from slm.parallel.jobs import Runner
from slm.tasks.dependencies import format_conllu
from slm.tasks.parse_page import MOST_SENTENCES, PARSES, page_sentences, write_parse_page
from slm.tasks.parsing import (
    RankedTree,
    evaluate_parser,
    parse_dependencies,
    parse_sentences,
    partial_parses,
)


@click.command("parse", epilog='Example: echo "The dogs bark." | slm parse english -')
@model_options(with_words=False, with_closed=True)
@options.corpus_options()
@click.option(
    "--nbest",
    type=click.IntRange(1),
    metavar="N",
    help="Print up to N rows for each sentence: its number, rank, log10 probability and tree.",
)
@click.option("--binarised", is_flag=True, help="Print the binary, headed trees.")
@click.option("--conllu", is_flag=True, help="Print CoNLL-U, with a model of dependency trees.")
@click.option(
    "--partial",
    type=click.IntRange(0),
    metavar="N",
    help=f"With --json: parses after each word. Default: {PARSES}, in {MOST_SENTENCES} sentences.",
)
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
    conllu: bool,
    partial: int | None,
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
    if conllu and (nbest or binarised or html or evaluate):
        raise click.UsageError("--conllu takes no --nbest, --binarised, --html or --evaluate.")
    if partial and (conllu or evaluate or not common.as_json):
        raise click.UsageError("--partial needs --json, without --conllu or --evaluate.")
    if html is not None:
        _check_page(html, [named.path, *expand_paths(corpus.paths)])
    whole, model = named.load_trained()
    with scale.runner([named.path]) as runner:
        if evaluate:
            _evaluate(model, corpus, runner, common)
            return
        if conllu:
            _print_conllu(model, corpus, raw, runner, common)
            return
        sentences = read_sentences(corpus, model.normaliser, model.tokeniser, raw)
        name, unused = f"{corpus.name}: the model", None if raw else model.tokeniser
        sentences = watched(sentences, attrgetter("tokens"), model.knows, name, unused)
        shown: list[Sentence] = []
        if html is not None and not scale.shard:
            shown, sentences = page_sentences(sentences, corpus.name)
        closed_pipe = None
        try:
            if common.as_json:
                sentences, again = tee(sentences)
                lists = parse_sentences(model, sentences, nbest or 1, binarised, runner)
                _print_json(model, lists, again, partial)
            else:
                _print_parses(
                    parse_sentences(model, sentences, nbest or 1, binarised, runner), bool(nbest)
                )
        except BrokenPipeError as error:
            closed_pipe = error  # whoever has seen enough parses still wants the page
    if html is not None:  # last, so that a fault in the input leaves an old page as it was
        write_parse_page(html, whole, model, shown, nbest or PARSES, common.threads)
    if closed_pipe:
        raise closed_pipe


def _print_json(
    model: StructuredModel,
    lists: Iterator[list[RankedTree]],
    sentences: Iterator[Sentence],
    partial: int | None,
) -> None:
    """Partial parses are many, so a whole corpus gets them only if it asks."""
    parses = [[tree._asdict() for tree in trees] for trees in lists]
    chosen = islice(sentences, MOST_SENTENCES if partial is None else None if partial else 0)
    steps = [partial_parses(model, each, partial or PARSES) for each in chosen]
    print_json({"parses": parses, "partial_parses": steps})


def _print_parses(lists: Iterator[list[RankedTree]], ranked: bool) -> None:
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


def _print_conllu(
    model: StructuredModel, corpus: Corpus, raw: bool, runner: Runner, common: Common
) -> None:
    if not model.inventory.is_of_dependencies:
        raise SettingError(
            "this model learned from phrase structure, and has no dependency relations",
            "Train one on a CoNLL-U treebank, or leave out --conllu",
        )
    # Tokens that the model drops are written too.
    keeping = replace(model.normaliser, keep_punctuation=True)
    sentences, again = tee(read_sentences(corpus, keeping, model.tokeniser, raw))
    numbers = (number for number, sentence in enumerate(again, 1) if sentence.typed)
    forms = (sentence.typed for sentence in sentences if sentence.typed)
    name, unused = f"{corpus.name}: the model", None if raw else model.tokeniser
    forms_watched = watched(forms, model.normaliser.tokens, model.knows, name, unused)
    trees = map(format_conllu, parse_dependencies(model, forms_watched, runner), numbers)
    if common.as_json:
        print_json({"conllu": list(trees)})
    else:
        sys.stdout.writelines(trees)


def _evaluate(model: StructuredModel, corpus: Corpus, runner: Runner, common: Common) -> None:
    def words(tree: Parsed) -> list[str]:
        return model.normaliser.tokens(forms_of(tree))

    gold = watched(read_trees(corpus), words, model.knows, f"{corpus.name}: the model")
    scores, attachments = evaluate_parser(model, gold, runner)
    if not scores.sentences:
        raise InputError("there is no tree to score against", "Give gold trees", corpus.name)
    figures = {name: getattr(scores, name) for name in ("precision", "recall", "f1", "tagging")}
    if attachments.gold and model.inventory.is_of_dependencies:
        figures |= {"uas": attachments.uas, "las": attachments.las}
    shown = {name: f"{figure:.4f}" for name, figure in figures.items()}
    common.print(
        {"sentences": scores.sentences, **figures, "signature": model.signature},
        {"sentences": f"{scores.sentences:,}", **shown, "signature": model.signature},
    )
