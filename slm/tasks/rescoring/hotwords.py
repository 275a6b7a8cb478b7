"""Names and phrases that a user expects. They match in any case, and without punctuation."""

import re
from collections.abc import Iterable, Mapping

from slm.data.text.characters import unicode_pattern
from slm.io import display_name, read_lines
from slm.io.errors import InputError
from slm.io.json_values import starts_as_json
from slm.io.numbers import read_number
from slm.tasks.wer.matching import NORMALISED, UNSPACED

DEFAULT_WEIGHT = 3.0  # nats for each word, times the decoder's LM scale
MOST_PHRASES = 1_000_000
_MOST_WORDS = 50
_MOST_BOOST = 1000
# The marks in `10:30` and `1,000` are a phrase's own.
_BOOSTED = re.compile(
    r"""(.*?)(?:\t|(?<!\d)[:,;]|[,;](?!\d{3}\b))[\s"]*([-+]?\.?\d[\d.,]*?)(?:[\s",;]*|"?\t.*)"""
)
_HEADER = re.compile(r"(hot ?words?|phrases?|words?|terms?|names?)\W+(boost|weight)\W*", re.I)

Words = tuple[str, ...]
Phrases = Iterable[str] | Mapping[str, float] | None


def words_of(text: str) -> Words:
    """In a script without spaces, each letter is a word."""
    text = NORMALISED.words(text)
    if not text.isascii():
        text = unicode_pattern(UNSPACED).sub(r" \g<0> ", text)
    return tuple(map(NORMALISED.key, text.split()))


def key_of(word: str) -> str:
    return "".join(words_of(word))


class Hotwords:
    def __init__(self, phrases: Iterable[tuple[str, float]]) -> None:
        """Each with its boost, which is 1 for the usual."""
        self.phrases = list(phrases)
        self._boosts = {words_of(phrase): boost for phrase, boost in self.phrases}
        self._starts = {words[:end] for words in self._boosts for end in range(len(words))}
        self.has_matched = False

    @classmethod
    def of(cls, phrases: Phrases, weight: float) -> "Hotwords":
        """As a Python program gives them. A mapping has their boosts."""
        if not isinstance(phrases, Mapping):
            phrases = dict.fromkeys([phrases] if isinstance(phrases, str) else phrases or (), 1.0)
        return cls((phrase, weight * boost) for phrase, boost in phrases.items())

    @property
    def words(self) -> set[str]:
        """Each word between spaces, as `key_of` gives it."""
        return {key_of(word) for phrase, _ in self.phrases for word in phrase.split()}

    def advance(self, begun: Words, text: str) -> tuple[Words, float]:
        """`begun` is the latest words, as far as they may start a phrase.

        Also gives the words of all the phrases that the text completes, each times its boost.
        """
        total = 0.0
        for word in words_of(text):
            ends = [(*begun[at:], word) for at in range(len(begun) + 1)]
            total += sum(len(end) * self._boosts.get(end, 0) for end in ends)
            begun = next(filter(self._starts.__contains__, ends), ())
        return begun, total

    def count(self, text: str) -> float:
        total = self.advance((), text)[1]
        self.has_matched |= bool(total)
        return total


def read_hotwords(path: str) -> Hotwords:
    """A phrase a line, and perhaps its boost after a tab, a comma or a colon."""
    name, phrases = display_name(path), list[tuple[str, float]]()
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip() or line.startswith("# ") or (not phrases and _HEADER.fullmatch(line)):
            continue
        found = _BOOSTED.fullmatch(line[:1000])
        phrase, boost = (found[1], read_number(found[2])) if found else (line, 1.0)
        if boost is None or abs(boost) > _MOST_BOOST:
            if "\t" in line:
                cause = f"the boost is not a number up to {_MOST_BOOST}"
                raise InputError(cause, "Correct it", name, number)
            phrase, boost = line, 1.0  # as in `July 4, 1776`
        if starts_as_json([line]) or line.startswith('["') or len(words_of(phrase)) > _MOST_WORDS:
            cause = f"this is JSON, or a phrase of over {_MOST_WORDS} words"
            raise InputError(cause, "Put one name or phrase on each line", name, number)
        if len(phrases) == MOST_PHRASES:
            cause = f"there are over {MOST_PHRASES:,} hot words"
            raise InputError(cause, "Train a model on so many, and give it --with", name, number)
        phrases += [(phrase, boost)] * bool(words_of(phrase))
    if not phrases:
        raise InputError("there are no hot words", "Put one name or phrase on each line", name)
    return Hotwords(phrases)
