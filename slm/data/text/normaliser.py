"""Turns a token into the model's word by its form alone, so that trees and text agree."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import cache, lru_cache, partial
from typing import Any

from slm.data.text.characters import is_punctuation, plain_spelling
from slm.io.errors import SettingError

NUMBER = "N"
KEEPABLE = ("punctuation", "case", "numbers")

_NUMBER = re.compile(r"[-+−]?[.,:/\\]*\d[\d.,:/\\]*")
_CACHED_FORMS = 1 << 17


@dataclass(frozen=True)
class Normaliser:
    keep_punctuation: bool = False
    keep_case: bool = False
    keep_numbers: bool = False
    as_typed: bool = False  # changes nothing, not even quotes and `-LRB-`

    @classmethod
    def keeping(cls, names: Iterable[str]) -> "Normaliser":
        kept = set(names)
        if unknown := sorted(kept.difference(KEEPABLE)):
            raise SettingError(
                f"the normaliser cannot keep {unknown[0]!r}", f"Choose from {', '.join(KEEPABLE)}"
            )
        return cls(*(name in kept for name in KEEPABLE))

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Normaliser":
        return cls(**{name: bool(value) for name, value in stored.items()})

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def name(self) -> str:
        if self.as_typed:
            return "none"
        kept = [name for name in KEEPABLE if getattr(self, f"keep_{name}")]
        return f"keep-{'+'.join(kept)}" if kept else "paper"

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
    word = plain_spelling(form)
    if not word.strip() or (not normaliser.keep_punctuation and is_punctuation(word)):
        return None
    if word == NUMBER or (not normaliser.keep_numbers and _NUMBER.fullmatch(word)):
        return NUMBER
    # Some accents compose with a small letter though not with its capital.
    return word if normaliser.keep_case else unicodedata.normalize("NFC", word.lower())
