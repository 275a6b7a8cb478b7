"""Goes on from the start of a sentence: the next word, or whole random sentences."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from slm._core.machine import map_in_threads
from slm.data.text.vocabulary import END, END_ID, UNKNOWN_ID
from slm.lm.base import LanguageModel

_SAMPLES_FOR_EACH_THREAD = 16


class Sample(NamedTuple):
    words: list[str]  # the prefix too
    ended: bool  # False if it was cut short


def sample_sentences(
    model: LanguageModel,
    prefix: Sequence[str],
    count: int,
    *,
    most_words: int,
    with_unknown: bool,
    seed: int,
    threads: int,
) -> Iterator[Sample]:
    """Each has a generator of its own, so that none depends on the count or on the threads."""
    outcomes = model.vocabulary.symbols[END_ID:]
    start = _state_after(model, prefix)

    def draw(number: int) -> Sample:
        random = np.random.default_rng([seed, number])
        state, words = start, list(prefix)
        while True:
            probabilities = model.distribution(state)
            probabilities[UNKNOWN_ID - END_ID] *= with_unknown
            bounds = np.cumsum(probabilities)
            word = outcomes[np.searchsorted(bounds[:-1], random.random() * bounds[-1], "right")]
            if word == END or len(words) - len(prefix) == most_words:
                return Sample(words, word == END)
            words.append(word)
            state, _ = model.advance(state, word)

    turn = _SAMPLES_FOR_EACH_THREAD * threads
    for first in range(0, count, turn):
        yield from map_in_threads(draw, range(first, min(first + turn, count)), threads)


def predict_next(model: LanguageModel, prefix: Iterable[str]) -> list[tuple[str, float]]:
    """Every word with its probability, most probable first."""
    return model.next_words(_state_after(model, prefix))


def _state_after(model: LanguageModel, prefix: Iterable[str]) -> Any:
    state = model.start()
    for word in prefix:
        state, _ = model.advance(state, word)
    return state
