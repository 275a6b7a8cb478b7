"""Finds words in scripts that are written without spaces, and sentences in running text."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence

# Thai and Lao, Burmese, Khmer, kana and Han: their letters and signs, but no digits or stops.
_LETTER = re.compile(
    "[\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ece\u1000-\u103f\u1780-\u17d3"
    "\u3005\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003134f]"
)
_RUN = re.compile(f"{_LETTER.pattern}+")
_SPACE_BETWEEN = re.compile(f"(?<={_LETTER.pattern}) (?={_LETTER.pattern})")
_LETTERS_IN_A_WORD = 8  # at most, on average, if the user has set the words apart
_LONGEST_WORD = 20


def is_unspaced(word: str) -> bool:
    """Whether it is all in such a script."""
    return _RUN.fullmatch(word) is not None


def is_mostly_unspaced(text: str) -> bool:
    return 2 * len(_LETTER.findall(text)) > len(text)


def is_unsegmented(text: str) -> bool:
    """Whether it has such a script, and nothing shows the words."""
    if text.isascii():
        return False
    return len(_LETTER.findall(text)) > _LETTERS_IN_A_WORD * len(_SPACE_BETWEEN.findall(text))


def segment(text: str, words: Collection[str]) -> str:
    """Puts spaces around the longest of `words` at each place, or else around one letter."""
    return _RUN.sub(lambda run: f" {' '.join(_longest_matches(run[0], words))} ", text)


def _longest_matches(run: str, words: Collection[str]) -> Iterator[str]:
    start = 0
    while start < len(run):
        ends = range(min(len(run), start + _LONGEST_WORD), start, -1) if words else ()
        end = next((end for end in ends if run[start:end] in words), start + 1)
        while end < len(run) and unicodedata.category(run[end]).startswith("M"):
            end += 1  # a vowel sign or a tone mark stays on its letter
        yield run[start:end]
        start = end


_STOPS = tuple(".?!…。？！؟।")
_QUOTES = "\"'`"
_CLOSING = re.compile(r"''|[])}”’»]+|-R[RSC]B-")
_INITIALS = re.compile(r"(?:[^\W\d_]\.)+")
# These stand before a name or a number, so the capital after them starts no sentence.
_TITLES = re.compile(
    r"(?:mrs?|ms|messrs|mme|mlle|dr|prof|rev|hon|gen|col|capt|lt|sgt|sen|gov|st|mt|sra|hr"
    r"|vs|cf|fig|vol|pp|e\.g|i\.e)\.",
    re.IGNORECASE,
)
_ABBREVIATIONS = re.compile(
    r"(?:etc|al|inc|ltd|co|corp|jr|sr|approx|ft|lbs?|oz|jan|feb|aug|sept?|oct|nov|dec)\.",
    re.IGNORECASE,
)


def sentence_spans(chunks: Sequence[str]) -> Iterator[slice]:
    """No model has a say, so all see the same sentences."""
    start = 0
    ending = ""  # the last chunk that was more than a closing mark
    for index, chunk in enumerate(chunks):
        if not chunk or _CLOSING.fullmatch(chunk):
            ending += chunk[:1] and '"'
            continue
        if _ends_sentence(ending, chunk):
            yield slice(start, index)
            start = index
        ending = chunk
    if chunks:
        yield slice(start, len(chunks))


def _ends_sentence(chunk: str, following: str) -> bool:
    marks = "".join(mark for mark in chunk + following if _is_bracket_or_quote(mark))
    word, first = chunk.strip(marks), following.lstrip(marks)[:1]
    if not word.endswith(_STOPS) or first in (",", ";", ":", *_STOPS) or _TITLES.fullmatch(word):
        return False
    if _INITIALS.fullmatch(word) and word != "I.":
        return len(word) > 2 and word.islower() and first.isupper()  # p.m., but not U.S. or J.
    if word.lower() == "no." and first.isdigit():
        return False
    is_plain_stop = chunk.endswith(".") and not chunk.endswith("..")
    if is_plain_stop and not _ABBREVIATIONS.fullmatch(word):
        return True
    return not first.islower() and not first.isdigit()  # "Why?" she asked.


def _is_bracket_or_quote(mark: str) -> bool:
    return mark in _QUOTES or unicodedata.category(mark) in ("Ps", "Pe", "Pi", "Pf")
