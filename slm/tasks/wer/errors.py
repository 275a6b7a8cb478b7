"""Errors of words or characters, counted as sclite or as jiwer counts them."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from slm._core.text import Graph, align, align_in_band
from slm.data.text.characters import split_at_spaces
from slm.io.errors import InputError
from slm.tasks.wer.matching import AS_SCLITE, Matching
from slm.tasks.wer.subwords import has_pieces
from slm.tasks.wer.word_graph import WordGraph

# Of one utterance. Aligning takes time in the square of its length, and far more with alternatives.
MAX_WORDS = 200_000
MAX_WORDS_WITH_ALTERNATIVES = 30_000
_FEWEST_WORDS_TO_BAND = 2000

# For a substitution, a deletion or insertion, and an alternative with no word.
SCLITE_COSTS = 4, 3, 0.001
_UNIT_COSTS = 1, 1, 0
_NO_WORD = -1
SPACE = "␣"  # a character, where those are counted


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
        self.matching, self.place, self.graph = matching, (path, line), graph
        self._graph = self._counted(graph)
        self._by_spelling = {"": _NO_WORD}
        self._by_folded: dict[str, int] = {}
        self._words = self._numbered(self._graph)

    def errors(self, hypothesis: str | WordGraph) -> WordErrors:
        hypothesis = self._counted(hypothesis)
        said, heard = self._words, self._numbered(hypothesis)
        is_plain = self._graph.is_sequence and hypothesis.is_sequence
        limit = MAX_WORDS if is_plain else MAX_WORDS_WITH_ALTERNATIVES
        if len(said) * len(heard) > limit**2:
            raise too_long("this utterance or its hypothesis", *self.place)
        if not is_plain:
            costs = SCLITE_COSTS if self.matching.is_as_sclite else _UNIT_COSTS
            return self._without_first_space(self._aligned(hypothesis, costs))
        if self.matching.is_as_sclite:
            gaps = _most_gaps(said, heard)
            return WordErrors(*align_in_band(said, heard, *SCLITE_COSTS[:2], gaps))
        from rapidfuzz.distance import Levenshtein

        edits = Counter(edit.tag for edit in Levenshtein.editops(said, heard))
        wrong = edits["replace"], edits["delete"]
        return self._without_first_space(
            WordErrors(len(said) - sum(wrong), *wrong, edits["insert"])
        )

    def fewest_errors(self, lattice: WordGraph) -> WordErrors:
        """Those of the path at the least edit distance."""
        return self._without_first_space(self._aligned(self._counted(lattice), _UNIT_COSTS))

    def as_counted(self, hypothesis: WordGraph) -> list[tuple[list[str], list[int]]]:
        """The reference's words and the hypothesis's, each with numbers that tell them apart."""
        graphs, first = (self._graph, self._counted(hypothesis)), int(self.matching.characters)
        if not all(graph.is_sequence for graph in graphs):
            raise InputError("--align cannot show alternatives", "Leave it out", *self.place)
        return [(list(graph.words[first:]), self._numbered(graph)[first:]) for graph in graphs]

    def _counted(self, text: str | WordGraph) -> WordGraph:
        if isinstance(text, str):
            return WordGraph.of(self._spelled(text))
        is_changed = not self.matching.is_as_sclite or has_pieces(" ".join(text.words))
        return text.respelled(self._spelled) if is_changed else text

    def _spelled(self, text: str) -> str:
        """Every word gets a space before it, since any of a lattice's may follow another."""
        text = self.matching.words(text)
        if not self.matching.characters:
            return text
        return " ".join("".join(SPACE + self.matching.key(word) for word in split_at_spaces(text)))

    def _without_first_space(self, errors: WordErrors) -> WordErrors:
        if not self.matching.characters or not any(errors):
            return errors
        name = "correct" if errors.correct else "deletions" if errors.deletions else "insertions"
        return errors._replace(**{name: getattr(errors, name) - 1})

    def _aligned(self, other: WordGraph, costs: tuple[float, float, float]) -> WordErrors:
        said = Graph(self._graph.sources, self._graph.targets, self._words)
        heard = Graph(other.sources, other.targets, self._numbered(other))
        return WordErrors(*align(said, heard, *costs))

    def _numbered(self, graph: WordGraph) -> list[int]:
        for word in dict.fromkeys(graph.words):
            if word not in self._by_spelling:
                folded = self.matching.key(word)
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
