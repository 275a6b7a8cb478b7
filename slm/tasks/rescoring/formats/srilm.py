"""SRILM's three kinds of list. A file holds one utterance, and is named for it."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from slm.data.text.characters import split_at_spaces
from slm.io.errors import InputError
from slm.tasks.rescoring.formats.reading import (
    NUMBER,
    Input,
    Reading,
    most,
    read_score,
    show_score,
    spoken,
)
from slm.tasks.rescoring.lists import Hypothesis, NBest, Rescored, Verdict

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


def read(source: Input, reading: Reading) -> Iterator[NBest]:
    lines = list(source.filled_lines())
    header = lines.pop(0)[1].strip() if lines and _HEADER.fullmatch(lines[0][1]) else ""
    scale = reading.decoder_lm_scale or DEFAULT_LM_SCALE
    hypotheses = [
        _with_total(header, line, source, number)
        if header
        else _columns(line, scale, source, number)
        for number, line in lines
    ]
    yield NBest(source.stem, hypotheses, source.name, scale)


def write(lists: Iterable[Rescored]) -> Iterator[tuple[str, str]]:
    for rescored in lists:
        name = f"{rescored.nbest.id}.nbest"
        if header := rescored.nbest.hypotheses[0].row.header:
            yield name, header
        for verdict in rescored.verdicts():
            yield name, _line(verdict, rescored.nbest.lm_scale)


def _line(verdict: Verdict, lm_scale: float) -> str:
    row = verdict.hypothesis.row
    if row.header:
        return f"({round(verdict.total / _BYTELOG)}){row.rest}"
    lm = (verdict.hypothesis.old_lm + verdict.change) / (lm_scale * _LOG10)
    return f"{row.acoustic} {show_score(lm)} {row.rest}"


def _columns(line: str, lm_scale: float, source: Input, number: int) -> Hypothesis:
    found = _COLUMNS.fullmatch(line)
    if not found:
        raise _malformed("acoustic lm count words", source, number)
    return Hypothesis(
        spoken(split_at_spaces(found[3])[1:]),
        read_score(found[1], source.stem, source.name, number, _LOG10),
        read_score(found[2], source.stem, source.name, number, _LOG10 * lm_scale),
        _Row("", found[1], found[3]),
    )


def _with_total(header: str, line: str, source: Input, number: int) -> Hypothesis:
    found = _TOTAL.fullmatch(line)
    if not found:
        raise _malformed("(score) words", source, number)
    total = read_score(found[1], source.stem, source.name, number, _BYTELOG)
    words, old_lm = split_at_spaces(found[2]), 0.0
    if header.endswith("2.0"):
        words, old_lm = _timed_words(found[2], source, number)
    return Hypothesis(spoken(words), total - old_lm, old_lm, _Row(header, "", found[2]))


def _timed_words(text: str, source: Input, number: int) -> tuple[list[str], float]:
    """The words and their LM score. Phones and states are timed within the word before them."""
    if _UNIT.sub("", text).strip():
        raise _malformed("(score) word ( st: 0.1 et: 0.4 g: -50 a: -850 )", source, number)
    words, old_lm = [], 0.0
    word_start = word_end = -math.inf
    for name, *values in _UNIT.findall(text):
        start, end, lm = (read_score(value, source.stem, source.name, number) for value in values)
        if not (word_start <= start < word_end and end <= word_end):
            words.append(name)
            old_lm += lm * _BYTELOG
            word_start, word_end = start, end
    return words, old_lm


def _malformed(form: str, source: Input, number: int) -> InputError:
    return InputError(
        f"in utterance {source.stem!r}, this is not a hypothesis",
        f"Write it as `{form}`",
        source.name,
        number,
    )
