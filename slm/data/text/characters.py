"""What counts as a space, a bracket or punctuation, for text and trees alike."""

import re
import unicodedata
from functools import lru_cache

from slm.io.text import STRAIGHT_QUOTES

BRACKET_NAMES = {"(": "-LRB-", ")": "-RRB-", "[": "-LSB-", "]": "-RSB-", "{": "-LCB-", "}": "-RCB-"}
NO_BREAK_SPACE = "\xa0"

_BRACKETS = {name: bracket for bracket, name in BRACKET_NAMES.items()}
_BRACKETS |= {"*LRB*": "(", "*RRB*": ")"}  # as Negra spells them
_BRACKET_NAME = re.compile("|".join(map(re.escape, _BRACKETS)), re.IGNORECASE | re.ASCII)
_FIELD = re.compile(r"\S+", re.ASCII)
_DASHES_BRACKETS_AND_QUOTES = {"Pd", "Ps", "Pe", "Pi", "Pf"}
# Unicode files these marks under "other punctuation" together with % & # / *, so go by name.
_SENTENCE_MARK = re.compile(
    "FULL STOP|COMMA|COLON|EXCLAMATION|QUESTION|ELLIPSIS|DOT LEADER|INTERROBANG"
    "|QUOTATION|APOSTROPHE|DANDA|MARK SHAD|SIGN (LITTLE )?SECTION|SIGN KHAN"
)


def split_at_spaces(line: str) -> list[str]:
    """Splits at ASCII white space only: treebanks have words with other spaces inside."""
    return line.split() if line.isprintable() else _FIELD.findall(line)


def plain_spelling(form: str) -> str:
    """The form with `-LRB-` and its kin as brackets, quotes straight and accents composed."""
    form = _BRACKET_NAME.sub(lambda name: _BRACKETS[name[0].upper()], form)
    if form.isascii():
        return form
    return straight_quotes(unicodedata.normalize("NFC", form))


def straight_quotes(text: str) -> str:
    return text if text.isascii() else text.translate(STRAIGHT_QUOTES)


@lru_cache(maxsize=1 << 16)
def is_punctuation(word: str) -> bool:
    """Whether a plainly spelled word is all dashes, brackets, quotes and sentence marks.

    A lone apostrophe is not: it is the possessive of a plural.
    """
    return word != "'" and all(map(_is_mark, word))


def _is_mark(character: str) -> bool:
    category = unicodedata.category(character)
    if category == "Po":
        return _SENTENCE_MARK.search(unicodedata.name(character, "")) is not None
    return category in _DASHES_BRACKETS_AND_QUOTES or character == "`" or character.isspace()
