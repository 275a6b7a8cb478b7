"""`slm ngram`."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import click

from slm.cli import options
from slm.cli.facts import print_facts
from slm.cli.options import Common
from slm.cli.output import print_json
from slm.data.blocks import TextBlock
from slm.data.corpus import Corpus, read_blocks
from slm.data.text.normaliser import AS_TYPED
from slm.data.text.tokeniser import Tokeniser, is_raw
from slm.data.text.vocabulary import Vocabulary
from slm.io import check_apart, check_writable, expand_paths
from slm.io.errors import InputError
from slm.io.progress import tick
from slm.lm.container import check_destination
from slm.lm.ngram.arpa import arpa_ending, save_arpa
from slm.lm.storage import load_model, save_model
from slm.tasks.perplexity import measure_perplexity
from slm.training.ngrams import HIGHEST_ORDER, train_ngram
from slm.training.settings import DISCOUNTS
from slm.training.stages.speller import with_speller


@click.command("ngram", epilog="Example: slm ngram train.txt --order 5 -o 5gram.arpa")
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
    words: str | None,
    raw: bool | None,
    common: Common,
) -> None:
    """Estimate a Kneser-Ney n-gram model."""
    if own_vocab and vocab:
        raise click.UsageError("Give --own-vocab or --vocab, not both.")
    started = time.perf_counter()
    texts = expand_paths([*corpus.paths, *filter(None, [dev, vocab])])
    check_apart([output], [*texts, like, words])
    is_arpa = arpa_ending(output) is not None
    if is_arpa and speller:
        raise click.UsageError("An ARPA file cannot hold a speller: end the name in .slm.")
    (check_writable if is_arpa else check_destination)(output)
    normaliser, tokeniser, vocabulary = AS_TYPED, None, None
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
        after_block=lambda count: tick(f"Counted {count:,} words."),
    )
    whole = with_speller(model, counts) if speller else model
    if is_arpa:
        save_arpa(model, output)
    else:
        save_model(whole, output)
    facts = {
        "model": output,
        "order": order,
        "vocab_size": model.vocabulary.size,
        "ngrams": model.backoff.entry_counts,
        **model.training,
    }
    if held_out:
        facts["dev_ppl"] = measure_perplexity(model, held_out, common.threads).ppl
    facts |= {"seconds": time.perf_counter() - started, "signature": whole.signature}
    if common.as_json:
        print_json(facts)
    else:
        print_facts(facts)
