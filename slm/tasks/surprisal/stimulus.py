"""A sentence as it was typed, with whatever its table said about each token."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from slm.data.text.characters import split_at_spaces

Cells = Mapping[str, str]  # by column


class Token(NamedTuple):
    typed: str
    chunks: list[str]  # one, unless a table's cell held more words, or none
    rows: Sequence[Cells]  # a word may stand in several, as when each reader has one


class Stimulus(NamedTuple):
    place: str  # file and line, for messages
    tokens: list[Token]
    raw: bool  # whether it is still to be tokenised

    @property
    def chunks(self) -> list[str]:
        return [chunk for token in self.tokens for chunk in token.chunks]


class Spacing(NamedTuple):
    """In raw text, a no-break space is only a space, unless it stands inside a known word."""

    raw: bool
    has_spaced_word: Callable[[str], bool] | None = None

    def chunks(self, text: str) -> list[str]:
        if not self.raw or text.isprintable():
            return split_at_spaces(text)
        return [part for chunk in split_at_spaces(text) for part in self._parts(chunk)]

    def _parts(self, chunk: str) -> list[str]:
        parts = chunk.split()
        is_whole = parts[1:] and self.has_spaced_word and self.has_spaced_word(chunk.strip())
        return [chunk.strip()] if is_whole else parts


def tokens_of(chunks: list[str], cells: Cells) -> list[Token]:
    return [Token(chunk, [chunk], [cells]) for chunk in chunks]
