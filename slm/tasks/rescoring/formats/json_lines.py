"""JSON Lines: an object for each hypothesis, or for each utterance with its hypotheses inside."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from slm.io.errors import InputError
from slm.io.json_values import json_values, starts_as_json
from slm.tasks.rescoring.formats.reading import Input, Listed, Reading, grouped
from slm.tasks.rescoring.formats.records import read_hypothesis, read_id, roles, with_scores
from slm.tasks.rescoring.lists import NBest, Rescored


def recognises(head: Sequence[str]) -> bool:
    return starts_as_json(head)


def read(source: Input, reading: Reading) -> Iterator[NBest]:
    return grouped(_rows(source, reading), source.name, reading.decoder_lm_scale or 1.0)


def write(lists: Iterable[Rescored]) -> Iterator[tuple[str, str]]:
    for rescored in lists:
        for outer, verdicts in groupby(rescored.verdicts(), lambda each: each.hypothesis.row[0]):
            records = [with_scores(verdict.hypothesis.row[1], verdict) for verdict in verdicts]
            for record in [{**outer, roles(outer)["list"]: records}] if outer else records:
                yield "", json.dumps(record, ensure_ascii=False)


def _rows(source: Input, reading: Reading) -> Iterator[Listed]:
    for number, record in json_values(source.lines(), source.name):
        utterance = read_id(record, source.name, number)
        outer, inner = None, [record]
        if "list" in (found := roles(record)):
            outer, inner = record, record[found["list"]]
        if not inner or not isinstance(inner, list):
            raise InputError(
                f"utterance {utterance!r} has no list of hypotheses",
                "Give it at least one, which may have no words",
                source.name,
                number,
            )
        for each in inner:
            hypothesis = read_hypothesis(each, utterance, source.name, number, reading)
            yield utterance, number, hypothesis._replace(row=(outer, each))
