"""Builds the `english` model.

python bin/build_english.py CORPORA WORK -o corpora/english.slm

CORPORA has the folders english, gum, masc and craft, which docs/english.md describes. WORK keeps
each finished step and the checkpoint, so the same command goes on after a stop.
"""

import logging
import random
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

import slm
from slm.data.running_text import json_documents
from slm.data.text.normaliser import Normaliser
from slm.data.text.tokeniser import Tokeniser
from slm.data.trees.binarisation import clean
from slm.data.trees.brackets import format_tree, read_brackets
from slm.data.trees.tree import Tree
from slm.io import atomic_output, read_lines
from slm.lm.base import LanguageModel
from slm.lm.storage import load_model, save_model
from slm.lm.structured import StructuredModel

# The share of each source that comes again without punctuation, as a recogniser would write it.
# Speech is more like some sources than others.
SOURCES = {
    "novels": 0.9,
    **dict.fromkeys(["meetings", "speeches", "storybooks"], 0.35),
    **dict.fromkeys(["oanc", "textbooks", "wikinews", "wikipedia"], 0.06),
}
RUN_ON_SHARE = 0.25  # of those sentences, since a recogniser's segments do not end where they do
WORD = re.compile(r"\w+(?:['’]\w+|(?<=\d)[.,:]\d+)*")
SPOKEN = {"Mr": "mister", "Mrs": "missus", "Dr": "doctor", "St": "saint"}

ON_TREES = {
    "vocab_size": 20_000,
    "predictor": {"word_width": 64, "hidden": 192, "epochs": 5},
    "tagger": {"epochs": 4},
    "constructor": {"context": "3H-5L-2T-1OP-2W-1P-2F", "hidden": 192, "epochs": 6},
    "cache": False,
    "speller": False,
}
ON_TEXT = {
    "vocab_size": 56_000,
    "predictor": {
        "context": "3H-5L-1OP-2W-2F",
        "word_width": 128,
        "hidden": 512,
        "lstm_units": 256,
        "dropout": 0,
        "input_dropout": 0.03,
        "word_dropout": 0.01,
        "rate": 0.006,
        "epochs": 3,
        "averaging": 0.05,
    },
    "em": {"threshold": 3, "sample": 2_000_000},
    "search": {"depth": 8, "threshold": 7, "pool": 4},
    "cache": True,
    "speller": True,
}


def trees(corpora: Path) -> Iterator[str]:
    """The general trees come twice, so that the larger, biomedical treebank does not swamp them."""
    unpunctuated = Normaliser(keep_case=True, keep_numbers=True)
    general = [corpora / "gum/open.train.mrg.gz", *sorted(corpora.glob("masc/*.mrg"))]
    for path in [*general, corpora / "craft/train.mrg.gz"]:
        for tree in read_brackets(read_lines(path), str(path)):
            if isinstance(tree, Exception):
                raise tree
            if isinstance(tree, Tree):
                yield format_tree(tree)
                if path in general:
                    yield format_tree(clean(tree, unpunctuated))


def text(corpora: Path) -> Iterator[str]:
    draw = random.Random(1).random
    for source, share in SOURCES.items():
        path = corpora / f"english/{source}.jsonl.gz"
        for sentences in json_documents(read_lines(path), str(path)):
            if isinstance(sentences, Exception):
                raise sentences
            yield from sentences
            words: list[str] = []
            for sentence in sentences:
                if words or draw() < share * (1 - RUN_ON_SHARE):
                    words += [SPOKEN.get(word, word) for word in WORD.findall(sentence)]
                    if draw() > RUN_ON_SHARE:
                        yield " ".join(words)
                        words = []


def written(path: Path, lines: Iterable[str]) -> Path:
    if not path.exists():
        with atomic_output(path) as stream:
            stream.writelines(f"{line}\n".encode() for line in lines)
    return path


def trained(path: Path, **arguments: object) -> Path:
    if not path.exists():
        slm.train(output=path, resume=Path(f"{path}.checkpoint").exists(), **arguments)
    return path


def packaged(path: Path, output: Path) -> None:
    """It reads text as people type it, so it tokenises unless it is told not to."""
    model = load_model(path)
    tokeniser = Tokeniser.from_json(
        next(model.find(StructuredModel)).tokeniser.to_json() | {"raw": True}
    )
    for each in model.find(LanguageModel):
        each.tokeniser = tokeniser
    save_model(model, output, quantise=True)


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
@click.option("--output", "-o", required=True, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--minutes", type=float, help="The most for learning from the text.")
@click.option("--threads", type=int)
def main(
    corpora: Path, work: Path, output: Path, minutes: float | None, threads: int | None
) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    work.mkdir(parents=True, exist_ok=True)
    parser = trained(
        work / "trees.slm",
        trees=written(work / "trees.mrg", trees(corpora)),
        dev=corpora / "gum/open.dev.mrg.gz",
        keep="punctuation,numbers",
        settings=ON_TREES,
        threads=threads,
    )
    model = trained(
        work / "text.slm",
        init=parser,
        text=written(work / "text.txt", text(corpora)),
        dev=corpora / "english/dev.jsonl.gz",
        raw=True,
        settings=ON_TEXT,
        minutes=minutes,
        threads=threads,
    )
    packaged(model, output)


if __name__ == "__main__":
    main()
