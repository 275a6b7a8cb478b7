"""N-gram speed beside the kenlm package and IRSTLM, and how estimation scales. Needs idle cores.

python -m benchmarks.ngrams TRAIN TEST [--large TEXT]
"""

import os
import random
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click

import slm
from benchmarks.timing import best_seconds, print_rates, seconds_of
from slm.data.corpus import Corpus, read_blocks
from slm.io import read_lines
from slm.lm.storage import load_model
from slm.tasks.perplexity import measure_perplexity

ORDER = 4


def run(*command: object) -> int:
    """The command's peak memory in bytes."""
    process = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise click.ClickException(f"this failed: {' '.join(map(str, command))}")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def estimate(text: Path, order: int, output: Path) -> int:
    return run(sys.executable, "-m", "slm", "ngram", text, "--order", order, "-o", output)


def write_lines(path: Path, lines: list[str]) -> Path:
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path


def compare_scoring(arpa: Path, test: Path, rounds: int) -> None:
    """Each side reads the file inside the timing, and loads the model outside it."""
    import kenlm

    config = kenlm.Config()
    config.show_progress = False
    ours, theirs = load_model(arpa), kenlm.Model(str(arpa), config)  # its fastest form: probing
    ours.prepare(1)
    public = slm.load(arpa)

    def score_ours():
        return measure_perplexity(ours, read_blocks(Corpus((str(test),)), ours.normaliser), 1)

    def score_theirs() -> float:
        with test.open("rb") as lines:
            return sum(map(theirs.score, lines))

    def score_lines() -> float:
        with test.open(encoding="utf-8") as lines:
            return sum(map(public.score, lines))

    total = score_ours()
    if abs(total.logprob10 / score_theirs() - 1) > 1e-5:
        raise click.ClickException("the two sides' scores differ")
    for call, work in {"the whole file": score_ours, "`score(line)`": score_lines}.items():
        rivals = {f"slm, {call}": work, "kenlm, probing, `score(line)`": score_theirs}
        title = f"scoring with a {ORDER}-gram on one thread, words/s"
        print_rates(title, total.words, best_seconds(rivals, 5 * rounds))


def compare_estimation(train: Path, lines: list[str], rounds: int) -> None:
    """Whole commands, from uncompressed text to an unpruned model on disk."""
    marked = write_lines(train.with_name("marked.txt"), [f"<s> {line} </s>" for line in lines])
    tlm = "irstlm", "tlm", f"-tr={marked}", f"-n={ORDER}", "-ps=no", f"-o={marked}.arpa"
    rivals = {
        "slm ngram, to ARPA": partial(estimate, train, ORDER, train.with_name("ours.arpa")),
        "slm ngram, to a model file": partial(estimate, train, ORDER, train.with_name("ours.slm")),
    }
    # IRSTLM writes ARPA faster than its binary form, and Witten-Bell is its quickest smoothing.
    for smoothing, name in {"ikn": "modified Kneser-Ney", "wb": "Witten-Bell"}.items():
        work = partial(run, *tlm, f"-lm={smoothing}")
        try:
            work()
        except click.ClickException:
            print(f"\nIRSTLM's {name} aborts on this text, as it does if rare words were cut.")
        else:
            rivals[f"irstlm tlm, {name}, to ARPA"] = work
    words = sum(len(line.split()) for line in lines)
    print_rates(f"estimating a {ORDER}-gram, words/s", words, best_seconds(rivals, rounds))


def measure_scaling(large: str, folder: Path, rounds: int) -> None:
    print(f"\n| {ORDER}-gram | words | seconds | peak memory, MB |\n|---|---|---|---|")
    whole, tenth = folder / "whole.txt", folder / "tenth.txt"
    words, chooser = dict.fromkeys((tenth, whole), 0), random.Random(1)
    with whole.open("w", encoding="utf-8") as all_, tenth.open("w", encoding="utf-8") as some:
        for line in read_lines(large):
            for path, stream in [(whole, all_), (tenth, some)][: 1 + (chooser.random() < 0.1)]:
                print(line, file=stream)
                words[path] += len(line.split())
    seconds = {}
    for path, name in ((tenth, "a random tenth of the lines"), (whole, "the whole text")):
        peaks = []

        def work(path: Path = path, peaks: list[int] = peaks) -> None:
            peaks.append(estimate(path, ORDER, folder / "large.slm"))

        seconds[path] = min(seconds_of(work) for _ in range(rounds))
        print(f"| {name} | {words[path]:,} | {seconds[path]:.2f} | {max(peaks) / 1e6:,.0f} |")
    print(f"\nThe whole takes {seconds[whole] / seconds[tenth]:.1f}× as long.", flush=True)


def plain_lines(path: str) -> list[str]:
    """Without blank lines, and with `<unk>` as an ordinary word, so that all tools read alike."""
    return [
        line.strip().replace("<unk>", "UNKNOWNWORD") for line in read_lines(path) if line.strip()
    ]


@click.command(help=__doc__)
@click.argument("train")
@click.argument("test")
@click.option("--large", metavar="TEXT", help="Also estimate on this text, and on a tenth of it.")
@click.option("--rounds", default=3, show_default=True, help="Each figure is the best of these.")
def main(train: str, test: str, large: str | None, rounds: int) -> None:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # First, since a child's peak memory starts from its parent's.
        if large:
            measure_scaling(large, folder, rounds)
        lines = plain_lines(train)
        text = write_lines(folder / "train.txt", lines)
        if shutil.which("irstlm"):
            compare_estimation(text, lines, rounds)
        else:
            print("\nIRSTLM is not installed, so estimation is not compared.")
        estimate(text, ORDER, folder / "ours.arpa")
        scored = write_lines(folder / "test.txt", plain_lines(test))
        compare_scoring(folder / "ours.arpa", scored, rounds)


if __name__ == "__main__":
    main()
