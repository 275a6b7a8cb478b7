"""What surprisal and each measure add to predicting the Natural Stories mean reading times.

python -m benchmarks.reading_times CORPORA FOLDER

CORPORA has the folders naturalstories and english. FOLDER keeps the peer's results. Each regression
is linear, and has every predictor for a word and for the one before. Unknown words are included.
"""

import json
import logging
from collections import Counter
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import click
import numpy as np

from benchmarks.commands import report
from benchmarks.english import peer
from slm.experiments.cells import kept_result
from slm.io import read_lines
from slm.tasks.surprisal.measures import MEASURES


def letters(word: str) -> str:
    return "".join(filter(str.isalnum, word.lower()))


def word_counts(corpora: Path) -> dict[str, int]:
    typed, counts = Counter(), Counter()
    for path in corpora.glob("english/*.jsonl.gz"):
        for line in read_lines(path):
            typed.update(json.loads(line)["text"].split())
    for word, count in typed.items():
        counts[letters(word)] += count
    return counts


def log_likelihood(
    times: np.ndarray, columns: list[np.ndarray], stories: np.ndarray | None
) -> float:
    """With `stories`, each is predicted by a fit to the others."""
    design = np.column_stack([np.ones(len(times)), *columns, *np.roll(columns, 1, axis=1)])[1:]
    times, total = times[1:], 0.0
    groups = np.zeros(len(times)) if stories is None else stories[1:]
    for tested in (groups == each for each in np.unique(groups)):
        fitted = tested if stories is None else ~tested
        errors = times - design @ np.linalg.lstsq(design[fitted], times[fitted], rcond=None)[0]
        variance = errors[fitted].var()
        total -= np.sum(np.log(2 * np.pi * variance) + errors[tested] ** 2 / variance) / 2
    return float(total)


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--model", default="english", show_default=True)
@click.option("--threads", default=2, show_default=True)
def main(corpora: Path, folder: Path, model: str, threads: int) -> None:
    logging.getLogger("slm").setLevel(logging.ERROR)
    table = corpora / "naturalstories/processed_wordinfo.tsv"
    flags = "--word-per-row", "--measures", "all", "--threads", threads
    rows = report("surprisal", model, table, *flags)["tokens"]

    def column(name: str) -> np.ndarray:
        return np.array([row[name] or 0 for row in rows], float)

    def of_peer() -> dict[str, list[float]]:
        sentences = groupby(rows, itemgetter("sentence_id"))
        text = [" ".join(row["token"] for row in each) for _, each in sentences]
        return {"bits": np.concatenate(peer(threads)(text)).tolist()}

    counts = kept_result(folder / "counts.json", lambda: word_counts(corpora))
    words, times, stories = (
        [letters(row["token"]) for row in rows],
        column("meanItemRT"),
        column("item"),
    )
    usual = list(np.array([(len(word), np.log1p(counts.get(word, 0))) for word in words]).T)
    ours, theirs = (
        log_likelihood(times, [*usual, np.array(bits)], None) - log_likelihood(times, usual, None)
        for bits in (column("surprisal"), kept_result(folder / "stories.json", of_peer)["bits"])
    )
    print(f"Over {len(rows):,} words, surprisal adds a log-likelihood of {ours:.1f} to length and")
    print(f"frequency, and distilgpt2's {theirs:.1f}: a ratio of {ours / theirs:.2f}.\n")
    print("| added to those and surprisal | log-likelihood of held-out stories |\n|---|---|")
    usual.append(column("surprisal"))
    before = log_likelihood(times, usual, stories)
    for name in (*MEASURES, "parse_entropy", "syntactic_surprisal"):
        print(
            f"| `{name}` | {log_likelihood(times, [*usual, column(name)], stories) - before:+.1f} |"
        )


if __name__ == "__main__":
    main()
