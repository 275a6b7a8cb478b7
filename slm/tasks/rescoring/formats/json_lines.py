"""JSON Lines: an object for each hypothesis, or for each utterance with its hypotheses inside."""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby

from slm.io.json_values import json_values, starts_as_json
from slm.tasks.rescoring.formats.base import Format, Location, ReadOptions, Source, grouped
from slm.tasks.rescoring.formats.records import locate, read_hypothesis, roles, with_scores
from slm.tasks.rescoring.nbest import Hypothesis, NBest, Rescored


def read(source: Source, options: ReadOptions) -> Iterator[NBest]:
    return grouped(_rows(source, options), source, options.decoder_lm_scale or 1.0)


def write(lists: Iterable[Rescored]) -> Iterator[tuple[str, str]]:
    for rescored in lists:
        for outer, rows in groupby(rescored.rows(), lambda row: row[0].row[0]):
            records = [
                with_scores(each.row[1], each, total, logprobs) for each, total, logprobs in rows
            ]
            for record in [{**outer, roles(outer)["list"]: records}] if outer else records:
                yield "", json.dumps(record, ensure_ascii=False)


def _rows(source: Source, options: ReadOptions) -> Iterator[tuple[Location, Hypothesis]]:
    for number, record in json_values(source.lines(), source.name):
        at = locate(record, source.name, number)
        outer, inner = None, [record]
        if "list" in (found := roles(record)):
            outer, inner = record, record[found["list"]]
        if not inner or not isinstance(inner, list):
            raise at.error(
                f"{at} has no list of hypotheses", "Give it at least one, which may have no words"
            )
        for each in inner:
            yield at, read_hypothesis(each, at, options)._replace(row=(outer, each))


FORMAT = Format("jsonl", "JSON Lines of id, text and score", read, write, starts_as_json)
