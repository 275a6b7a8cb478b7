"""Minimal pairs: how often a model prefers the acceptable sentence."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from slm.blocks import blocks
from slm.corpus import split_sentence
from slm.errors import InputError
from slm.files import display_name, expand_paths, read_lines
from slm.files.json_values import json_text, json_values, starts_as_json
from slm.models.protocol import LanguageModel
from slm.stimuli import tables
from slm.stimuli.losses import Losses

_GOOD = ("sentence_good", "good_sentence", "good", "grammatical", "acceptable")
_BAD = ("sentence_bad", "bad_sentence", "bad", "ungrammatical", "unacceptable")
_GROUP = ("UID", "paradigm", "group", "phenomenon", "category", "condition")
_NAME_THEM = "Name the two sentences with --good and --bad"

Record = dict[str, Any]


class Fields(NamedTuple):
    """The names of columns or JSON fields. None stands for the usual ones."""

    good: str | None = None
    bad: str | None = None
    group: str | None = None


class Pair(NamedTuple):
    place: str  # file and line
    good: str
    bad: str
    group: str


@dataclass
class Tally:
    pairs: int = 0
    wins: int = 0
    ties: int = 0

    @property
    def accuracy(self) -> float:
        """A tie is no win."""
        return self.wins / self.pairs


@dataclass
class PairScores:
    total: Tally = field(default_factory=Tally)
    by_group: dict[str, Tally] = field(default_factory=dict)


def read_pairs(paths: Sequence[str], fields: Fields) -> Iterator[Pair]:
    """A pair that names no group belongs to its file's."""
    good = [fields.good] if fields.good else _GOOD
    bad = [fields.bad] if fields.bad else _BAD
    for path in expand_paths(paths):
        name = display_name(path)
        for line, record in _records(list(read_lines(path)), name, good):
            group = _value(record, [fields.group] if fields.group else _GROUP)
            if fields.group and group is None:
                raise _lacking(record, fields.group, "Check --group-by", name, line)
            yield Pair(
                f"{name}:{line}",
                _sentence(record, good, name, line),
                _sentence(record, bad, name, line),
                Path(name).name.split(".")[0] if group in (None, "") else json_text(str(group)),
            )


def _records(lines: list[str], name: str, good: Sequence[str]) -> Iterator[tuple[int, Record]]:
    bare = ["" if line.startswith(("#", "//", "```")) else line for line in lines]
    if starts_as_json(bare[: tables.HEADER_SEARCH_LINES]):
        for line, value in json_values(bare, name):
            if not isinstance(value, dict):
                raise InputError("this is not a JSON object", "Give one for each pair", name, line)
            yield line, value
        return
    header = tables.find_header(lines, lambda row: tables.find_column(row, good) is not None)
    if header is None:
        raise tables.missing_columns(lines, name, f"a column called {good[0]!r}", _NAME_THEM)
    table = tables.read_table(lines, header, name)
    for line, cells in table.rows:
        yield line, dict(zip(table.columns, cells, strict=True))


def _value(record: Record, names: Sequence[str]) -> Any:
    column = tables.find_column(list(record), names)
    return None if column is None else list(record.values())[column]


def _sentence(record: Record, names: Sequence[str], name: str, line: int) -> str:
    if tables.find_column(list(record), names) is None:
        raise _lacking(record, names[0], _NAME_THEM, name, line)
    text = _value(record, names)
    if not isinstance(text, str) or not text.strip():
        raise InputError(
            f"one of the pair is {text!r}, not a sentence",
            "Fill it in, or remove the pair",
            name,
            line,
        )
    return json_text(text)


def _lacking(record: Record, wanted: str, remedy: str, name: str, line: int) -> InputError:
    return InputError(f"the pair has no {wanted!r}, only {', '.join(record)}", remedy, name, line)


def score_pairs(model: LanguageModel, pairs: Iterable[Pair], raw: bool, threads: int) -> PairScores:
    """Compares whole sentences' probabilities, with `</s>`."""
    scores, losses = PairScores(), Losses(model)
    for block in blocks(pairs, lambda pair: 2 * len(pair.good.split())):
        sentences = [
            split_sentence(text, model.normaliser, model.tokeniser, raw).tokens
            for pair in block
            for text in (pair.good, pair.bad)
        ]
        # An exact sum, so that the same scores in another order tie.
        totals = list(map(math.fsum, model.score(sentences, threads)))
        for at, pair in enumerate(block):
            good, bad = 2 * at, 2 * at + 1
            losses.note_words(sentences[good] + sentences[bad])
            if sentences[good] == sentences[bad]:
                losses.note_same_words(pair.place, pair.good, pair.bad)
            for tally in (scores.total, scores.by_group.setdefault(pair.group, Tally())):
                tally.pairs += 1
                tally.wins += totals[good] > totals[bad]
                tally.ties += totals[good] == totals[bad]
    losses.report()
    return scores
