"""ESPnet 1's data.json: `{"utts": {id: {"output": [{"rec_text": ..., "score": ...}]}}}`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from slm.io.errors import InputError
from slm.io.json_values import json_text, json_values
from slm.tasks.rescoring.formats.base import Format, Location, ReadOptions, Source, bounded
from slm.tasks.rescoring.formats.records import object_lines, read_hypothesis, with_scores
from slm.tasks.rescoring.nbest import Hypothesis, NBest, Rescored
from slm.tasks.wer.transcripts import espnet_words

_START = re.compile(r'\s*\{\s*"utts"\s*:\s*\{')
_REMEDY = "Give the data.json that decoding wrote, for one speaker"


def recognises(head: Sequence[str]) -> bool:
    return _START.match(" ".join(line[:100] for line in head)) is not None


def read(source: Source, options: ReadOptions) -> Iterator[NBest]:
    for number, whole in json_values(source.lines(), source.name):
        if not isinstance(whole, dict) or not isinstance(whole.get("utts"), dict):
            raise InputError('this has no object named "utts"', _REMEDY, source.name, number)
        for name, entry in whole["utts"].items():
            at = Location(json_text(name), source.name, None)
            outputs = entry.get("output") if isinstance(entry, dict) else None
            rows = bounded(
                outputs if isinstance(outputs, list) else [], at._replace(line=number), source
            )
            hypotheses = [_hypothesis(entry, each, at, options) for each in rows]
            yield NBest(at.utterance, hypotheses, source.name)


def write(lists: Iterable[Rescored]) -> Iterator[tuple[str, str]]:
    return object_lines(((each.nbest.id, _entry(each)) for each in lists), '{"utts": {', "}}")


def _hypothesis(entry: Any, output: Any, at: Location, options: ReadOptions) -> Hypothesis:
    """The field `text` is the reference."""
    if not isinstance(output, dict) or not isinstance(output.get("rec_text"), str):
        raise at.error(f"an output of {at} has no rec_text", _REMEDY)
    record = {**output, "text": espnet_words(output["rec_text"])}
    return read_hypothesis(record, at, options)._replace(row=(entry, output))


def _entry(rescored: Rescored) -> dict[str, Any]:
    outputs = [
        with_scores(each.row[1], each, total, parts) for each, total, parts in rescored.rows()
    ]
    return {**rescored.winner.row[0], "output": outputs}


FORMAT = Format("espnet1", "ESPnet 1's data.json", read, write, recognises)
