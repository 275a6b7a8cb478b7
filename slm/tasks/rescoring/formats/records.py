"""A hypothesis as named fields: a row of a table, or a JSON object."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from slm.io.errors import InputError
from slm.io.json_values import json_text
from slm.tasks.rescoring.formats.base import Location, ReadOptions, as_number
from slm.tasks.rescoring.nbest import Hypothesis
from slm.tasks.wer.transcripts import HYPOTHESIS_FIELDS, ID_FIELDS, REFERENCE_FIELDS

_NAMES = {
    "id": (*ID_FIELDS, "sent_id", "segment_id", "audio_filepath"),
    "text": (*HYPOTHESIS_FIELDS, "sentence"),
    "score": ("score", "total", "total_score", "logprob", "log_prob", "asr_score"),
    "cost": ("cost", "total_cost"),
    "acoustic": ("am_score", "ac_score", "acoustic_score", "acoustic", "am"),
    "lm": ("lm_score", "lm"),
    "list": ("hypotheses", "hyps", "nbest", "n_best", "candidates"),
}
_LOGPROB_FIELD = "slm_logprob"
# Any other field that holds a number may be a score.
_NO_SCORE = re.compile(
    "|".join([".*id", "rank", "", "first_pass", f"{_LOGPROB_FIELD}.*", *REFERENCE_FIELDS]),
    re.IGNORECASE,
)
# Only these are tuned, since another column may have come from the reference, as `wer` does.
_SCORE = re.compile(r"score|cost|prob|(?<![a-z])(am|ac|i?lm|nnlm|ctc|att|acoustic)(?![a-z])", re.I)
# Tuning on one of these would be reading the answer.
_FROM_REFERENCE = re.compile(r"(?<![a-z])([wct]er|bleu|chrf|oracle)(?![a-z])", re.I)


def roles(names: Iterable[str]) -> dict[str, str]:
    """Which of these names is the id, the text and so on."""
    return _roles(tuple(names))


@lru_cache(maxsize=64)
def _roles(names: tuple[str, ...]) -> dict[str, str]:
    plain = {re.sub(r"[\s-]+", "_", name.strip().lower()): name for name in reversed(names)}
    return {
        role: plain[known]
        for role, choices in _NAMES.items()
        for known in reversed(choices)
        if known in plain
    }


def has_score(found: Mapping[str, str]) -> bool:
    return not found.keys().isdisjoint(("score", "cost", "acoustic"))


def score_names(found: Mapping[str, str]) -> list[str]:
    return [found[role] for role in ("score", "cost", "acoustic", "lm") if role in found]


@lru_cache(maxsize=64)
def _unused_fields(names: tuple[str, ...]) -> tuple[list[str], str]:
    """The fields that may be scores and are no part of the first pass, and what that is."""
    found = roles(names)
    totals = [found[role] for role in ("score", "cost") if role in found]
    used = totals[:1] or score_names(found)
    taken = {*used, found.get("id"), found["text"]}
    unused = [name for name in names if name not in taken and not _NO_SCORE.fullmatch(name)]
    return unused, f"The first pass is {' and '.join(used)} alone"


def locate(record: Any, path: str, line: int) -> Location:
    value = record.get(roles(record).get("id")) if isinstance(record, dict) else None
    if not isinstance(value, str | int) or not str(value).strip():
        raise InputError(
            "this has no id, so it cannot be grouped", "Give it an id, text and score", path, line
        )
    return Location(json_text(str(value)).strip(), path, line)


def read_hypothesis(record: Any, at: Location, options: ReadOptions) -> Hypothesis:
    """A total comes before a cost, and that before separate acoustic and LM scores."""
    found = roles(record) if isinstance(record, dict) else {}
    if not has_score(found) or not isinstance(text := record.get(found.get("text")), str):
        raise at.error(
            f"a hypothesis of {at} lacks its text or its score",
            "Give each the fields text and score",
        )

    unused, reason = _unused_fields(tuple(record))
    numbers = [x for x in unused if "score" in x.lower() or as_number(record[x]) is not None]
    scores_too = (x for x in numbers if _SCORE.search(x) and not _FROM_REFERENCE.search(x))
    usable = (x for x in scores_too if as_number(record[x]) is not None)
    columns = {x: at.score(record[x], -1 if "cost" in x else 1) for x in usable if options.columns}
    options.warn_of_unused((x for x in numbers if x not in columns), at, reason)

    def value(role: str, factor: float = 1.0) -> float:
        return at.score(record[found[role]], factor)

    if "score" in found or "cost" in found:
        scores = value("score") if "score" in found else value("cost", -1), 0.0
    else:
        old_lm = value("lm", options.decoder_lm_scale or 1.0) if "lm" in found else 0.0
        scores = value("acoustic", options.acoustic_scale or 1.0), old_lm
    return Hypothesis(json_text(text).strip(), *scores, record, columns)


def with_scores(
    record: Mapping[str, Any], hypothesis: Hypothesis, total: float, logprobs: list[float]
) -> dict[str, Any]:
    """The total takes the old one's place, and its parts are added."""
    found = roles(record)
    new = {found.get("score", "score"): total}
    if "cost" in found and "score" not in found:
        new = {found["cost"]: -total}
    parts = {_LOGPROB_FIELD + (f"_{n}" if n > 1 else ""): x for n, x in enumerate(logprobs, 1)}
    return {**record, **new, "first_pass": hypothesis.first_pass, **parts}


def object_lines(
    entries: Iterable[tuple[str, Any]], opening: str, closing: str
) -> Iterator[tuple[str, str]]:
    """One JSON object, with an entry a line."""
    line = opening
    for number, (key, value) in enumerate(entries):
        yield "", line + ("," if number else "")
        line = json.dumps({key: value}, ensure_ascii=False)[1:-1]
    yield "", line
    yield "", closing
