"""Perplexity and scoring speed with each tree encoder, beside none.

python -m benchmarks.encoders TRAIN DEV TEST FOLDER

FOLDER keeps the models, as `slm train TRAIN --dev DEV --encoder E --seed S` makes them.
"""

from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from statistics import mean

import click

from benchmarks.kept_models import kept_training
from benchmarks.timing import best_seconds
from slm._core.kernels import instruction_set
from slm._core.machine import obey_forced_instruction_set
from slm.data.corpus import Corpus, read_blocks
from slm.io.settings import Override
from slm.nn.encoder import ENCODERS
from slm.tasks.perplexity import measure_perplexity
from slm.training.request import Request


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
        path = folder / f"{encoder}-{seed}.slm"
        model, _ = kept_training(replace(request, encoder=encoder, seed=seed), path, threads)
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
