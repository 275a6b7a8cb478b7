"""Names and phrases that a user expects. They match in any case, and without punctuation."""

import re
from collections.abc import Iterable

from slm.data.text.characters import unicode_pattern
from slm.io import display_name, read_lines
from slm.io.errors import InputError
from slm.io.json_values import starts_as_json
from slm.io.numbers import read_number
from slm.tasks.wer.matching import NORMALISED

DEFAULT_WEIGHT = 3.0  # nats for each word, times the decoder's LM scale
MOST_PHRASES = 1_000_000
_MOST_WORDS = 50
_BOOSTED = re.compile(r"(.*?)(?:\t| :|[,;](?!\d{3}\b))\s*([-+]?[\d.,]+)[\s,;]*")
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_HEADER = re.compile(r"(hot ?words?|phrases?|words?|terms?|names?)\W+(boost|weight)\W*", re.I)

Words = tuple[str, ...]


def words_of(text: str) -> Words:
    """In a script without spaces, each letter is a word."""
    text = NORMALISED.words(text)
    if not text.isascii():
        text = unicode_pattern(_UNSPACED).sub(r" \g<0> ", text)
    return tuple(map(NORMALISED.key, text.split()))


class Hotwords:
    def __init__(self, phrases: Iterable[tuple[str, float]]) -> None:
        """Each with its boost, which is 1 for the usual."""
        self.phrases = list(phrases)
        self._boosts = {words_of(phrase): boost for phrase, boost in self.phrases}
        self._starts = {words[:end] for words in self._boosts for end in range(len(words))}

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
        return self.advance((), text)[1]


def read_hotwords(path: str) -> Hotwords:
    """A phrase a line, and perhaps its boost after a tab, a comma or ` :`."""
    name, phrases = display_name(path), list[tuple[str, float]]()
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip() or line.startswith("# ") or (not phrases and _HEADER.fullmatch(line)):
            continue
        found = _BOOSTED.fullmatch(line[:1000])
        phrase, boost = (found[1], read_number(found[2])) if found else (line, 1.0)
        if boost is None or not abs(boost) <= 1000:
            raise InputError("the boost is not a number up to 1000", "Correct it", name, number)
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
