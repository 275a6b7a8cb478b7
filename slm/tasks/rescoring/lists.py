"""An utterance's hypotheses, before and after rescoring. Scores are natural logarithms."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from slm._core.arrays import Doubles

# A second opinion should count for less than the language model that the decoder was tuned with.
SECOND_OPINION = 0.3


class Hypothesis(NamedTuple):
    text: str  # as the input spelled it
    score: float  # the first pass, less `old_lm`
    old_lm: float = 0.0  # the part that the decoder's language model gave, if it is known
    row: Any = None  # what its format needs to write it back

    @property
    def first_pass(self) -> float:
        return self.score + self.old_lm


class NBest(NamedTuple):
    id: str
    hypotheses: list[Hypothesis]
    path: str
    lm_scale: float = 1.0  # the weight of the decoder's language model in the first pass
    line: int | None = None  # its first, if its file has several lists

    @property
    def default_lm_weight(self) -> float:
        return SECOND_OPINION * self.lm_scale

    @property
    def size(self) -> int:
        """Roughly, its tokens."""
        return sum(len(each.text) // 5 + 1 for each in self.hypotheses)

    @property
    def first_choice(self) -> Hypothesis:
        return max(self.hypotheses, key=lambda each: each.first_pass)


class Verdict(NamedTuple):
    hypothesis: Hypothesis
    total: float
    logprobs: list[float]  # one for each model

    @property
    def change(self) -> float:
        return self.total - self.hypothesis.first_pass


class Rescored(NamedTuple):
    nbest: NBest
    totals: Doubles
    logprobs: Doubles  # (hypotheses, models)

    @property
    def winner(self) -> Hypothesis:
        """Of equals, the first."""
        return self.nbest.hypotheses[int(self.totals.argmax())]

    def verdicts(self) -> Iterator[Verdict]:
        return map(Verdict, self.nbest.hypotheses, self.totals.tolist(), self.logprobs.tolist())
