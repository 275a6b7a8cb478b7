"""What `slm train` makes: a structured model, mixed with any word memories, and then repeats."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from slm._core.arrays import Doubles, Ids
from slm._core.ngram import History, Repeats
from slm.data.blocks import TextBlock
from slm.data.text.vocabulary import END_ID
from slm.lm.base import LanguageModel, Scores
from slm.lm.lstm import RecurrentModel
from slm.lm.mixture import MixtureModel
from slm.lm.structured import StructuredModel
from slm.nn.network import Network

State = tuple[Any, History]


@dataclass(eq=False)
class Ensemble(LanguageModel):
    parser: StructuredModel
    memories: Sequence[Network]  # over the parser's vocabulary
    weights: Sequence[float]  # the parser's, and then each memory's
    repeats: Mapping[str, float] | None  # the weights of its features

    def __post_init__(self) -> None:
        parser = self.parser
        self.normaliser, self.tokeniser = parser.normaliser, parser.tokeniser
        self.vocabulary = parser.vocabulary
        memories = (
            RecurrentModel(self.normaliser, self.tokeniser, self.vocabulary, network)
            for network in self.memories
        )
        self.members = [parser, *memories]
        self._mixture = MixtureModel(self.members, self.weights)
        self._base = self._mixture if self.memories else parser
        self._repeats = None if self.repeats is None else Repeats(self.repeats)

    @property
    def training(self) -> Mapping[str, Any]:
        return self.parser.training

    @property
    def method(self) -> str:
        memories = [f"lstms:{len(self.memories)}"] if self.memories else []
        return "|".join([self.parser.method, *memories, *["repeats:yes"] * bool(self._repeats)])

    def with_search(self, depth: int | None, threshold: float | None) -> "Ensemble":
        return replace(self, parser=self.parser.with_search(depth, threshold))

    def prepare(self, threads: int) -> None:
        self._base.prepare(threads)

    def start(self) -> State:
        return self._base.start(), History()

    def advance(self, state: State, word: str) -> tuple[State, float]:
        inner, history = state
        inner, logprob = self._base.advance(inner, word)
        (number,) = self.vocabulary.ids([word])
        return (inner, history.after(number, logprob)), self._adjusted(history, number, logprob)

    def finish(self, state: State) -> float:
        return self._adjusted(state[1], END_ID, self._base.finish(state[0]))

    def _adjusted(self, history: History, word: int, logprob: float) -> float:
        return self._repeats.logprob(history, word, logprob) if self._repeats else logprob

    def distribution(self, state: State) -> Doubles:
        probabilities = self._base.distribution(state[0])
        return (
            self._repeats.distribution(state[1], probabilities) if self._repeats else probabilities
        )

    def score_block(self, block: TextBlock, threads: int) -> Scores:
        scores = [member.score_block(block, threads) for member in self.members]
        return self.combine(block.ids(self.vocabulary), scores)

    def combine(self, text: Ids, scores: Sequence[Scores]) -> Scores:
        """The ensemble's scores of some running text, from each member's own."""
        mixed = self._mixture.combine(scores) if self.memories else scores[0]
        if not self._repeats:
            return mixed
        return mixed._replace(logprobs=self._repeats.score(text, mixed.logprobs))


def parser_of(model: LanguageModel) -> StructuredModel | None:
    if isinstance(model, Ensemble):
        return model.parser
    return model if isinstance(model, StructuredModel) else None
