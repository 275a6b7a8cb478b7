"""Word errors, counted as sclite counts them."""

import string
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from slm._core.arrays import Doubles
from slm._core.text import Graph, align, align_in_band
from slm.data.text.characters import lower_case, nfc, straight_quotes, unicode_pattern
from slm.io.errors import InputError
from slm.tasks.bootstrap import bootstrap_intervals
from slm.tasks.wer.word_graph import WordGraph

RESAMPLES = 2000
# Of one utterance. Aligning takes time in the square of its length, and far more with alternatives.
MAX_WORDS = 200_000
MAX_WORDS_WITH_ALTERNATIVES = 30_000
_FEWEST_WORDS_TO_BAND = 2000

# For a substitution, a deletion or insertion, and an alternative with no word.
_SCLITE_COSTS = 4, 3, 0.001
_UNIT_COSTS = 1, 1, 0
_NO_WORD = -1
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
# Some marks are spoken, and one between digits is part of a number.
_PUNCTUATION = r"(?!(?<=\d).\d)[\p{P}--[%‰&#@]]"
# Those that Unicode allows inside a word, as in `don't` and `U.S`. Any other parts two words.
_INNER_PUNCTUATION = r"(?=[\p{WB=MidLetter}\p{WB=MidNumLet}\p{WB=ALetter}'])" + _PUNCTUATION


class Matching(NamedTuple):
    """Which words are the same. By default only the case of ASCII is ignored, as in sclite."""

    case_sensitive: bool = False
    normalise: bool = False  # also ignores punctuation, and case in any script

    def words(self, text: str) -> str:
        """The text as it is counted."""
        if not self.normalise:
            return text
        text = unicode_pattern(_INNER_PUNCTUATION).sub("", straight_quotes(text))
        return str(unicode_pattern(_PUNCTUATION).sub(" ", text))

    def key(self, word: str) -> str:
        word = straight_quotes(nfc(word))
        if self.case_sensitive:
            return word
        return nfc(lower_case(word).casefold()) if self.normalise else word.translate(_ASCII_LOWER)


AS_SCLITE = Matching()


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
    """What was said in one utterance."""

    def __init__(
        self,
        graph: WordGraph,
        matching: Matching = AS_SCLITE,
        path: str | None = None,
        line: int | None = None,
    ) -> None:
        self._matching, self._place = matching, (path, line)
        self._graph = self._counted(graph)
        self._by_spelling = {"": _NO_WORD}
        self._by_folded: dict[str, int] = {}
        self._words = self._numbered(self._graph)

    def errors(self, hypothesis: str | WordGraph) -> WordErrors:
        if isinstance(hypothesis, str):
            hypothesis = WordGraph.of(hypothesis)
        hypothesis = self._counted(hypothesis)
        said, heard = self._words, self._numbered(hypothesis)
        is_plain = self._graph.is_sequence and hypothesis.is_sequence
        limit = MAX_WORDS if is_plain else MAX_WORDS_WITH_ALTERNATIVES
        if len(said) * len(heard) > limit**2:
            raise too_long("this utterance or its hypothesis", *self._place)
        if is_plain:
            return WordErrors(
                *align_in_band(said, heard, *_SCLITE_COSTS[:2], _most_gaps(said, heard))
            )
        return self._aligned(hypothesis, _SCLITE_COSTS)

    def fewest_errors(self, lattice: WordGraph) -> WordErrors:
        """Those of the path at the least edit distance."""
        return self._aligned(self._counted(lattice), _UNIT_COSTS)

    def _counted(self, graph: WordGraph) -> WordGraph:
        return graph.respelled(self._matching.words) if self._matching.normalise else graph

    def _aligned(self, other: WordGraph, costs: tuple[float, float, float]) -> WordErrors:
        said = Graph(self._graph.sources, self._graph.targets, self._words)
        heard = Graph(other.sources, other.targets, self._numbered(other))
        return WordErrors(*align(said, heard, *costs))

    def _numbered(self, graph: WordGraph) -> list[int]:
        for word in dict.fromkeys(graph.words):
            if word not in self._by_spelling:
                folded = self._matching.key(word)
                self._by_spelling[word] = self._by_folded.setdefault(folded, len(self._by_folded))
        return list(map(self._by_spelling.__getitem__, graph.words))


def too_long(what: str, path: str | None, line: int | None) -> InputError:
    return InputError(
        f"{what} has more than {MAX_WORDS:,} words, or {MAX_WORDS_WITH_ALTERNATIVES:,} with "
        "alternatives",
        "Cut the recording into shorter utterances",
        path,
        line,
    )


def _most_gaps(said: list[int], heard: list[int]) -> int:
    """A bound on the deletions and insertions of any cheapest alignment.

    With S substitutions and G gaps, it costs 4S + 3G = 2(2S + G) + G. That is at most 4 times the
    Levenshtein distance, and 2S + G is at least the distance by gaps alone.
    """
    if min(len(said), len(heard)) < _FEWEST_WORDS_TO_BAND:
        return len(said) + len(heard)
    from rapidfuzz.distance import Indel, Levenshtein

    edits = Levenshtein.distance(said, heard, score_hint=64)  # a hint makes it try narrow bands
    return int(4 * edits - 2 * Indel.distance(said, heard, score_cutoff=2 * edits))


def change_interval(
    before: Sequence[WordErrors], after: Sequence[WordErrors], seed: int
) -> tuple[float, float]:
    """The 95% interval of the change in WER, by a paired bootstrap over utterances."""

    def change(totals: Doubles) -> Doubles:
        rates = 100 * totals[:, :2] / np.maximum(totals[:, 2:], 1)
        return rates[:, 1:] - rates[:, :1]

    counts = [(a.errors, b.errors, a.words, b.words) for a, b in zip(before, after, strict=True)]
    return bootstrap_intervals(counts, change, RESAMPLES, seed)[0]
