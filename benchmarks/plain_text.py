"""`--preset best` from a few trees and much text, with each file read as one document.

python -m benchmarks.plain_text TREES TRAIN_TEXT DEV_TEXT TEST_TEXT FOLDER

FOLDER keeps the model, which is that of `slm train TREES --text TRAIN_TEXT --dev DEV_TEXT`.
"""

from dataclasses import replace
from pathlib import Path

import click

from benchmarks.controls import print_with_controls
from benchmarks.kept_models import kept_training
from slm._core.kernels import instruction_set
from slm._core.machine import obey_forced_instruction_set
from slm.data.corpus import Corpus, read_blocks
from slm.data.text.normaliser import Normaliser
from slm.io import read_lines
from slm.training.request import Request


def one_document(path: str, folder: Path) -> str:
    """A copy without the blank lines, which would end documents."""
    joined = folder / Path(path).name.removesuffix(".gz")
    joined.write_text("".join(f"{line}\n" for line in read_lines(path) if line.strip()), "utf-8")
    return str(joined)


@click.command(help=__doc__)
@click.argument("trees")
@click.argument("train")
@click.argument("dev")
@click.argument("test")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--as-typed", is_flag=True, help="Keep case, punctuation and numbers.")
@click.option("--em", default=1, show_default=True)
@click.option("--minutes", default=90.0, show_default=True, help="The most for training.")
@click.option("--threads", default=2, show_default=True)
def main(
    trees: str,
    train: str,
    dev: str,
    test: str,
    folder: Path,
    as_typed: bool,
    em: int,
    minutes: float,
    threads: int,
) -> None:
    obey_forced_instruction_set()
    folder.mkdir(parents=True, exist_ok=True)
    train, dev, test = (one_document(path, folder) for path in (train, dev, test))
    request = Request((trees,), dev=(dev,), text=(train,), preset="best", minutes=minutes, em=em)
    if as_typed:
        request = replace(request, normaliser=Normaliser(as_typed=True))
    model, seconds = kept_training(request, folder / "best.slm", threads)
    dev_text, test_text = (
        list(read_blocks(Corpus((path,)), model.normaliser)) for path in (dev, test)
    )
    print(f"{seconds / 60:.1f} processor minutes with {instruction_set()}.\n")
    print_with_controls(model, dev_text, test_text, threads)


if __name__ == "__main__":
    main()
