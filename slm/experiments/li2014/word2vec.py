"""Word vectors from gensim's word2vec."""

from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from slm.experiments.li2014.plan import WORD2VEC
from slm.io import atomic_output
from slm.tasks.classify.examples import Examples
from slm.tasks.classify.lexicon import spelling
from slm.tasks.classify.vectors import WordVectors, read_vectors


class Documents:
    """The words of each, as a classifier spells them. It can be read many times."""

    def __init__(self, examples: Examples) -> None:
        self._examples = examples
        self._spelled = np.array([spelling(word, False) for word in examples.words], object)

    def __iter__(self) -> Iterator[list[str]]:
        for start, end in pairwise(self._examples.leaf_starts):
            yield self._spelled[self._examples.tokens[start:end]].tolist()


def train_word2vec(examples: Examples, options: Mapping[str, Any], seed: int) -> WordVectors:
    """On one thread, since with more no two runs agree."""
    from gensim.models import Word2Vec

    vectors = Word2Vec(Documents(examples), workers=1, seed=seed, **options).wv
    # word2vec's vectors share a large part, which says nothing of any word.
    return WordVectors(vectors.index_to_key, vectors.vectors - vectors.vectors.mean(axis=0))


def kept_word2vec(
    path: Path, examples: Examples, seed: int, say: Callable[[str], None]
) -> WordVectors:
    """The file is in word2vec's binary format, so `slm classify` can use it too."""
    if not path.exists():
        say("Training word2vec.")
        words, values = train_word2vec(examples, WORD2VEC, seed)
        with atomic_output(path) as stream:
            stream.write(b"%d %d\n" % values.shape)
            for word, vector in zip(words, values.astype("<f4"), strict=True):
                stream.write(word.encode(errors="replace") + b" " + vector.tobytes() + b"\n")
    return read_vectors(str(path), lambda word: True)
