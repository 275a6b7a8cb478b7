"""The paper's data sets and word vectors, and where to get one that is absent."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from slm.data.text.normaliser import Normaliser
from slm.io import atomic_output, expand_paths, read_lines
from slm.io.errors import InputError
from slm.io.text import given_encoding, open_bytes
from slm.tasks.classify.examples import Examples
from slm.tasks.classify.labels import POLES, binary, listed
from slm.tasks.classify.model import spelling
from slm.tasks.classify.reading import ExampleReader, RawExample, limited_text
from slm.tasks.classify.settings import COHERENCE

_COMPRESSIONS = ("", ".gz", ".bz2", ".xz")
_CLASSIFY_FLAG = re.compile("--(skip-bad|format|text-column|label-column)")  # not this command's


class Split(NamedTuple):
    train: Examples
    dev: Examples
    test: Examples
    dev_is_a_slice: bool  # of the training part

    def binary(self) -> "Split":
        return Split(binary(self.train), binary(self.dev), binary(self.test), self.dev_is_a_slice)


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
    """Of the files' text, which depends on any encoding that is given."""
    digest = hashlib.sha256((given_encoding() or "").encode())
    for path in expand_paths(paths):
        content = hashlib.sha256()
        with open_bytes(path) as stream:
            while piece := stream.read(1 << 20):
                content.update(piece)
        digest.update(content.digest())
    return digest.hexdigest()


def read_parts(name: str, paths: Sequence[str], reader: ExampleReader) -> list[Examples]:
    """Those that the data set is published in: training, development and test, or fewer."""
    if name == "mr" or Path(paths[0]).is_dir():
        pairs = zip(paths[::2], paths[1::2], strict=True)
        return [reader.parse(_polar_examples(pair)) for pair in pairs]
    if name == "coherence":
        reader = replace(reader, task=COHERENCE)
    try:
        parts = [reader.read([path]) for path in paths]
    except InputError as error:
        if not _CLASSIFY_FLAG.search(error.remedy):
            raise
        remedy = f"Correct the file, or get it again from {DATA_SETS[name].source}"
        raise InputError(error.cause, remedy, error.path, error.line) from None
    for path, part in zip(paths, parts, strict=True):
        if part.classes != parts[0].classes or len(part.classes) == 1:
            raise InputError(
                f"its labels are {listed(part.classes)}",
                "Give each part the same two or more labels",
                path,
            )
    return parts


def _polar_examples(paths: Sequence[str]) -> list[RawExample]:
    """From a negative and a positive file with a text a line, or folder with a text a file."""
    examples = []
    for pole, place in zip(POLES, paths, strict=True):
        if Path(place).is_dir():
            texts = ((path, 1, _whole_text(path)) for path in expand_paths([place]))
        else:
            texts = ((place, number, line) for number, line in enumerate(read_lines(place), 1))
        found = [
            RawExample(path, line, text, pole).checked()
            for path, line, text in texts
            if text.strip()
        ]
        if not found:
            raise InputError("there is no text", "Copy or download it again", place)
        examples += found
    return examples


def _whole_text(path: str) -> str:
    return "\n".join(limited_text(read_lines(path), path, 1))


def words_of(examples: Examples) -> list[list[str]]:
    """Of each document, as a classifier spells them."""
    spelled = np.array([spelling(word, Normaliser()) for word in examples.words], object)
    return [
        each.tolist() for each in np.split(spelled[examples.tokens], examples.leaf_starts[1:-1])
    ]


def write_word2vec(path: Path, examples: Examples, options: Mapping[str, Any], seed: int) -> None:
    """Trains it, and writes its binary format, which `slm classify` can use too."""
    from gensim.models import Word2Vec

    # On one thread, since with more no two runs agree.
    trained = Word2Vec(words_of(examples), workers=1, seed=seed, **options).wv
    # word2vec's vectors share a large part, which says nothing of any word.
    values = (trained.vectors - trained.vectors.mean(axis=0)).astype("<f4")
    with atomic_output(path) as stream:
        stream.write(b"%d %d\n" % values.shape)
        for word, vector in zip(trained.index_to_key, values, strict=True):
            stream.write(word.encode(errors="replace") + b" " + vector.tobytes() + b"\n")
