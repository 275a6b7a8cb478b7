"""What counts as a space, a bracket, punctuation or nothing at all, for text and trees alike.

A model stores the version of the rules that it was trained with, and always reads by those.
Version 2 follows Unicode on invisible characters, marks inside words and the case of İ. It also
joins words that hold spaces, and undoes ligatures, look-alike marks and treebanks' escapes.
"""

import re
import unicodedata
from functools import cache, lru_cache
from typing import Any

from slm.io.text import STRAIGHT_QUOTES, composed

VERSION = 2

BRACKET_NAMES = {"(": "-LRB-", ")": "-RRB-", "[": "-LSB-", "]": "-RSB-", "{": "-LCB-", "}": "-RCB-"}
NO_BREAK_SPACE = "\xa0"
ZERO_WIDTH_SPACE = "\u200b"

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
# The Penn Treebank's `\/`, and OntoNotes' `/.` for a stop in transcribed speech.
_ESCAPE = re.compile(r"(?<!\\)\\+(?=[/*])|^/(?=[-.?]$)")
_ANGLE_BRACKETS = {"-LAB-": "<", "-RAB-": ">"}
_LOOK_ALIKES = {"\N{HYPHEN}": "-", "\N{NON-BREAKING HYPHEN}": "-", "\u02bc": "'"}
# Letters and digits that differ from the usual ones only in how they are set.
_VARIANT = (
    r"[\u2010\u2011\u02bc]|[[\p{L}\p{Nd}]&&[\p{Block=Alphabetic_Presentation_Forms}"
    r"\p{dt=Wide}\p{dt=Narrow}\p{dt=Initial}\p{dt=Medial}\p{dt=Final}\p{dt=Isolated}]]"
)
_DOTTED_I = re.compile("i\u0307+")
# Mongolian's selectors choose between letters. Joiners are judged apart, by where they stand.
_IGNORABLE = r"[\p{Default_Ignorable_Code_Point}--\p{Join_Control}--\p{Script=Mongolian}]+"
_JOINERS = r"""(?x)
    (?P<spelling>
        (?<=\p{ccc=Virama}) \p{Join_Control}
      | (?<=[\p{L}&&[\p{Joining_Type=D}\p{Joining_Type=R}\P{InSC=Other}]]\p{M}{0,4})
        \p{Join_Control} (?=\p{Join_Control}*+[\p{L}\p{M}])
      | (?<=[\p{Extended_Pictographic}\p{Emoji_Modifier}]) \u200d (?=\p{Extended_Pictographic})
    )?
    (?(spelling) \p{Join_Control}* | \p{Join_Control}+)"""


@cache
def unicode_pattern(source: str) -> Any:
    """A pattern with Unicode's properties. Spare ASCII text the time that importing takes."""
    import regex

    return regex.compile(source, regex.VERSION1)


def stored_version(stored: Any) -> int:
    """Of a normaliser or a tokeniser. Those of version 1 store none."""
    version = stored.get("version", 1)
    if version not in range(1, VERSION + 1):
        raise ValueError(f"it reads text by rules of version {version!r}, which are unknown")
    return int(version)


def split_at_spaces(line: str) -> list[str]:
    """Splits at ASCII white space only: treebanks have words with other spaces inside."""
    return line.split() if line.isprintable() else _FIELD.findall(line)


def nfc(text: str) -> str:
    """With accents composed, even where input is otherwise left as it is spelled."""
    return text if text.isascii() else unicodedata.normalize("NFC", composed(text))


def visible(text: str) -> str:
    """Without soft hyphens, direction marks and the like, and with accents composed.

    A joiner stays where it spells a word, as in Persian and the Indic scripts, or an emoji.
    """
    if text.isascii():
        return text
    text = nfc(unicode_pattern(_IGNORABLE).sub("", text))
    if "\u200c" in text or "\u200d" in text:
        text = nfc(unicode_pattern(_JOINERS).sub(r"\g<spelling>", text))
    return text


def unified(text: str) -> str:
    """Visible, with ASCII's hyphen and apostrophe, and without ligatures or full-width letters."""
    if text.isascii():
        return text
    return nfc(unicode_pattern(_VARIANT).sub(_usual_form, visible(text)))


def _usual_form(variant: re.Match[str]) -> str:
    return _LOOK_ALIKES.get(variant[0]) or unicodedata.normalize("NFKC", variant[0])


def plain_spelling(form: str) -> str:
    """The form with `-LRB-` and its kin as brackets, quotes straight and accents composed."""
    return straight_quotes(nfc(_BRACKET_NAME.sub(lambda name: _BRACKETS[name[0].upper()], form)))


def clean_spelling(form: str) -> str:
    """Plain and unified, with `\\/` as `/`, and with one no-break space for any spaces inside."""
    form = _ESCAPE.sub("", unified(form))
    return NO_BREAK_SPACE.join(plain_spelling(_ANGLE_BRACKETS.get(form, form)).split())


def lower_case(word: str, is_turkic: bool = False) -> str:
    """İ is the capital of i in any language. In Turkish and its kin, I is the capital of ı."""
    word = (word.replace("I", "ı") if is_turkic else word).lower()
    # Some accents compose with a small letter though not with its capital.
    return word if word.isascii() else nfc(_DOTTED_I.sub("i", word))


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
