"""Finds where sentences end in running text. No model has a say, so all see the same sentences."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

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
