"""What is counted in a transcript, and which words are the same."""

import string
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from slm.data.text.characters import lower_case, nfc, straight_quotes, unicode_pattern
from slm.io.resources import check_installed
from slm.tasks.wer.subwords import joined

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
# Some marks are spoken, and one between digits is part of a number.
_PUNCTUATION = r"(?!(?<=\d).\d)[\p{P}--[%‰&#@]]"
# Those that Unicode allows inside a word, as in `don't` and `U.S`. Any other parts two words.
_INNER_PUNCTUATION = r"(?=[\p{WB=MidLetter}\p{WB=MidNumLet}\p{WB=ALetter}'])" + _PUNCTUATION
# Scripts that put no spaces between words.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]"


class Matching(NamedTuple):
    """By default only the case of ASCII is ignored, as in sclite."""

    case_sensitive: bool = False
    normalise: bool = False  # also ignores punctuation, and case in any script
    normalise_english: bool = False  # by Whisper's rules, for numbers and spellings too
    characters: bool = False  # are counted in place of words

    @property
    def is_normalised(self) -> bool:
        return self.normalise or self.normalise_english

    @property
    def is_as_sclite(self) -> bool:
        """Or else every edit costs 1, as in jiwer."""
        return not (self.is_normalised or self.characters)

    def words(self, text: str) -> str:
        """The text as it is counted."""
        text = joined(text)
        if self.normalise_english:
            return _whisper_rules()(straight_quotes(text))
        if not self.normalise:
            return text
        text = unicode_pattern(_INNER_PUNCTUATION).sub("", straight_quotes(text).replace("..", " "))
        text = unicode_pattern(_PUNCTUATION).sub(" ", text)
        if self.characters and not text.isascii():
            text = unicode_pattern(rf"(?<={UNSPACED}) +| +(?={UNSPACED})").sub("", text)
        return str(text)

    def key(self, word: str) -> str:
        word = straight_quotes(nfc(word))
        if self.case_sensitive:
            return word
        return nfc(lower_case(word).casefold()) if self.normalise else word.translate(_ASCII_LOWER)


AS_SCLITE = Matching()
NORMALISED = Matching(normalise=True)


@cache
def _whisper_rules() -> Callable[[str], str]:
    check_installed("whisper_normalizer", "--normalise-english", "whisper-normalizer")
    from whisper_normalizer.english import EnglishTextNormalizer

    rules: Callable[[str], str] = EnglishTextNormalizer()
    return rules
