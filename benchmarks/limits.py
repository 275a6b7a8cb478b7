"""CPU time and peak memory at growing sizes, and past each limit, under caps on both.

    python benchmarks/limits.py MODEL TEXT [--only WORD]

MODEL is a structured model, and TEXT has over 100,000 words. Trees and lattices are synthetic.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from slm.data.synthetic import generate_treebank

CAPS = 'ulimit -v 4000000; exec timeout 600 "$@"'
TRAINING = "--preset", "fast", "--epochs", 1, "-o", "out.slm"


def written(name: str, text: str) -> str:
    Path(name).write_text(text + "\n")
    return name


def lattice(words: list[str], nodes: int) -> str:
    """Three words between each node and the next."""
    arcs = (
        f"J={arc} S={arc // 3} E={arc // 3 + 1} W={word} a=-{arc % 3}"
        for arc, word in enumerate(words[: 3 * nodes])
    )
    lines = ["VERSION=1.0", f"N={nodes + 1} L={3 * nodes}", *(f"I={n}" for n in range(nodes + 1))]
    return written("u.slf", "\n".join([*lines, *arcs]))


def cases(model: Path, words: list[str]) -> Iterator[tuple[str, tuple[object, ...]]]:
    def sentence(length: int) -> str:
        return written("sentence", " ".join(words[:length]))

    yield "ppl, a sentence of 30 words", ("ppl", model, sentence(30))
    for length in (10_000, 100_000, 100_001):
        yield f"ppl, a sentence of {length:,} words", ("ppl", model, sentence(length))
    for command, *flags in (["parse"], ["parse", "--nbest", "5"], ["surprisal"]):
        for length in (1000, 10_000):
            name = f"{' '.join([command, *flags])}, a sentence of {length:,} words"
            yield name, (command, model, sentence(length), *flags)
    for depth in (100, 1000, 100_001):
        search = "--depth", depth, "--threshold", "inf"
        yield f"ppl, 30 words, depth {depth:,}, no threshold", ("ppl", model, sentence(30), *search)
    for nodes in (200, 2000):
        yield f"rescore, a lattice of {nodes:,} nodes", ("rescore", model, lattice(words, nodes))
    yield "rescore --no-prune, that lattice", ("rescore", model, "u.slf", "--no-prune")
    for count in (1000, 10_000):
        trees = written("trees", "\n".join(generate_treebank(count, 0)))
        yield f"train, {count:,} trees", ("train", trees, *TRAINING)
    for length in (10_000, 100_000):
        long = "".join(f"(S (NN w{at % 50}) " for at in range(length - 1))
        trees = [f"{long}(NN end){')' * (length - 1)}", *generate_treebank(1000, 0)]
        name = f"train, 1,000 trees and one of {length:,} words"
        yield name, ("train", written("trees", "\n".join(trees)), *TRAINING)
    yield "train --vocab-size 1000001", ("train", "trees", "--vocab-size", 1_000_001, *TRAINING)


def measure(arguments: tuple[object, ...]) -> str:
    command = [sys.executable, "-m", "slm", *map(str, arguments), "--threads", "1", "--quiet"]
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(["bash", "-c", CAPS, "-", *command], text=True, **streams) as run:
        message = " ".join(run.stderr.read().split())
        _, status, usage = os.wait4(run.pid, 0)
    result = f"status {os.waitstatus_to_exitcode(status)}: {message}" if status else "done"
    return f"{usage.ru_utime + usage.ru_stime:.1f} | {usage.ru_maxrss >> 10} | {result}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("text", type=Path)
    parser.add_argument("--only", default="", help="the cases whose names have this")
    arguments = parser.parse_args()
    model = arguments.model.resolve()
    words = [word for word in arguments.text.read_text().split() if word.isalpha()]
    os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parents[1])
    print("| job | CPU seconds | MB | result |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, command in cases(model, words):
            if arguments.only in name:
                print(f"| {name} | {measure(command)} |", flush=True)


if __name__ == "__main__":
    main()
