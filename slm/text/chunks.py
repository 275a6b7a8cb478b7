"""Keeps a model's words lined up with the chunks, between spaces, that someone typed."""

from collections.abc import Sequence

from slm.text.normaliser import Normaliser
from slm.text.tokeniser import Tokeniser
from slm.text.vocabulary import END, START


def words_by_chunk(
    chunks: Sequence[str], normaliser: Normaliser, tokeniser: Tokeniser | None
) -> list[list[str]]:
    """A chunk may have several words, or none. An `<s>` or `</s>` at the edge is no word."""
    forms = tokeniser.split_chunks(chunks) if tokeniser else [[chunk] for chunk in chunks]
    for edge, marker in ((0, START), (-1, END)):
        if forms and forms[edge] and forms[edge][edge].lower() == marker:
            del forms[edge][edge]
    return list(map(normaliser.tokens, forms))
