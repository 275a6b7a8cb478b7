"""Learning from plain text: beside another version of slm, and on Dask. Needs idle cores.

python -m benchmarks.text_training TREES TEXT DEV FOLDER [--other PYTHON]

TEXT has a sentence on each line, and should have over 2 million words. Each version first learns
from TREES, untimed. PYTHON has the other version installed. Each run has one thread to a process.
"""

import json
import os
import sys
import time
from pathlib import Path

import click

from benchmarks.commands import output_of, report
from slm.experiments.cells import kept_result, key_of

SIZES = (100_000_000, 1_000_000_000)


def adapted(python: str, inputs: tuple, folder: Path, *flags: object) -> dict[str, float]:
    """The whole command's seconds for one pass, and the dev perplexity of its model."""
    trees, text, dev = inputs
    # The other version must not find this one in the working folder.
    slm = [python, "-m", "slm"] if python == sys.executable else [python, "-I", "-m", "slm"]
    start, model = folder / f"{key_of(python)}.slm", folder / "adapted.slm"
    if not start.exists():
        output_of(*slm, "train", trees, "--epochs", 4, "-o", start)

    def train() -> dict[str, float]:
        begun = time.perf_counter()
        learning = "--text", text, "--dev", dev, "--vocab-size", 20_000, "--em", 1, "--epochs", 1
        done = output_of(*slm, "train", "--init", start, *learning, *flags, "-o", model, "--json")
        seconds, words = time.perf_counter() - begun, json.loads(done)["text_words"]
        return {"seconds": seconds, "words": words, "ppl": report("ppl", model, dev)["ppl"]}

    return kept_result(folder / f"{key_of(python, *map(str, flags))}.json", train)


@click.command(help=__doc__)
@click.argument("inputs", nargs=3, type=click.Path(exists=True, resolve_path=True))
@click.argument("folder", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
@click.option("--other", metavar="PYTHON")
@click.option("--dask/--no-dask", default=True)
def main(inputs: tuple[str, ...], folder: Path, other: str | None, dask: bool) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    runs = {"this version": (sys.executable, "--threads", 1)}
    if other:
        runs["the other version"] = other, "--threads", 1
    for workers in (1, 2) if dask else ():
        runs[f"Dask, {workers} workers"] = (
            sys.executable,
            "--threads",
            workers,
            "--cluster",
            "local",
        )
    print("| | dev perplexity | words/s | hours for 100M words | for 1B |\n|---|---|---|---|---|")
    for name, (python, *flags) in runs.items():
        run = adapted(python, inputs, folder, *flags)
        rate = run["words"] / run["seconds"]
        hours = " | ".join(f"{size / rate / 3600:.1f}" for size in SIZES)
        print(f"| {name} | {run['ppl']:.1f} | {rate:,.0f} | {hours} |", flush=True)


if __name__ == "__main__":
    main()
