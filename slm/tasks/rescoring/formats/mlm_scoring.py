"""mlm-scoring's lists: one JSON object of utterances, each with `hyp_1`, `hyp_2` and so on."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from slm.io.errors import InputError
from slm.io.json_values import json_text, json_values, starts_as_json
from slm.tasks.rescoring.formats.base import Format, Location, ReadOptions, Source, bounded
from slm.tasks.rescoring.formats.records import object_lines, read_hypothesis, with_scores
from slm.tasks.rescoring.nbest import NBest, Rescored

_RANKED = re.compile(r"hyp_(\d{1,9})")


def recognises(head: Sequence[str]) -> bool:
    return starts_as_json(head) and any(re.search(r'"hyp_\d+"\s*:', line) for line in head)


def read(source: Source, options: ReadOptions) -> Iterator[NBest]:
    for number, whole in json_values(source.lines(), source.name):
        if not isinstance(whole, dict):
            raise InputError(
                "this is not an object of utterances", "Check --format", source.name, number
            )
        for name, entry in whole.items():
            at = Location(name, source.name, None)
            keys = filter(_RANKED.fullmatch, entry if isinstance(entry, dict) else ())
            hypotheses = [
                read_hypothesis(entry[key], at, options)._replace(row=(entry, key))
                for key in sorted(
                    bounded(keys, at._replace(line=number), source),
                    key=lambda key: int(key.removeprefix("hyp_")),
                )
            ]
            yield NBest(json_text(name), hypotheses, source.name)


def write(lists: Iterable[Rescored]) -> Iterator[tuple[str, str]]:
    return object_lines(((each.nbest.id, _entry(each)) for each in lists), "{", "}")


def _entry(rescored: Rescored) -> dict[str, Any]:
    changed = {}
    for hypothesis, total, logprobs in rescored.rows():
        entry, key = hypothesis.row
        changed[key] = with_scores(entry[key], hypothesis, total, logprobs)
    return {**entry, **changed}


FORMAT = Format("mlm-scoring", "JSON with hyp_1, hyp_2 and so on", read, write, recognises)
