"""Scoring and training speed beside PyTorch, in one run. Needs the `bench` extra and idle cores.

python -m benchmarks.speed MODEL TRAIN_TREES DEV_TREES TEST_FILE
"""

from functools import partial

import click
import torch

from benchmarks.convergence import compare_convergence
from benchmarks.products import compare_products
from benchmarks.scaling import compare_scaling, measure_overheads
from benchmarks.scoring import compare_scoring, compare_stepping
from slm._core.kernels import instruction_set
from slm._core.machine import obey_forced_instruction_set
from slm.data.corpus import Corpus, read_sentences
from slm.lm.storage import load_model

PARTS = ("scoring", "stepping", "scaling", "overheads", "products", "convergence")


@click.command(help=__doc__)
@click.argument("model")
@click.argument("train")
@click.argument("dev")
@click.argument("test")
@click.option("--threads", default=2, show_default=True)
@click.option("--rounds", default=3, show_default=True, help="Each figure is the best of these.")
@click.option("--only", multiple=True, type=click.Choice(PARTS), help="Default: all.")
def main(
    model: str, train: str, dev: str, test: str, threads: int, rounds: int, only: tuple[str, ...]
) -> None:
    obey_forced_instruction_set()
    torch.set_num_threads(threads)
    print(f"{threads} threads; slm kernels: {instruction_set()}; PyTorch {torch.__version__}")
    sentences = read_sentences(Corpus((test,)), load_model(model).normaliser)
    text = [each.tokens for each in sentences if each.tokens]
    parts = {
        "scoring": partial(compare_scoring, model, test, text, threads, rounds),
        "stepping": partial(compare_stepping, model, text, threads, rounds),
        "scaling": partial(compare_scaling, model, text, threads, rounds),
        "overheads": partial(measure_overheads, model, text, threads, rounds),
        "products": partial(compare_products, threads, rounds),
        "convergence": partial(compare_convergence, model, train, dev, threads),
    }
    for name in only or PARTS:
        parts[name]()


if __name__ == "__main__":
    main()
