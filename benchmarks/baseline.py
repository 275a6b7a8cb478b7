"""Start-up, scoring and training beside another checkout of slm, taking turns.

python -m benchmarks.baseline OTHER_PYTHON MODEL TRAIN DEV TEST

OTHER_PYTHON has the other version installed, and both must be able to read MODEL.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click


def run(python: str, arguments: list[str], folder: str) -> float:
    """The whole command's seconds."""
    here = {"PYTHONPATH": str(Path(__file__).parents[1]) if python == sys.executable else ""}
    command = [python, "-m", "slm", *arguments, "--quiet"]
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, env=os.environ | here, capture_output=True, check=True)
    return time.perf_counter() - start


@click.command(help=__doc__)
@click.argument("other")
@click.argument("files", nargs=4, type=click.Path(exists=True, resolve_path=True))
@click.option("--rounds", default=5, show_default=True, help="Start-up gets four times as many.")
@click.option("--epochs", default=1, show_default=True, help="Of the training that is timed.")
def main(other: str, files: tuple[str, ...], rounds: int, epochs: int) -> None:
    model, train, dev, test = files
    jobs = {
        "`slm ppl` on one sentence": (["ppl", model, "one.txt"], 4 * rounds),
        "`slm ppl` on TEST": (["ppl", model, test], rounds),
        "`slm train`": (
            ["train", train, "--dev", dev, "--epochs", str(epochs), "-o", "m.slm"],
            max(1, rounds // 2),
        ),
    }
    print("| command | other, s | this, s | speed over the other's: best | median round |")
    print("|---" * 5 + "|")
    with TemporaryDirectory() as folder:
        Path(folder, "one.txt").write_text("the mice were smaller\n")
        for name, (arguments, count) in jobs.items():
            times: dict[str, list[float]] = {other: [], sys.executable: []}
            for number in range(count):
                for python in list(times)[:: -1 if number % 2 else 1]:
                    times[python].append(run(python, arguments, folder))
            theirs, ours = times.values()
            middle = median(a / b for a, b in zip(theirs, ours, strict=True))
            best = f"{min(theirs):.2f} | {min(ours):.2f} | {min(theirs) / min(ours):.2f}"
            print(f"| {name} | {best} | {middle:.2f} |", flush=True)


if __name__ == "__main__":
    main()
