"""Finds and reads the paper's data sets, and says where to get one that is absent."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from slm.io import expand_paths, read_lines
from slm.io.errors import InputError
from slm.io.text import open_bytes
from slm.tasks.classify.examples import UNLABELLED, Examples
from slm.tasks.classify.labels import POLES, listed, poles
from slm.tasks.classify.reading import Reading, examples_of, read_examples
from slm.tasks.classify.rows import Row
from slm.tasks.classify.settings import COHERENCE

_COMPRESSIONS = ("", ".gz", ".bz2", ".xz")


class Split(NamedTuple):
    train: Examples
    dev: Examples
    test: Examples
    dev_is_a_slice: bool  # of the training part

    def in_two_classes(self) -> "Split":
        """Neutral examples and phrases lose their labels."""
        sides = poles(self.train.classes, self.train.classes)

        def halved(part: Examples) -> Examples:
            phrases = part.phrase_labels
            if phrases is not None:
                phrases = np.array([*sides, UNLABELLED], np.int32)[phrases]
            return replace(part.relabelled(POLES, sides), phrase_labels=phrases)

        return Split(halved(self.train), halved(self.dev), halved(self.test), self.dev_is_a_slice)


class DataSet(NamedTuple):
    title: str
    layouts: Sequence[Sequence[str]]  # in the data folder, any one of these lists of paths
    makers: str
    source: str


DATA_SETS = {
    "sst": DataSet(
        "the Stanford Sentiment Treebank",
        [["sst/train.txt", "sst/dev.txt", "sst/test.txt"]],
        "Richard Socher, Alex Perelygin, Jean Wu, Jason Chuang, Christopher Manning, Andrew Ng, "
        "Christopher Potts and crowd workers",
        "`slm corpora get sst`",
    ),
    "mr": DataSet(
        "the sentence polarity data set v1.0 (MR)",
        [
            [f"{folder}/rt-polarity.neg", f"{folder}/rt-polarity.pos"]
            for folder in ("rt_polarity", "rt-polaritydata")
        ],
        "Bo Pang and Lillian Lee",
        "https://www.cs.cornell.edu/people/pabo/movie-review-data/",
    ),
    "imdb": DataSet(
        "the Large Movie Review Dataset (IMDB)",
        [
            [f"aclImdb/{part}/{pole}" for part in ("train", "test") for pole in ("neg", "pos")],
            ["imdb/train.jsonl", "imdb/test.jsonl"],
        ],
        "Andrew Maas, Raymond Daly, Peter Pham, Dan Huang, Andrew Ng and Christopher Potts",
        "https://ai.stanford.edu/~amaas/data/sentiment/",
    ),
    "coherence": DataSet(
        "the accident reports",
        [["coherence/accidents.train.jsonl", "coherence/accidents.test.jsonl"]],
        "Regina Barzilay and Mirella Lapata",
        "https://people.csail.mit.edu/regina/coherence/, and write each document as a line of "
        "JSON with its `sentences` and its `permutations` (lists of indices from 0)",
    ),
    "glove": DataSet(
        "GloVe's word vectors",
        [["glove/glove.6B.50d.txt"], ["glove/glove.6B.50d.subset.txt"]],
        "Jeffrey Pennington, Richard Socher and Christopher Manning",
        "https://nlp.stanford.edu/projects/glove/, or give --vectors",
    ),
}


def find_files(name: str, folder: Path) -> list[str]:
    data = DATA_SETS[name]
    for layout in data.layouts:
        found = [_existing(folder / path) for path in layout]
        if all(found):
            return found
    raise InputError(
        f"cannot find {data.title}, as {' or as '.join(map(', '.join, data.layouts))}",
        f"Choose other tasks with --task, or get the data from {data.source}",
        folder,
    )


def _existing(path: Path) -> str:
    names = (f"{path}{suffix}" for suffix in _COMPRESSIONS)
    return next((name for name in names if Path(name).exists()), "")


def digest_of(paths: Sequence[str]) -> str:
    digest = hashlib.sha256()
    for path in expand_paths(paths):
        with open_bytes(path) as stream:
            digest.update(hashlib.sha256(stream.read()).digest())
    return digest.hexdigest()


def read_parts(name: str, paths: Sequence[str], reading: Reading) -> list[Examples]:
    """Those that the data set is published in: training, development and test, or fewer."""
    if name == "mr" or Path(paths[0]).is_dir():
        pairs = zip(paths[::2], paths[1::2], strict=True)
        return [examples_of(_polar_rows(pair), reading) for pair in pairs]
    if name == "coherence":
        reading = replace(reading, task=COHERENCE)
    parts = [read_examples([path], reading) for path in paths]
    for path, part in zip(paths, parts, strict=True):
        if part.classes != parts[0].classes or len(part.classes) == 1:
            raise InputError(
                f"its labels are {listed(part.classes)}",
                "Give each part the same two or more labels",
                path,
            )
    return parts


def _polar_rows(paths: Sequence[str]) -> list[Row]:
    """From a negative and a positive file or folder, with a text on each line."""
    rows = []
    for pole, place in zip(POLES, paths, strict=True):
        found = [
            Row(path, number, line, pole)
            for path in expand_paths([place])
            for number, line in enumerate(read_lines(path), 1)
            if line.strip()
        ]
        if not found:
            raise InputError("there is no text", "Copy or download it again", place)
        rows += found
    return rows
