"""All that perplexity, and whatever else uses a model, may know of it."""

from collections.abc import Sequence
from typing import Any, Protocol

from slm.arrays import Doubles
from slm.text.normaliser import Normaliser
from slm.text.tokeniser import Tokeniser
from slm.text.vocabulary import Vocabulary


class LanguageModel(Protocol):
    """Words are normalised tokens, and unknown ones are read as `<unk>`. Logarithms are natural."""

    normaliser: Normaliser
    tokeniser: Tokeniser
    vocabulary: Vocabulary

    @property
    def signature(self) -> str:
        """What a score depends on, besides the tokens and the trained weights."""

    def prepare(self, threads: int) -> None:
        """Does now whatever the first score would have to wait for."""

    def start(self) -> Any:
        """The state after `<s>`. States never change."""

    def advance(self, state: Any, word: str) -> tuple[Any, float]:
        """The state after the word, and the word's log probability."""

    def next_words(self, state: Any) -> list[tuple[str, float]]:
        """Every word, `</s>` and `<unk>`, with its probability, most probable first."""

    def score(self, sentences: Sequence[Sequence[str]], threads: int) -> list[Doubles]:
        """For each sentence, the log probability of each word and then of `</s>`."""
