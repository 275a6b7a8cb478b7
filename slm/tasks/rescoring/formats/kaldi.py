"""Kaldi's lists, as nbest-to-linear writes them: a file of words, and two of costs."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from slm.data.text.characters import split_at_spaces
from slm.io import expand_paths
from slm.io.errors import InputError
from slm.tasks.rescoring.formats.keyed import KeyedFile
from slm.tasks.rescoring.formats.reading import (
    Input,
    Listed,
    Reading,
    as_number,
    grouped,
    natural_order,
    show_score,
)
from slm.tasks.rescoring.formats.symbols import Symbols, acoustic_scale
from slm.tasks.rescoring.lists import Hypothesis, NBest, Rescored

# Recipes name the three files in many ways. Where a folder has several, the earlier name wins.
_NAMES = {
    "text": ("words_text", "text", "transcripts?", "trans", "tra", "hyps?", "nbest", "words"),
    "ac_cost": ("(ac|am|acoustic)[._-]?(cost|score)s?", "acwt", "acoustic", "ac", "am"),
    "lm_cost": ("(lm|graph)[._-]?(cost|score)s?", r"lmwt\.withlm", "lmwt", "graph", "lm"),
}
_PATTERNS = [
    (part, re.compile(rf"(?<![a-z]){name}(?![a-z])"))
    for part, names in _NAMES.items()
    for name in names
]
_DECORATION = re.compile(r"\b(txt|ark|gz|bz2|xz|nbest)\b|[._-]")
_RANKED = re.compile(r"(.+)-(\d{1,9})")
_SAMPLE_LINES = 1000


class _Row(NamedTuple):
    rank: int
    key: str
    labels: str
    acoustic_cost: str


def find_jobs(files: Sequence[str]) -> list[dict[str, str]]:
    """Sets of files whose names differ only in the part that they play."""
    jobs: dict[tuple[Path, str], dict[str, str]] = {}
    paths = [Path(file) for file in sorted(files, key=natural_order)]
    for part, pattern in _PATTERNS:
        for path in paths:
            rest, found = pattern.subn("", path.name.lower(), count=1)
            if found and (part == "text" or _has_costs(path)):
                job = jobs.setdefault((path.parent, _DECORATION.sub("", rest)), {})
                job.setdefault(part, str(path))
    return [job for job in jobs.values() if "text" in job and len(job) > 1]


def _has_costs(path: Path) -> bool:
    """`lm.gz` may as well be a language model."""
    try:
        rows = [line.split() for line in Input(str(path)).head()]
    except InputError:
        return False
    return any(len(row) == 2 and as_number(row[1]) is not None for row in rows[:1])


def jobs_at(path: str) -> list[dict[str, str]]:
    """A folder's, or the one that a file of words belongs to."""
    if Path(path).is_dir():
        return find_jobs(expand_paths([path]))
    if not Path(path).is_file() or not any(p.search(Path(path).name.lower()) for _, p in _PATTERNS):
        return []
    siblings = [str(file) for file in Path(path).parent.iterdir() if file.is_file()]
    return [job for job in find_jobs(siblings) if Path(job["text"]) == Path(path)]


def read(source: Input, reading: Reading) -> Iterator[NBest]:
    for job in jobs_at(source.path) or [{}]:
        if missing := [part for part in _NAMES if part not in job]:
            raise InputError(
                f"Kaldi's lists need a file named {missing[0]}",
                "Put text, ac_cost and lm_cost in one folder",
                job.get("text", source.name),
            )
        for nbest in grouped(_rows(job, reading), job["text"]):
            nbest.hypotheses.sort(key=lambda hypothesis: hypothesis.row.rank)
            yield nbest


def write(lists: Iterable[Rescored]) -> Iterator[tuple[str, str]]:
    """The change goes into the LM cost, which Kaldi does not scale."""
    for rescored in lists:
        for verdict in rescored.verdicts():
            row = verdict.hypothesis.row
            yield "text", f"{row.key} {row.labels}".rstrip(" ")
            yield "ac_cost", f"{row.key} {row.acoustic_cost}"
            yield "lm_cost", f"{row.key} {show_score(-verdict.hypothesis.old_lm - verdict.change)}"


def _rows(job: dict[str, str], reading: Reading) -> Iterator[Listed]:
    texts, acoustic, graph = (KeyedFile(job[part]) for part in _NAMES)
    sample = islice(KeyedFile(texts.path), _SAMPLE_LINES)
    symbols = Symbols((word for text in sample for word in text.value.split()), texts.path, reading)
    for text in texts:
        ranked = _RANKED.fullmatch(text.key)
        if not ranked:
            raise InputError(
                f"the id {text.key!r} has no rank, so its hypotheses cannot be grouped",
                "Write ids as utterance-1, utterance-2",
                text.path,
                text.line,
            )
        cost = acoustic.partner(text)
        hypothesis = Hypothesis(
            symbols.spell(split_at_spaces(text.value), text.key, text.line),
            cost.score(-acoustic_scale(reading)),
            graph.partner(text).score(-1),
            _Row(int(ranked[2]), text.key, text.value, cost.value),
        )
        yield ranked[1], text.line, hypothesis
    acoustic.check_all_taken(texts.path)
    graph.check_all_taken(texts.path)
