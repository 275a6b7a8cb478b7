"""The next word's distribution after a prefix."""

from collections.abc import Iterable

from slm.models.protocol import LanguageModel


def predict_next(model: LanguageModel, prefix: Iterable[str]) -> list[tuple[str, float]]:
    """Every word with its probability, most probable first."""
    state = model.start()
    for word in prefix:
        state, _ = model.advance(state, word)
    return model.next_words(state)
