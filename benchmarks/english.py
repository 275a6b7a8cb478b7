"""The `english` model beside distilgpt2 and a 5-gram. Speed and start-up need idle cores.

python -m benchmarks.english CORPORA FOLDER

CORPORA has the folders english, syntaxgym and blimp. FOLDER keeps the peers' results.
"""

import logging
import random
import sys
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import product
from pathlib import Path

import click
import numpy as np

import slm
from benchmarks.commands import output_of, peak_bytes, report
from benchmarks.timing import best_seconds, print_rates, seconds_of
from slm.data.running_text import json_documents
from slm.experiments.cells import kept_result
from slm.io import read_lines
from slm.tasks.surprisal.pairs import read_pairs
from slm.tasks.surprisal.suites import Result, Suite, read_suites

PARTS = ("suites", "garden-paths", "blimp", "bytes", "speed", "start-up")
# By suite: the region that disambiguates, and each ambiguous condition with its control.
GARDEN_PATHS = {
    "mvrr": (5, {"reduced_ambig": "unreduced_ambig"}),
    "npz_ambig": (5, {"ambig_nocomma": "ambig_comma"}),
    "npz_obj_mod": (6, {"no-obj_no-comma": "no-obj_comma"}),
}
_TIMED_SENTENCES = 150

ByWord = Callable[[Sequence[str]], Sequence[Sequence[float]]]


@cache
def peer(threads: int, batch_tokens: int = 512, int8: bool = False) -> ByWord:
    from benchmarks.gpt2 import Gpt2

    return Gpt2(threads, batch_tokens, int8).surprisals


def by_region(suite: Suite, measure: ByWord) -> Result:
    conditions = [each for item in suite.items for each in item.sentences.values()]
    values = iter(measure([" ".join(" ".join(each.values()).split()) for each in conditions]))

    def sums(regions: dict[int, str]) -> dict[int, float]:
        ends = np.cumsum([len(text.split()) for text in regions.values()])
        return dict(zip(regions, map(np.sum, np.split(next(values), ends[:-1])), strict=True))

    return Result(suite, [{x: sums(y) for x, y in item.sentences.items()} for item in suite.items])


def suites(model: str, corpora: Path, folder: Path, threads: int) -> None:
    def of_peer() -> dict[str, float]:
        found = read_suites([str(corpora / "syntaxgym")])
        return {each.name: by_region(each, peer(threads)).accuracy for each in found}

    ours = report("suites", model, corpora / "syntaxgym", "--threads", threads)["by_suite"]
    theirs = kept_result(folder / "suites.json", of_peer)
    print("\n| suite | slm | distilgpt2 |\n|---|---|---|")
    for name in ours:
        print(f"| {name} | {ours[name]:.2f} | {theirs[name]:.2f} |")
    print("| mean | {:.3f} | {:.3f} |".format(*(np.mean([*x.values()]) for x in (ours, theirs))))


def garden_paths(model: str, corpora: Path, folder: Path, threads: int) -> None:
    loaded, higher = slm.load(model), []

    def reanalysis(sentences: Sequence[str]) -> list[list[float]]:
        rows = (loaded.surprisal(each, measures="reanalysis") for each in sentences)
        return [[row["reanalysis"] or 0.0 for row in each] for each in rows]

    print("\n| `reanalysis` is higher in the ambiguous condition | items |\n|---|---|")
    for name, (region, controls) in GARDEN_PATHS.items():
        (suite,) = read_suites([str(corpora / f"syntaxgym/{name}.json")])
        items = by_region(suite, reanalysis).bits
        own = [item[x][region] > item[y][region] for item in items for x, y in controls.items()]
        print(f"| {name} | {sum(own)} of {len(own)} |")
        higher += own
    print(f"| all | {np.mean(higher):.0%} |")


def blimp(model: str, corpora: Path, folder: Path, threads: int) -> None:
    def of_peer() -> dict[str, float]:
        pairs = list(read_pairs([str(corpora / "blimp")]))
        bits = list(
            map(np.sum, peer(threads)([x for pair in pairs for x in (pair.good, pair.bad)]))
        )
        return {"accuracy": float(np.mean(np.less(bits[::2], bits[1::2])))}

    ours = report("pairs", model, corpora / "blimp", "--threads", threads)
    print(f"\nBLiMP: {ours['accuracy']:.3f}", flush=True)
    print(f"distilgpt2: {kept_result(folder / 'blimp.json', of_peer)['accuracy']:.3f}")


def bytes_(model: str, corpora: Path, folder: Path, threads: int) -> None:
    dev, test = (corpora / f"english/{part}.jsonl.gz" for part in ("dev", "test"))
    if not (ngram := folder / "5gram.slm").exists():
        train = sorted(set(corpora.glob("english/*.jsonl.gz")) - {dev, test})
        flags = "--order", 5, "--like", model, "--own-vocab", "--speller", "--threads", threads
        report("ngram", *train, *flags, "-o", ngram)
    print("\n| bits a byte | slm | 5-gram | ratio |\n|---|---|---|---|")
    for name, flags in {"by sentence": [], "`--documents`": ["--documents"]}.items():
        ours, theirs = (
            report("ppl", each, test, *flags, "--threads", threads)["bits_per_byte"]
            for each in (model, ngram)
        )
        print(f"| {name} | {ours:.3f} | {theirs:.3f} | {ours / theirs:.3f} |")


def speed(model: str, corpora: Path, folder: Path, threads: int) -> None:
    documents = json_documents(read_lines(corpora / "english/test.jsonl.gz"), "test")
    text = random.Random(0).sample([x for each in documents for x in each], _TIMED_SENTENCES)
    choices = [peer(threads, *each) for each in product((256, 1024), (False, True))]
    fastest = min(choices, key=lambda each: seconds_of(partial(each, text[:30])))
    surprisal = partial(slm.load(model).surprisal, text, threads=threads)
    rivals = {
        "slm, `surprisal`": surprisal,
        "with all measures but entropy": partial(
            surprisal, measures="open_nodes,closed_nodes,depth,reanalysis"
        ),
        "distilgpt2": partial(fastest, text),
    }
    words = sum(len(each.split()) for each in text)
    print_rates(f"words/s on {threads} threads", words, best_seconds(rivals, 2))


def start_up(model: str, corpora: Path, folder: Path, threads: int) -> None:
    (one := folder / "one.txt").write_text("The horse raced past the barn fell.\n")
    ours = sys.executable, "-m", "slm", "surprisal", model, one
    plain = sys.executable, "-c", "import numpy, click"
    own, least = best_seconds(
        {each: partial(output_of, *each) for each in (ours, plain)}, 7
    ).values()
    print(f"\nOne sentence takes {own:.2f} s, or {own / least:.1f}× importing NumPy and click,")
    print(f"in {peak_bytes(*ours) / 1e6:.0f} MB.")


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--model", default="english", show_default=True)
@click.option("--only", multiple=True, type=click.Choice(PARTS))
@click.option("--threads", default=2, show_default=True)
def main(corpora: Path, folder: Path, model: str, only: tuple[str, ...], threads: int) -> None:
    logging.getLogger("slm").setLevel(logging.ERROR)
    folder.mkdir(parents=True, exist_ok=True)
    parts = suites, garden_paths, blimp, bytes_, speed, start_up
    for name, part in zip(PARTS, parts, strict=True):
        if name in (only or PARTS):
            part(model, corpora, folder, threads)
            sys.stdout.flush()


if __name__ == "__main__":
    main()
