"""What tuning aims at. A corpus's score is a function of counts that add up over its utterances."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from slm._core.arrays import Doubles
from slm.tasks.bootstrap import bootstrap_intervals
from slm.tasks.wer.errors import Reference, WordErrors
from slm.tasks.wer.matching import AS_SCLITE, Matching

METRICS = ("wer", "cer", "bleu", "chrf")
RESAMPLES = 2000


class Metric(ABC):
    name: str

    @abstractmethod
    def counts(self, references: Sequence[Reference], texts: Sequence[str]) -> Doubles:
        """[hypothesis, count]. The last count is the reference's length."""

    @abstractmethod
    def scores(self, totals: Doubles) -> Doubles:
        """Of each row, from 0 to 100."""

    @abstractmethod
    def loss(self, totals: Doubles) -> Doubles:
        """Of each row, on the scale of a number of errors. Lower is better."""

    def score(self, counts: ArrayLike) -> float:
        """Of a corpus, from a row for each utterance."""
        return float(self.scores(np.sum(counts, axis=0, keepdims=True))[0])

    def change_interval(
        self, before: ArrayLike, after: ArrayLike, seed: int
    ) -> tuple[float, float]:
        """The 95% interval of the change in score, by a paired bootstrap over utterances."""

        def change(totals: Doubles) -> Doubles:
            old, new = map(self.scores, np.hsplit(totals, 2))
            return (new - old)[:, None]

        return bootstrap_intervals(np.hstack([before, after]), change, RESAMPLES, seed)[0]


class ErrorRate(Metric):
    def __init__(self, name: str = "wer") -> None:
        self.name = name

    def counts(self, references: Sequence[Reference], texts: Sequence[str]) -> Doubles:
        return np.array([error_counts(references[0].errors(text)) for text in texts])

    def scores(self, totals: Doubles) -> Doubles:
        return 100 * totals[:, 0] / np.maximum(totals[:, 1], 1)

    def loss(self, totals: Doubles) -> Doubles:
        return totals[:, 0]


def error_counts(errors: WordErrors) -> Doubles:
    return np.array([errors.errors, errors.words], np.float64)


class Sacrebleu(Metric):
    """With sacreBLEU's defaults. It has no public call for a sentence's counts."""

    def __init__(self, name: str, matching: Matching) -> None:
        from sacrebleu.metrics import BLEU, CHRF

        self.name, self._matching = name, matching
        lower = matching.is_normalised and not matching.case_sensitive
        self._metric = BLEU(lower, force=True) if name == "bleu" else CHRF(lowercase=lower)

    def counts(self, references: Sequence[Reference], texts: Sequence[str]) -> Doubles:
        said = [self._matching.words(" ".join(each.graph.words)) for each in references]
        (known,), length = self._metric._cache_references([[x] for x in said]), len(said[0].split())
        heard = map(self._metric._preprocess_segment, map(self._matching.words, texts))
        rows = [[*self._metric._compute_segment_statistics(x, known), length] for x in heard]
        return np.array(rows, np.float64)

    def scores(self, totals: Doubles) -> Doubles:
        rows = totals[:, :-1].tolist()
        return np.array([self._metric._compute_score_from_stats(row).score for row in rows])

    def loss(self, totals: Doubles) -> Doubles:
        return (1 - self.scores(totals) / 100) * totals[:, -1]


def metric_named(name: str, matching: Matching = AS_SCLITE) -> Metric:
    return ErrorRate(name) if name in ("wer", "cer") else Sacrebleu(name, matching)
