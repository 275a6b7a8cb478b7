"""Word errors, counted as sclite counts them."""

import string
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from slm._core.arrays import Doubles
from slm._core.text import Graph, align
from slm.data.text.characters import straight_quotes
from slm.tasks.bootstrap import bootstrap_intervals
from slm.tasks.wer.word_graph import WordGraph

RESAMPLES = 2000

# For a substitution, a deletion or insertion, and an alternative with no word.
_SCLITE_COSTS = 4, 3, 0.001
_UNIT_COSTS = 1, 1, 0
_NO_WORD = -1
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class WordErrors(NamedTuple):
    correct: int = 0
    substitutions: int = 0
    deletions: int = 0
    insertions: int = 0

    @classmethod
    def total(cls, parts: Iterable["WordErrors"]) -> "WordErrors":
        return cls(*map(sum, zip(*parts, strict=True)))

    @property
    def words(self) -> int:
        """In the reference, along the alternatives that the alignment chose."""
        return self.correct + self.substitutions + self.deletions

    @property
    def errors(self) -> int:
        return self.substitutions + self.deletions + self.insertions

    @property
    def wer(self) -> float:
        """In percent. With no reference words, any error makes it infinite."""
        if not self.words:
            return float("inf") if self.errors else 0.0
        return 100 * self.errors / self.words


class Reference:
    """What was said in one utterance. Like sclite, it ignores the case of ASCII letters only."""

    def __init__(self, graph: WordGraph, case_sensitive: bool = False) -> None:
        self._case_sensitive = case_sensitive
        self._by_spelling = {"": _NO_WORD}
        self._by_folded: dict[str, int] = {}
        self._graph = self._numbered(graph)

    def errors(self, hypothesis: str | WordGraph) -> WordErrors:
        if isinstance(hypothesis, str):
            hypothesis = WordGraph.of(hypothesis)
        return WordErrors(*align(self._graph, self._numbered(hypothesis), *_SCLITE_COSTS))

    def fewest_errors(self, lattice: WordGraph) -> WordErrors:
        """Those of the path at the least edit distance."""
        return WordErrors(*align(self._graph, self._numbered(lattice), *_UNIT_COSTS))

    def _numbered(self, graph: WordGraph) -> Graph:
        for word in set(graph.words).difference(self._by_spelling):
            folded = word if self._case_sensitive else word.translate(_ASCII_LOWER)
            folded = straight_quotes(folded)
            self._by_spelling[word] = self._by_folded.setdefault(folded, len(self._by_folded))
        return Graph(graph.sources, graph.targets, map(self._by_spelling.__getitem__, graph.words))


def change_interval(
    before: Sequence[WordErrors], after: Sequence[WordErrors], seed: int
) -> tuple[float, float]:
    """The 95% interval of the change in WER, by a paired bootstrap over utterances."""

    def change(totals: Doubles) -> Doubles:
        rates = 100 * totals[:, :2] / np.maximum(totals[:, 2:], 1)
        return rates[:, 1:] - rates[:, :1]

    counts = [(a.errors, b.errors, a.words, b.words) for a, b in zip(before, after, strict=True)]
    return bootstrap_intervals(counts, change, RESAMPLES, seed)[0]
