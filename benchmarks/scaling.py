"""slm beside itself: threads, instruction sets, sentence length, start-up and memory."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import best_seconds, print_rates_and_spread, time_rounds
from slm._core import kernels
from slm.data.blocks import text_blocks
from slm.lm.storage import load_model
from slm.tasks.perplexity import measure_perplexity

_WORDS = 60_000
_LENGTHS = (40, 400)
# A child's peak starts from its parent's size, so a small process goes between.
_PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""

Text = Sequence[Sequence[str]]


def _scoring(path: str, text: Text, threads: int, isa: str | None = None) -> Callable[[], None]:
    usual, model, blocks = kernels.instruction_set(), load_model(path), list(text_blocks(text))

    def run(work: Callable[[], object]) -> None:
        kernels.use_instruction_set(isa or usual)
        work()
        kernels.use_instruction_set(usual)

    run(partial(model.prepare, threads))
    return partial(run, partial(measure_perplexity, model, blocks, threads))


def compare_scaling(path: str, text: Text, threads: int, rounds: int) -> None:
    tokens = sum(len(words) + 1 for words in text)
    rivals = {
        f"{threads} threads, {kernels.instruction_set()}": _scoring(path, text, threads),
        "one thread": _scoring(path, text, 1),
        "portable kernels": _scoring(path, text, threads, "portable"),
    }
    print_rates_and_spread("scoring, tokens/s", tokens, time_rounds(rivals, rounds))
    words = list(chain.from_iterable(text))[:_WORDS]
    rivals = {
        f"in sentences of {length}": _scoring(
            path, [words[at : at + length] for at in range(0, len(words), length)], threads
        )
        for length in _LENGTHS
    }
    times = time_rounds(rivals, rounds)
    print_rates_and_spread("the same running text, words/s", len(words), times)


def measure_overheads(path: str, text: Text, threads: int, rounds: int) -> None:
    lines = [" ".join(words) + "\n" for words in text]
    with TemporaryDirectory() as folder:
        commands = {}
        for name, content in {"one": lines[:1], "all": lines, "ten times": lines * 10}.items():
            file = Path(folder, name)
            file.write_text("".join(content))
            commands[name] = ["-m", "slm", "ppl", path, str(file), f"--threads={threads}"]
        imports = ["-c", "import numpy, click"]
        rivals = {"slm": partial(_python, commands["one"]), "imports": partial(_python, imports)}
        seconds = best_seconds(rivals, 2 * rounds)
        small, large = (
            int(_python(["-c", _PEAK, sys.executable, *commands[name]]))
            for name in ("all", "ten times")
        )
    print(
        f"\n`slm ppl` on one sentence: {seconds['slm']:.2f} s. "
        f"Importing numpy and click: {seconds['imports']:.2f} s.\n"
        f"Peak memory: {small / 1e3:.0f} MB, and {large / small:.2f}× that for ten times the text."
    )


def _python(arguments: Sequence[str]) -> bytes:
    return subprocess.run([sys.executable, *arguments], check=True, capture_output=True).stdout
