"""Cuts a raw document into sentences, and those into tokens."""

import re
import unicodedata

from slm.data.text.characters import split_at_spaces
from slm.data.text.scripts import is_unsegmented, segment
from slm.data.text.sentences import sentence_spans
from slm.data.text.tokeniser import Tokeniser
from slm.data.text.vocabulary import without_sentence_marks

_BREAK = re.compile(r"<br\s*/?>|</?p>|\n\s*\n", re.IGNORECASE)
# Stops that need no space after them, or that `sentence_spans` does not know.
_OTHER_STOP = re.compile(r"[。｡？！።။។۔։॥]+[」』”’）)]*")
_CONTROL = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f]")


def split_document(text: str, tokeniser: Tokeniser) -> list[list[str]]:
    sentences = []
    for paragraph in _BREAK.split(_OTHER_STOP.sub("\\g<0>\n\n", _prepared(text, tokeniser))):
        chunks = split_at_spaces(paragraph)
        sentences += [_tokens(chunks[span], tokeniser) for span in sentence_spans(chunks)]
    return list(filter(None, sentences))


def split_sentence(text: str, tokeniser: Tokeniser) -> list[str]:
    return _tokens(split_at_spaces(_BREAK.sub(" ", _prepared(text, tokeniser))), tokeniser)


def _prepared(text: str, tokeniser: Tokeniser) -> str:
    text = unicodedata.normalize("NFC", _CONTROL.sub(" ", text))
    return segment(text, tokeniser.unspaced_words) if is_unsegmented(text) else text


def _tokens(chunks: list[str], tokeniser: Tokeniser) -> list[str]:
    by_chunk = tokeniser.split_chunks(without_sentence_marks(chunks))
    return [token for tokens in by_chunk for token in tokens]
