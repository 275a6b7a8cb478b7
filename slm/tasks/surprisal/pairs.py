"""Minimal pairs: how often a model prefers the acceptable sentence."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from slm.data.blocks import blocks
from slm.data.corpus import split_sentence
from slm.data.trees.formats import without_model
from slm.io import data_files, display_name, read_lines
from slm.io.cells import Row
from slm.io.errors import InputError, relocated, warn
from slm.io.json_values import json_text
from slm.io.records import Record, field_value, holds_json, read_records, required_field
from slm.io.tables import Table, may_be_totals
from slm.lm.base import LanguageModel
from slm.tasks.surprisal.diagnostics import Diagnostics
from slm.tasks.surprisal.stimuli import held, without_units

_GOOD = ("sentence_good", "good_sentence", "good", "grammatical", "acceptable")
_BAD = ("sentence_bad", "bad_sentence", "bad", "ungrammatical", "unacceptable")
_GROUP = ("UID", "paradigm", "group", "phenomenon", "category", "condition")
# Spacing, final stops, and a whole number's padding. A sign, as in `-animate`, tells groups apart.
_NOT_IN_NAME = re.compile(r"[\s_]|(?<=[^\W\d])-(?=\w)|[.,;:]+$|^0+(?=\d)|\.0+$")
_NAME_THEM = "Name the two sentences with --good and --bad"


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


def read_pairs(
    paths: Sequence[str], good: str | None = None, bad: str | None = None, group: str | None = None
) -> Iterator[Pair]:
    """Fields that are not named have the usual names. A pair with no group is in its file's."""
    sides = [good] if good else _GOOD, [bad] if bad else _BAD
    for path in data_files(paths):
        name = display_name(path)
        for line, record in _records(path, name, sides):
            has_both = all(field_value(record, names) for names in sides)
            if not has_both and may_be_totals(map(str, record.values())):
                continue  # the table's reader has named it
            try:
                label = _group(record, group) or Path(name).name.split(".")[0]
                first, second = (_sentence(record, names) for names in sides)
            except InputError as error:
                raise relocated(error, name, line) from None
            yield Pair(f"{name}:{line}", first, second, label)


def _records(path: str, name: str, sides: Sequence[Sequence[str]]) -> list[tuple[int, Record]]:
    lines = held(without_model(read_lines(path), name), name)
    records = list(read_records(lines, name, sides[0], _NAME_THEM))
    if not records or holds_json(lines):
        return records
    table = Table(name, list(records[0][1]), [Row(at, list(x.values())) for at, x in records])
    texts = [column for column in map(table.find, sides) if column is not None]
    return records[-len(without_units(table, texts).rows) :]


def _group(record: Record, name: str | None) -> str:
    value = field_value(record, [name] if name else _GROUP)
    if name and value is None:
        raise InputError(f"the pair has no {name!r}, only {', '.join(record)}", "Check --group-by")
    return "" if value is None else json_text(str(value))


def _sentence(record: Record, names: Sequence[str]) -> str:
    text = required_field(record, names, "pair", _NAME_THEM)
    if not isinstance(text, str) or not text.strip():
        raise InputError(
            f"one of the pair is {text!r}, not a sentence", "Fill it in, or remove the pair"
        )
    return json_text(text)


def score_pairs(
    model: LanguageModel, pairs: Iterable[Pair], raw: bool, threads: int
) -> tuple[Tally, dict[str, Tally]]:
    """In all, and by group. Compares whole sentences' probabilities, with `</s>`."""
    total, by_group, diagnostics = Tally(), defaultdict[str, Tally](Tally), Diagnostics(model, raw)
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
            diagnostics.note_words(sentences[good] + sentences[bad])
            if sentences[good] == sentences[bad]:
                diagnostics.note_same_words(pair.place, pair.good, pair.bad)
            for tally in (total, by_group[pair.group]):
                tally.pairs += 1
                tally.wins += totals[good] > totals[bad]
                tally.ties += totals[good] == totals[bad]
    diagnostics.report()
    _warn_of_twins(by_group)
    return total, by_group


def _warn_of_twins(groups: Iterable[str]) -> None:
    first: dict[str, str] = {}
    for group in groups:
        folded = unicodedata.normalize("NFKC", group).casefold()
        if (twin := first.setdefault(_NOT_IN_NAME.sub("", folded), group)) != group:
            warn(f"The groups {twin!r} and {group!r} are counted apart. Is one misspelled?")
