"""A hypothesis as named fields: a row of a table, or a JSON object."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from slm.io.errors import InputError
from slm.io.json_values import json_text
from slm.tasks.rescoring.formats.reading import Reading, read_score
from slm.tasks.rescoring.lists import Hypothesis, Verdict
from slm.tasks.wer.transcripts import HYPOTHESIS_FIELDS, ID_FIELDS

_NAMES = {
    "id": (*ID_FIELDS, "sent_id", "segment_id", "audio_filepath"),
    "text": (*HYPOTHESIS_FIELDS, "sentence"),
    "score": ("score", "total", "total_score", "logprob", "log_prob", "asr_score"),
    "cost": ("cost", "total_cost"),
    "acoustic": ("am_score", "ac_score", "acoustic_score", "acoustic", "am"),
    "lm": ("lm_score", "lm"),
    "list": ("hypotheses", "hyps", "nbest", "n_best", "candidates"),
}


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


def read_id(record: Any, path: str, line: int) -> str:
    value = record.get(roles(record).get("id")) if isinstance(record, dict) else None
    if not isinstance(value, str | int) or not str(value).strip():
        raise InputError(
            "this has no id, so it cannot be grouped", "Give it an id, text and score", path, line
        )
    return json_text(str(value)).strip()


def read_hypothesis(
    record: Any, utterance: str, path: str, line: int | None, reading: Reading
) -> Hypothesis:
    """A total comes before a cost, and that before separate acoustic and LM scores."""
    found = roles(record) if isinstance(record, dict) else {}
    if not has_score(found) or not isinstance(text := record.get(found.get("text")), str):
        raise InputError(
            f"a hypothesis of utterance {utterance!r} lacks its text or its score",
            "Give each the fields text and score",
            path,
            line,
        )

    def value(role: str, factor: float = 1.0) -> float:
        return read_score(record[found[role]], utterance, path, line, factor)

    if "score" in found or "cost" in found:
        scores = value("score") if "score" in found else value("cost", -1), 0.0
    else:
        old_lm = value("lm", reading.decoder_lm_scale or 1.0) if "lm" in found else 0.0
        scores = value("acoustic", reading.acoustic_scale or 1.0), old_lm
    return Hypothesis(json_text(text).strip(), *scores, record)


def with_scores(record: Mapping[str, Any], verdict: Verdict) -> dict[str, Any]:
    """The total takes the old one's place, and its parts are added."""
    found = roles(record)
    total = {found.get("score", "score"): verdict.total}
    if "cost" in found and "score" not in found:
        total = {found["cost"]: -verdict.total}
    names = (f"slm_logprob{f'_{n + 1}' if n else ''}" for n in range(len(verdict.logprobs)))
    parts = dict(zip(names, verdict.logprobs, strict=True))
    return {**record, **total, "first_pass": verdict.hypothesis.first_pass, **parts}
