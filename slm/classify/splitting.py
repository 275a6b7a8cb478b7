"""Cuts a raw document into sentences, and those into tokens."""

import re
import unicodedata

from slm.text.characters import split_at_spaces
from slm.text.sentences import sentence_spans
from slm.text.tokeniser import Tokeniser

_BREAK = re.compile(r"<br\s*/?>|</?p>|\n\s*\n", re.IGNORECASE)
# Stops that need no space after them, or that `sentence_spans` does not know.
_OTHER_STOP = re.compile(r"[。｡？！።။។۔։॥]+[」』”’）)]*")
_CONTROL = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f]")
_UNSPACED_LETTER = re.compile("[\u3040-\u30ff\u3400-\u9fff]")  # of Chinese and Japanese
_SPACE_BETWEEN = re.compile(f"(?<={_UNSPACED_LETTER.pattern}) (?={_UNSPACED_LETTER.pattern})")
_LETTERS_IN_A_WORD = 8  # at most, on average, if the user has set the words apart


def split_document(text: str, tokeniser: Tokeniser) -> list[list[str]]:
    sentences = []
    for paragraph in _BREAK.split(_OTHER_STOP.sub("\\g<0>\n\n", _prepared(text))):
        chunks = split_at_spaces(paragraph)
        sentences += [_tokens(chunks[span], tokeniser) for span in sentence_spans(chunks)]
    return list(filter(None, sentences))


def split_sentence(text: str, tokeniser: Tokeniser) -> list[str]:
    return _tokens(split_at_spaces(_BREAK.sub(" ", _prepared(text))), tokeniser)


def _prepared(text: str) -> str:
    """Where nothing shows the words of a script, each letter is a token."""
    text = unicodedata.normalize("NFC", _CONTROL.sub(" ", text))
    letters = len(_UNSPACED_LETTER.findall(text))
    if letters and letters > _LETTERS_IN_A_WORD * len(_SPACE_BETWEEN.findall(text)):
        return _UNSPACED_LETTER.sub(r" \g<0> ", text)
    return text


def _tokens(chunks: list[str], tokeniser: Tokeniser) -> list[str]:
    return [token for tokens in tokeniser.split_chunks(chunks) for token in tokens]
