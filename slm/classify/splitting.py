"""Cuts a raw document into sentences, and those into tokens."""

import re
import unicodedata

from slm.text.characters import split_at_spaces
from slm.text.sentences import sentence_spans
from slm.text.tokeniser import Tokeniser

_BREAK = re.compile(r"<br\s*/?>|</?p>|\n\s*\n", re.IGNORECASE)
# Stops that need no space after them, or that `sentence_spans` does not know.
_OTHER_STOP = re.compile(r"[。｡？！።။។۔։॥]+[」』”’）)]*")
# Chinese and Japanese with no spaces. A shorter run may be a word that the user has set apart.
_UNSEGMENTED = re.compile("[\u3040-\u30ff\u3400-\u9fff]{5,}")


def split_document(text: str, tokeniser: Tokeniser) -> list[list[str]]:
    sentences = []
    for paragraph in _BREAK.split(_OTHER_STOP.sub("\\g<0>\n\n", text)):
        chunks = _chunks(paragraph)
        sentences += [_tokens(chunks[span], tokeniser) for span in sentence_spans(chunks)]
    return list(filter(None, sentences))


def split_sentence(text: str, tokeniser: Tokeniser) -> list[str]:
    return _tokens(_chunks(_BREAK.sub(" ", text)), tokeniser)


def _chunks(text: str) -> list[str]:
    spaced = _UNSEGMENTED.sub(lambda run: f" {' '.join(run[0])} ", text)
    return split_at_spaces(unicodedata.normalize("NFC", spaced))


def _tokens(chunks: list[str], tokeniser: Tokeniser) -> list[str]:
    return [token for tokens in tokeniser.split_chunks(chunks) for token in tokens]
