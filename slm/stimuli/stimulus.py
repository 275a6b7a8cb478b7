"""A sentence as it was typed, with whatever its table said about each token."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from slm.text.characters import split_at_spaces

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


def chunks_of(text: str, raw: bool) -> list[str]:
    """In raw text, a no-break space is only a space."""
    return text.split() if raw else split_at_spaces(text)


def tokens_of(chunks: list[str], cells: Cells) -> list[Token]:
    return [Token(chunk, [chunk], [cells]) for chunk in chunks]
