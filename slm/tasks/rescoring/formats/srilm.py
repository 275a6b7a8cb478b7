"""SRILM's three kinds of list. A file holds one utterance, and is named for it."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from slm.data.text.characters import split_at_spaces
from slm.io.errors import InputError
from slm.tasks.rescoring.formats.base import (
    NUMBER,
    Format,
    Location,
    ReadOptions,
    Source,
    bounded,
    most,
    show_score,
    spoken,
)
from slm.tasks.rescoring.nbest import Hypothesis, NBest, Rescored

DEFAULT_LM_SCALE = 8.0  # SRILM's -rescore-lmw

_BYTELOG = 1024 * math.log(1.0001)
_LOG10 = math.log(10)
_HEADER = re.compile(r"\s*NBestList[12]\.0\s*")
_COLUMNS = re.compile(rf"\s*({NUMBER})\s+({NUMBER})\s+(\d+(?:\s.*)?)")
_TOTAL = re.compile(r"\s*\(\s*([^\s)]+)\s*\)(.*)")
_UNIT = re.compile(
    r"(?<!\S)(\S+)\s+\(\s*st:\s*(\S+)\s+et:\s*(\S+)\s+g:\s*(\S+)\s+a:\s*[^\s)]+\s*\)"
)


class _Row(NamedTuple):
    header: str  # empty for three columns
    acoustic: str
    rest: str  # what follows the scores


def recognises(head: Sequence[str]) -> bool:
    if _HEADER.fullmatch(head[0]):
        return True
    # A table's rows may start with three numbers too: an id, a score, and a rank or a word.
    rows = list(filter(None, map(_COLUMNS.fullmatch, head)))
    has_ids = all(row[1].isdigit() for row in rows)
    return most(_COLUMNS, head) and (not has_ids or all(_counts_its_words(row[3]) for row in rows))


def _counts_its_words(text: str) -> bool:
    count, *words = text.split()
    return count in (str(len(words)), str(len(spoken(words).split())))


def read(source: Source, options: ReadOptions) -> Iterator[NBest]:
    rows = source.filled_lines()
    first = list(islice(rows, 1))
    header = first.pop()[1].strip() if first and _HEADER.fullmatch(first[0][1]) else ""
    lines = list(bounded(chain(first, rows), Location(source.stem, source.name, 1), source))
    scale = options.decoder_lm_scale or DEFAULT_LM_SCALE
    hypotheses = []
    for number, line in lines:
        at = Location(source.stem, source.name, number)
        hypotheses.append(_with_total(header, line, at) if header else _columns(line, scale, at))
    yield NBest(source.stem, hypotheses, source.name, scale)


def write(lists: Iterable[Rescored]) -> Iterator[tuple[str, str]]:
    for rescored in lists:
        name = f"{rescored.nbest.id}.nbest"
        if header := rescored.nbest.hypotheses[0].row.header:
            yield name, header
        for hypothesis, total, _ in rescored.rows():
            yield name, _line(hypothesis, total, rescored.nbest.lm_scale)


def _line(hypothesis: Hypothesis, total: float, lm_scale: float) -> str:
    row = hypothesis.row
    if row.header:
        return f"({round(total / _BYTELOG)}){row.rest}"
    lm = (hypothesis.old_lm + (total - hypothesis.first_pass)) / (lm_scale * _LOG10)
    return f"{row.acoustic} {show_score(lm)} {row.rest}"


def _columns(line: str, lm_scale: float, at: Location) -> Hypothesis:
    found = _COLUMNS.fullmatch(line)
    if not found:
        raise _malformed("acoustic lm count words", at)
    return Hypothesis(
        spoken(split_at_spaces(found[3])[1:]),
        at.score(found[1], _LOG10),
        at.score(found[2], _LOG10 * lm_scale),
        _Row("", found[1], found[3]),
    )


def _with_total(header: str, line: str, at: Location) -> Hypothesis:
    found = _TOTAL.fullmatch(line)
    if not found:
        raise _malformed("(score) words", at)
    total = at.score(found[1], _BYTELOG)
    words, old_lm = split_at_spaces(found[2]), 0.0
    if header.endswith("2.0"):
        words, old_lm = _timed_words(found[2], at)
    return Hypothesis(spoken(words), total - old_lm, old_lm, _Row(header, "", found[2]))


def _timed_words(text: str, at: Location) -> tuple[list[str], float]:
    """The words and their LM score. Phones and states are timed within the word before them."""
    if _UNIT.sub("", text).strip():
        raise _malformed("(score) word ( st: 0.1 et: 0.4 g: -50 a: -850 )", at)
    words, old_lm = [], 0.0
    word_start = word_end = -math.inf
    units: list[Any] = [(name, *map(at.score, values)) for name, *values in _UNIT.findall(text)]
    is_timed = len({time for _, start, end, _ in units for time in (start, end)}) > 1
    for name, start, end, lm in units:
        # `et` is the start of the last frame, so a unit of one frame may start there.
        if not (is_timed and word_start <= start <= word_end and end <= word_end):
            words.append(name)
            old_lm += lm * _BYTELOG
            word_start, word_end = start, end
    return words, old_lm


def _malformed(form: str, at: Location) -> InputError:
    return at.error(f"in {at}, this is not a hypothesis", f"Write it as `{form}`")


FORMAT = Format(
    "srilm", "an n-best file for each utterance", read, write, recognises, file_per_utterance=True
)
