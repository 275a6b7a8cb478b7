"""Tells from its unknown words when a text does not suit a model, and the likely cause."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

from slm.data.text.characters import straight_quotes
from slm.data.text.scripts import is_mostly_unspaced
from slm.data.text.vocabulary import UNKNOWN

Entry = TypeVar("Entry")
Knows = Callable[[str], bool]

SAMPLE_WORDS = 20_000
# Text from another field can have a third of its words unknown, and be as it should.
_MOST_UNKNOWN = 0.5
_MOST_EXPLAINED = 0.05  # of all words, by one cause
_FEWEST_EXPLAINED = 3
_FEWEST_WORDS = 8
_LONG_RUN = 5  # letters, which few words of a script without spaces have

_SUBWORD = re.compile(r".+@@|(▁|##).+")
_TAGGED = re.compile(r"(.+?)(?:\|.+|[/_][^\W_]{1,5}\$?|/[\d.]+)")
_PARTS = re.compile(r"\W*(.*?)(n't|'\w{1,2})?\W*$", re.IGNORECASE | re.DOTALL)

logger = logging.getLogger(__name__)


def mismatch(counts: Mapping[str, int], knows: Knows, has_case_flag: bool = False) -> str | None:
    """What to say after the model's name, if anything. `counts` is of normalised words."""
    unknown = Counter({word: n for word, n in counts.items() if not knows(word)})
    del unknown[UNKNOWN]  # typed on purpose
    total, lost = sum(counts.values()), unknown.total()
    if not lost:
        return None
    explained = {
        advice: Counter({word: n for word, n in unknown.items() if explains(word[:100])})
        for advice, explains in _causes(knows, has_case_flag)
    }
    advice, words = max(explained.items(), key=lambda cause: cause[1].total())
    is_most = lost > _MOST_UNKNOWN * total
    enough = max(_FEWEST_EXPLAINED, _MOST_EXPLAINED * total, lost / 4)
    if words.total() < enough and not (is_most and 2 * words.total() > lost):
        if not is_most or total < _FEWEST_WORDS:
            return None
        advice, words = "It may be for another language or field, or know too few words", unknown
    ((example, _),) = words.most_common(1)
    return f"does not know {lost / total:.0%} of the words, such as {example[:40]!r}. {advice}"


def _causes(knows: Knows, has_case_flag: bool) -> list[tuple[str, Knows]]:
    """Each piece of advice, with a test of whether it explains an unknown word."""

    def in_case(case: str) -> str:
        remedy = f"pass --case {case}" if has_case_flag else "convert the text"
        return f"Its words are in {case} case: {remedy}"

    def in_some_case(word: str) -> bool:
        return any(map(knows, (word, word.lower(), word.upper())))

    def has_marks(word: str) -> bool:
        parts = [part for part in _PARTS.findall(word)[0] if part]
        return parts != [word] and bool(parts) and all(map(in_some_case, parts))

    return [
        (in_case("lower"), lambda word: knows(word.lower())),
        (in_case("upper"), lambda word: knows(word.upper())),
        ("Its quotes are straight: convert the text's", lambda word: knows(straight_quotes(word))),
        (
            "The text seems to be in subword pieces: join them into words",
            lambda word: _SUBWORD.fullmatch(word) is not None,
        ),
        (
            "The words seem to carry tags: remove them",
            lambda word: (found := _TAGGED.fullmatch(word)) is not None and in_some_case(found[1]),
        ),
        (
            "The text is not tokenised as its training text was: pass --raw, or if the model has "
            "no tokeniser, tokenise the text first",
            has_marks,
        ),
        (
            "The text has no spaces between its words: pass --raw, or segment it as the training "
            "text was",
            lambda word: len(word) >= _LONG_RUN and is_mostly_unspaced(word),
        ),
    ]


def warn_of_mismatch(counts: Mapping[str, int], knows: Knows, name: str = "The model") -> None:
    if complaint := mismatch(counts, knows):
        logger.warning("%s %s.", name, complaint)


def watched(
    entries: Iterable[Entry],
    words: Callable[[Entry], Iterable[str] | Mapping[str, int]],
    knows: Knows,
    name: str,
) -> Iterator[Entry]:
    """The same entries. It judges by the first, so that a long run can be stopped early."""
    counts, rest, seen = Counter[str](), iter(entries), 0
    for entry in rest:
        more = Counter(words(entry))
        counts.update(more)
        seen += more.total()
        yield entry
        if seen >= SAMPLE_WORDS:
            break
    warn_of_mismatch(counts, knows, name)
    yield from rest
