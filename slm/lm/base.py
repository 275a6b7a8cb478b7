"""All that perplexity, and whatever else uses a model, may know of it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from slm._core.arrays import Doubles, Ids
from slm.data.blocks import TextBlock
from slm.data.text.normaliser import Normaliser
from slm.data.text.tokeniser import Tokeniser
from slm.data.text.vocabulary import END_ID, Vocabulary


class Scores(NamedTuple):
    """A value for each token of a block, sentence ends included."""

    logprobs: Doubles
    unknown: NDArray[np.bool_]  # whether it was scored as `<unk>`
    orders: Ids | None = None  # the length of the longest matching n-gram, if there are n-grams


class LanguageModel(ABC):
    """Words are normalised tokens, and unknown ones are read as `<unk>`. Logarithms are natural.

    Threads may share a model.
    """

    normaliser: Normaliser
    tokeniser: Tokeniser | None  # None if text is only split at spaces
    vocabulary: Vocabulary

    @property
    def signature(self) -> str:
        """What a score depends on, besides the tokens and the trained weights."""
        vocabulary = f"{self.vocabulary.size}-{self.vocabulary.digest}"
        return f"vocab:{vocabulary}|norm:{self.normaliser.name}|{self.method}|eos:yes"

    @property
    @abstractmethod
    def method(self) -> str:
        """The model's own part of the signature."""

    def knows(self, word: str) -> bool:
        """Whether this is an ordinary word; `<unk>` is not."""
        return word in self.vocabulary

    def with_search(self, depth: int | None, threshold: float | None) -> "LanguageModel":
        """None keeps the model's own value. A model that does not search ignores both."""
        return self

    @abstractmethod
    def prepare(self, threads: int) -> None:
        """Does now whatever the first score would have to wait for."""

    @abstractmethod
    def start(self) -> Any:
        """The state after `<s>`. States never change."""

    @abstractmethod
    def advance(self, state: Any, word: str) -> tuple[Any, float]:
        """The state after the word, and the word's log probability."""

    @abstractmethod
    def finish(self, state: Any) -> float:
        """The log probability of `</s>`."""

    @abstractmethod
    def distribution(self, state: Any) -> Doubles:
        """The probability of each of `vocabulary.symbols`, from `</s>` on."""

    @abstractmethod
    def score_block(self, block: TextBlock, threads: int) -> Scores:
        """No score depends on the threads, or on the other sentences."""

    def score(self, sentences: Iterable[Sequence[str]], threads: int) -> list[Doubles]:
        """For each sentence, the log probability of each word and then of `</s>`."""
        block = TextBlock.of(sentences)
        return block.by_sentence(self.score_block(block, threads).logprobs)

    def perplexity(self, text: Iterable[TextBlock], threads: int) -> float:
        logprobs = [self.score_block(block, threads).logprobs for block in text]
        return float(np.exp(-np.concatenate(logprobs).mean()))

    def next_words(self, state: Any) -> list[tuple[str, float]]:
        """Every word, `</s>` and `<unk>`, with its probability, most probable first."""
        probabilities = self.distribution(state)
        order = np.argsort(-probabilities, kind="stable")
        words = self.vocabulary.symbols[END_ID:]
        return [(words[outcome], float(probabilities[outcome])) for outcome in order]


class OutsideModel(LanguageModel):
    """Its file stores no normaliser or tokeniser, so it takes whatever tokens it is given."""

    path: str | None  # absolute; None if there is no file to read again
    has_unknown: bool  # whether it lists `<unk>`
