"""An utterance's hypotheses, before and after rescoring. Scores are natural logarithms."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from slm._core.arrays import Doubles
from slm.tasks.rescoring.weights import DEFAULT_LM_SHARE, Weights, weighted


class Hypothesis(NamedTuple):
    text: str  # as the input spelled it
    score: float  # the first pass, less `old_lm`
    old_lm: float = 0.0  # the part that the decoder's language model gave, if it is known
    row: Any = None  # what its format needs to write it back
    columns: Mapping[str, float] = {}  # the decoder's other scores, if they are wanted

    @property
    def first_pass(self) -> float:
        return self.score + self.old_lm

    @property
    def text_and_scores(self) -> tuple[str, float, float]:
        return self.text, self.score, self.old_lm


class NBest(NamedTuple):
    id: str
    hypotheses: list[Hypothesis]
    path: str
    lm_scale: float = 1.0  # the weight of the decoder's language model in the first pass
    line: int | None = None  # its first, if its file has several lists

    @property
    def default_lm_weight(self) -> float:
        return DEFAULT_LM_SHARE * self.lm_scale

    @property
    def size(self) -> int:
        """Roughly, its tokens."""
        return sum(len(each.text) // 5 + 1 for each in self.hypotheses)

    @property
    def texts(self) -> list[str]:
        return [each.text for each in self.hypotheses]

    @property
    def columns(self) -> list[str]:
        """Those that every hypothesis has."""
        first, *others = self.hypotheses
        return [name for name in first.columns if all(name in each.columns for each in others)]

    @property
    def first_pass_best(self) -> Hypothesis:
        return max(self.hypotheses, key=lambda each: each.first_pass)


class Rescored(NamedTuple):
    nbest: NBest
    features: Doubles  # [hypothesis, feature], in the order of `Weights.vector`
    weights: Weights

    @property
    def totals(self) -> Doubles:
        return weighted(self.features, self.weights.vector)

    @property
    def winner(self) -> Hypothesis:
        """Of equals, the first."""
        return self.nbest.hypotheses[int(self.totals.argmax())]

    def rows(self) -> Iterator[tuple[Hypothesis, float, list[float]]]:
        """Each hypothesis, with its total and each model's log probability."""
        logprobs = self.features[:, self.weights.logprobs].tolist()
        return zip(self.nbest.hypotheses, self.totals.tolist(), logprobs, strict=True)
