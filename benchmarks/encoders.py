"""Perplexity and scoring speed with each tree encoder, beside none.

python -m benchmarks.encoders TRAIN DEV TEST FOLDER

FOLDER keeps the models, which have the weights of `slm train TRAIN --dev DEV --encoder E --seed S`.
Only the predictor reads the encoder, so each seed's tagger and constructor are trained once.
"""

from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from statistics import mean

import click

from benchmarks.timing import best_seconds
from slm._core.kernels import instruction_set
from slm._core.machine import obey_forced_instruction_set
from slm.data.corpus import Corpus, read_blocks
from slm.io.settings import Override
from slm.lm.storage import load_parser, load_trained, save_model
from slm.lm.structured import StructuredModel
from slm.nn.encoder import ENCODERS
from slm.tasks.perplexity import measure_perplexity
from slm.train.assembly import Trained, assemble
from slm.train.checkpoint import Checkpoint
from slm.train.memories import Memories
from slm.train.pipeline import train_model
from slm.train.progress import Progress
from slm.train.request import Request
from slm.train.supervised import treebank_data, treebank_workshop
from slm.train.treebank import Treebank, words_of


def with_new_predictor(plain: StructuredModel, request: Request, threads: int) -> Trained:
    sources = Corpus(request.trees), Corpus(request.dev)
    treebank = Treebank.read(*sources, plain.normaliser, plain.head_rules)
    settings = request.recipe().settings(treebank.word_counts().total())
    symbols = plain.vocabulary, plain.inventory
    examples, data = treebank_data(treebank, settings, *symbols)
    trainer = treebank_workshop(examples, settings, *symbols, threads).trainer("predictor", data)
    steps = trainer.steps_per_epoch * settings.predictor.epochs
    trainer.fit("predictor", steps, Progress(), Checkpoint())
    parser = replace(plain, components={**plain.components, "predictor": trainer.network})
    held_out = list(words_of(treebank.held_out))
    return assemble(parser, Memories(), settings.repeats, held_out, trainer.thread_pool)


def kept_model(request: Request, folder: Path, threads: int) -> Trained:
    path = folder / f"{request.encoder}-{request.seed}.slm"
    if not path.exists() and request.encoder == "none":
        save_model(train_model(request, threads, Progress()), path)
    elif not path.exists():
        plain = load_parser(folder / f"none-{request.seed}.slm")
        save_model(with_new_predictor(plain, request, threads), path)
    return load_trained(path)


@click.command(help=__doc__)
@click.argument("train")
@click.argument("dev")
@click.argument("test")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--seeds", default=3, show_default=True)
@click.option("--threads", default=2, show_default=True)
@click.option("--rounds", default=3, show_default=True, help="Each speed is the best of these.")
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE")
def main(
    train: str,
    dev: str,
    test: str,
    folder: Path,
    seeds: int,
    threads: int,
    rounds: int,
    assignments: tuple[str, ...],
) -> None:
    obey_forced_instruction_set()
    folder.mkdir(parents=True, exist_ok=True)
    request = Request(trees=(train,), dev=(dev,), overrides=list(map(Override.parse, assignments)))
    ppls: dict[str, list[float]] = {encoder: [] for encoder in ENCODERS}
    rivals, text = {}, []
    for seed, encoder in product(range(1, seeds + 1), ENCODERS):
        model = kept_model(replace(request, encoder=encoder, seed=seed), folder, threads)
        text = text or list(read_blocks(Corpus((test,)), model.normaliser, None))
        total = measure_perplexity(model, text, threads)
        ppls[encoder].append(total.ppl)
        rivals.setdefault(encoder, partial(measure_perplexity, model, text, threads))
    seconds = best_seconds(rivals, rounds)
    print(f"{threads} threads; kernels: {instruction_set()}; speeds are the first seed's\n")
    print("| encoder | each seed | mean | over none | tokens/s | over none |\n" + "|---" * 6 + "|")
    for encoder, each in ppls.items():
        print(
            f"| {encoder} | {', '.join(f'{ppl:.1f}' for ppl in each)} | {mean(each):.1f} "
            f"| {mean(each) / mean(ppls['none']):.3f} | {total.tokens / seconds[encoder]:,.0f} "
            f"| {seconds['none'] / seconds[encoder]:.2f} |"
        )


if __name__ == "__main__":
    main()
