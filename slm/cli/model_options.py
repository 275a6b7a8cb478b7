"""MODEL, and the flags that say how to load it."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from slm.cli.options import Command, model_argument, search_options, words_option
from slm.lm.base import LanguageModel
from slm.lm.mixture import MixtureModel
from slm.lm.storage import load_mixture, load_model, load_parser
from slm.lm.structured import StructuredModel


@dataclass(frozen=True)
class NamedModel:
    """Not yet loaded, so that a command can check its other arguments first."""

    path: str
    depth: int | None
    threshold: float | None
    words: str | None

    def load(self, other_path: str | None = None) -> LanguageModel:
        """The flags hold for a command's other models too."""
        model = load_model(self.path if other_path is None else other_path, self.words)
        return model.with_search(self.depth, self.threshold)

    def load_parser(self) -> StructuredModel:
        return load_parser(self.path).with_search(self.depth, self.threshold)

    def load_mixed(self, others: Sequence[str], weights: Sequence[float] | None) -> MixtureModel:
        mixture = load_mixture([self.path, *others], weights, self.words)
        return mixture.with_search(self.depth, self.threshold)


def model_options(with_words: bool = True) -> Callable[[Command], Command]:
    """Gives `named`. It goes above a command's other arguments."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(
            model_path: str,
            depth: int | None,
            threshold: float | None,
            words: str | None = None,
            **others: Any,
        ) -> None:
            command(named=NamedModel(model_path, depth, threshold, words), **others)

        return model_argument(search_options(words_option(run) if with_words else run))

    return decorate
