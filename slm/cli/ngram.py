"""`slm ngram`."""

import re
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

from slm._core.machine import available_memory
from slm.cli import options
from slm.cli.convert import check_output, quantise_option, save_ngram
from slm.cli.facts import print_facts
from slm.cli.options import Common
from slm.cli.output import print_json
from slm.data.blocks import TextBlock
from slm.data.corpus import Corpus, read_blocks
from slm.data.text.normaliser import AS_TYPED
from slm.data.text.pieces import PieceTokeniser
from slm.data.text.tokeniser import Tokeniser, is_raw
from slm.data.text.vocabulary import Vocabulary
from slm.io import check_apart, expand_paths
from slm.io.errors import InputError
from slm.lm.ngram.arpa import arpa_ending
from slm.lm.storage import load_model
from slm.tasks.perplexity import measure_perplexity
from slm.training.ngrams import HIGHEST_ORDER, Resources, train_ngram
from slm.training.settings import DISCOUNTS
from slm.training.stages.speller import with_speller

_UNITS = {"": 1 << 10, "B": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}
_LEAST_MEMORY = 1 << 20


def _thresholds(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> list[int]:
    return [click.INT(each, param, ctx) for each in " ".join(values).replace(",", " ").split()]


def _size(ctx: click.Context, param: click.Parameter, value: str | None) -> int | None:
    """As lmplz reads it, so a bare number is of kilobytes."""
    if value is None:
        return None
    if found := re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?(?:([KMGT])I?B?|([B%]?))", value.upper()):
        unit = _UNITS.get(found[2] or found[3]) or available_memory() / 100
        if (size := int(float(found[1]) * unit)) >= _LEAST_MEMORY:
            return size
    raise click.BadParameter("give a size of 1M or more, such as 500M, 4G or 30%.")


class _NgramCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`--prune 0 1 1` is read as lmplz reads it."""
        joined: list[str] = []
        for each in args:
            if each.isdigit() and re.search(r"--prune[ =][\d,]+$", " ".join(joined[-2:])):
                joined[-1] += f",{each}"
            else:
                joined.append(each)
        return super().parse_args(ctx, joined)


@click.command(
    "ngram", cls=_NgramCommand, epilog="Example: slm ngram train.txt --order 5 -o 5gram.arpa"
)
@options.corpus_options()
@click.option(
    "--output", "-o", required=True, metavar="OUT", help="ARPA if it ends in .arpa or .arpa.gz."
)
@click.option(
    "--order", type=click.IntRange(1, HIGHEST_ORDER), default=3, metavar="N", help="Default: 3."
)
@click.option(
    "--discounts",
    type=click.Choice(DISCOUNTS),
    default="modified",
    help="KenLM's three for each order (the default), or one fitted on held-out text.",
)
@click.option("--dev", metavar="FILE", help="Held-out text, whose perplexity is reported.")
@click.option("--like", metavar="MODEL", help="Borrow its normaliser, tokeniser and vocabulary.")
@click.option("--own-vocab", is_flag=True, help="With --like: keep every word of the text.")
@click.option("--vocab", metavar="FILE", help="The words to keep, one a line; others are <unk>.")
@click.option("--speller", is_flag=True, help="Give each unknown word its spelling's probability.")
@click.option(
    "--prune",
    multiple=True,
    callback=_thresholds,
    metavar="N,...",
    help="For each order, drop the n-grams that occur no more often, as in 0,1,1.",
)
@quantise_option
@click.option(
    "--memory",
    callback=_size,
    metavar="SIZE",
    help="Such as 500M, 4G or 30%. Default: half of what there is.",
)
@click.option(
    "--temp",
    type=click.Path(exists=True, file_okay=False),
    metavar="DIR",
    help="For scratch files. Default: the output's folder.",
)
@click.option("--pieces", metavar="FILE", help="A SentencePiece model, which splits all its text.")
@click.option(
    "--piece-offset",
    type=click.IntRange(33),
    metavar="N",
    help="Write a piece as the character of its id plus N. NeMo needs 100.",
)
@options.words_option
@options.raw_option(default=None)
@options.common_options
def command(
    corpus: Corpus,
    output: str,
    order: int,
    discounts: str,
    dev: str | None,
    like: str | None,
    own_vocab: bool,
    vocab: str | None,
    speller: bool,
    prune: list[int],
    quantise: int | None,
    memory: int | None,
    temp: str | None,
    pieces: str | None,
    piece_offset: int | None,
    words: str | None,
    raw: bool | None,
    common: Common,
) -> None:
    """Estimate a Kneser-Ney n-gram model."""
    if own_vocab and vocab:
        raise click.UsageError("Give --own-vocab or --vocab, not both.")
    if (pieces and like) or (piece_offset is not None and not pieces):
        raise click.UsageError("--pieces excludes --like, and --piece-offset needs --pieces.")
    if memory and discounts == "heldout":
        raise click.UsageError("--discounts heldout counts in memory, so --memory cannot hold.")
    started = time.perf_counter()
    texts = expand_paths([*corpus.paths, *filter(None, [dev, vocab])])
    check_apart([output], [*texts, like, words, pieces])
    if arpa_ending(output) and speller:
        raise click.UsageError("An ARPA file cannot hold a speller: end the name in .slm.")
    check_output(output, quantise)
    if temp is None and (Path(output).is_file() or not Path(output).exists()):
        temp = str(Path(output).resolve().parent)
    normaliser, vocabulary = AS_TYPED, None
    tokeniser: Tokeniser | None = PieceTokeniser.read(pieces, piece_offset) if pieces else None
    if like is not None:
        lender = load_model(like, words)
        normaliser, tokeniser = lender.normaliser, lender.tokeniser
        vocabulary = None if own_vocab or vocab else lender.vocabulary
        del lender
    if vocab is not None:
        vocabulary = Vocabulary.read(vocab, normaliser, {})
    splitter, raw = tokeniser or Tokeniser.english(), is_raw(raw, tokeniser)

    def read(corpus: Corpus) -> Iterator[TextBlock]:
        return read_blocks(corpus, normaliser, splitter, raw, needs_raw=tokeniser is None)

    held_out = None if dev is None else list(read(replace(corpus, paths=(dev,))))
    if held_out is not None and not any(block.without_empty_sentences() for block in held_out):
        raise InputError("there are no words to score", "Give text or trees", dev)
    counts: Counter[str] = Counter()

    def counted(block: TextBlock) -> TextBlock:
        counts.update(block.word_counts())
        return block

    model = train_ngram(
        map(counted, read(corpus)) if speller else read(corpus),
        order,
        discounts,
        dev=held_out,
        vocabulary=vocabulary,
        normaliser=normaliser,
        tokeniser=splitter if raw else tokeniser,
        name=corpus.name,
        prune=prune,
        bits=quantise,
        resources=Resources(memory, common.threads, temp),
    )
    whole = with_speller(model, counts) if speller else model
    save_ngram(whole, output, common.threads)
    facts = {
        "model": output,
        "order": order,
        "vocab_size": model.vocabulary_size,
        "ngrams": model.table.layout.ngrams,
        **model.training,
    }
    if held_out:
        facts["dev_ppl"] = measure_perplexity(model, held_out, common.threads).ppl
    facts |= {"seconds": time.perf_counter() - started, "signature": whole.signature}
    if common.as_json:
        print_json(facts)
    else:
        print_facts(facts)
