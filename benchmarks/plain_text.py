"""A preset that learns from a few trees and much text, alone and mixed with a 5-gram.

python -m benchmarks.plain_text TREES TRAIN_TEXT DEV_TEXT TEST_TEXT FOLDER

FOLDER keeps the model, which is that of `slm train TREES --text TRAIN_TEXT --dev DEV_TEXT`.
"""

from pathlib import Path

import click

from benchmarks.kept_models import kept_training
from slm._core.kernels import instruction_set
from slm._core.machine import obey_forced_instruction_set
from slm.data.corpus import Corpus, read_blocks
from slm.lm.mixture import MixtureModel
from slm.tasks.mixing import compare_members, tune_mixture
from slm.training.ngrams import train_ngram
from slm.training.request import Request


@click.command(help=__doc__)
@click.argument("trees")
@click.argument("train")
@click.argument("dev")
@click.argument("test")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--preset", default="best", show_default=True)
@click.option("--minutes", default=90.0, show_default=True, help="The most for training.")
@click.option("--threads", default=2, show_default=True)
def main(
    trees: str,
    train: str,
    dev: str,
    test: str,
    folder: Path,
    preset: str,
    minutes: float,
    threads: int,
) -> None:
    obey_forced_instruction_set()
    folder.mkdir(parents=True, exist_ok=True)
    request = Request((trees,), dev=(dev,), text=(train,), preset=preset, minutes=minutes)
    model, seconds = kept_training(request, folder / f"{preset}.slm", threads)
    train_text, dev_text, test_text = (
        read_blocks(Corpus((path,)), model.normaliser) for path in (train, dev, test)
    )
    ngram = train_ngram(
        train_text, order=5, vocabulary=model.vocabulary, normaliser=model.normaliser
    )
    mixture = tune_mixture(MixtureModel([model, ngram]), dev_text, threads)
    result = compare_members(mixture, test_text, threads, seed=1)
    ours, counted = (member.ppl_union for member in result.members)
    print(f"{threads} threads; kernels: {instruction_set()}; {result.mixture.tokens:,} tokens\n")
    print("| preset | training | alone | 5-gram | mixed |\n" + "|---" * 5 + "|")
    print(
        f"| {preset} | {seconds / 60:.1f} min | {ours:.1f} | {counted:.2f} "
        f"| {result.mixture.ppl:.1f} |"
    )


if __name__ == "__main__":
    main()
