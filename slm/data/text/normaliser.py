"""Turns a token into the model's word by its form alone, so that trees and text agree."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cache, lru_cache, partial
from typing import Any

from slm.data.text.characters import (
    VERSION,
    ZERO_WIDTH_SPACE,
    clean_spelling,
    is_punctuation,
    lower_case,
    nfc,
    plain_spelling,
    stored_version,
    unicode_pattern,
)
from slm.io.errors import SettingError

NUMBER = "N"
KEEPABLE = ("punctuation", "case", "numbers")

_NUMBER = re.compile(r"[-+−]?[.,:/\\]*\d[\d.,:/\\]*")
_BETWEEN_DIGITS = r"(?<=\d)[[\p{WB=MidNum}\p{WB=MidNumLet}\p{WB=Numeric}\s]--\d--\p{ASCII}](?=\d)"
_TERMINAL_MARKS = r"\p{Terminal_Punctuation}|\p{Sentence_Terminal}"
_LEAST_DOTLESS = 0.2  # words with ı for each with i; Turkish has about 0.7, and English none
_CACHED_FORMS = 1 << 17


@dataclass(frozen=True)
class Normaliser:
    keep_punctuation: bool = False
    keep_case: bool = False
    keep_numbers: bool = False
    as_typed: bool = False  # changes nothing, not even quotes and `-LRB-`
    is_turkic: bool = False  # I is the capital of ı
    version: int = VERSION

    @classmethod
    def keeping(cls, names: Iterable[str]) -> "Normaliser":
        kept = set(names)
        if unknown := sorted(kept.difference(KEEPABLE)):
            raise SettingError(
                f"the normaliser cannot keep {unknown[0]!r}", f"Choose from {', '.join(KEEPABLE)}"
            )
        return cls(*(name in kept for name in KEEPABLE))

    def learn(self, token_counts: Mapping[str, int]) -> "Normaliser":
        """With the case rules that a treebank's leaves show. Names, which travel, have no say."""
        if self.keep_case or self.as_typed or self.version == 1:
            return self
        counts = [(form, count) for form, count in token_counts.items() if not form.istitle()]
        dotless = sum(count for form, count in counts if "ı" in form or "İ" in form)
        dotted = sum(count for form, count in counts if "i" in form)
        return replace(self, is_turkic=dotless > _LEAST_DOTLESS * dotted)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Normaliser":
        flags = {name: bool(value) for name, value in stored.items() if name != "version"}
        return cls(**flags, version=stored_version(stored))

    def to_json(self) -> dict[str, Any]:
        fields = asdict(self)
        if self.version == 1:  # as it was stored, since part files hold a digest of that
            del fields["is_turkic"], fields["version"]
        return fields

    @property
    def kept(self) -> list[str]:
        return [name for name in KEEPABLE if getattr(self, f"keep_{name}")]

    @property
    def name(self) -> str:
        """Versions share a name, since they differ on few words and so can be mixed."""
        if self.as_typed:
            return "none"
        name = f"keep-{'+'.join(self.kept)}" if self.kept else "paper"
        return f"{name}+turkic" if self.is_turkic else name

    def spaced(self, line: str) -> str:
        """With a space for each zero-width space, which is there to show where words end."""
        return line if self.as_typed or self.version == 1 else line.replace(ZERO_WIDTH_SPACE, " ")

    @property
    def token(self) -> Callable[[str], str | None]:
        """Gives the word for one token, or None if the token is dropped."""
        return _cached(self)

    def tokens(self, forms: Iterable[str]) -> list[str]:
        return list(filter(None, map(self.token, forms)))


AS_TYPED = Normaliser(as_typed=True)


@cache
def _cached(normaliser: Normaliser) -> Callable[[str], str | None]:
    """A form seen before runs no Python code."""
    return lru_cache(_CACHED_FORMS)(partial(_normalise, normaliser))


def _normalise(normaliser: Normaliser, form: str) -> str | None:
    if normaliser.as_typed:
        return form
    is_first_version = normaliser.version == 1
    word = bare = digits = plain_spelling(form) if is_first_version else clean_spelling(form)
    if not (is_first_version or word.isascii()):
        bare = unicode_pattern(_TERMINAL_MARKS).sub(".", word)
        digits = unicode_pattern(_BETWEEN_DIGITS).sub(",", word)
    if not word.strip() or (not normaliser.keep_punctuation and is_punctuation(bare)):
        return None
    if word == NUMBER and (is_first_version or not normaliser.keep_numbers):
        return NUMBER
    if not normaliser.keep_numbers and _NUMBER.fullmatch(digits):
        return NUMBER
    if normaliser.keep_case:
        return word
    return nfc(word.lower()) if is_first_version else lower_case(word, normaliser.is_turkic)
