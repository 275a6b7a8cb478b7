"""Scoring and training speed beside PyTorch, in one run. Needs the `bench` extra and idle cores.

python -m benchmarks.speed MODEL TRAIN_TREES TEST_FILE
"""

import click
import torch

from benchmarks.products import compare_products
from benchmarks.scoring import compare_scoring
from benchmarks.training import compare_training
from slm._native.kernels import instruction_set
from slm.machine import obey_forced_instruction_set


@click.command(help=__doc__)
@click.argument("model")
@click.argument("train")
@click.argument("test")
@click.option("--threads", default=2, show_default=True)
@click.option("--rounds", default=3, show_default=True, help="Each figure is the best of these.")
def main(model: str, train: str, test: str, threads: int, rounds: int) -> None:
    obey_forced_instruction_set()
    torch.set_num_threads(threads)
    print(f"{threads} threads; slm kernels: {instruction_set()}; PyTorch {torch.__version__}")
    compare_scoring(model, test, threads, rounds)
    compare_training(train, threads, rounds)
    compare_products(threads, rounds)


if __name__ == "__main__":
    main()
