"""Kaldi's lists, as nbest-to-linear writes them: a file of words, and two of costs.

Its lattices share the word ids and the acoustic scale.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from slm.data.text.characters import split_at_spaces
from slm.io import STDIN, display_name, expand_paths, read_lines
from slm.io.errors import InputError
from slm.tasks.rescoring.formats.base import (
    Format,
    Location,
    ReadOptions,
    Source,
    as_number,
    grouped,
    natural_order,
    show_score,
    spoken,
)
from slm.tasks.rescoring.formats.keyed import KeyedFile
from slm.tasks.rescoring.nbest import Hypothesis, NBest, Rescored

DEFAULT_ACOUSTIC_SCALE = 0.1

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
_FOLDERS_SEARCHED = 3  # for words.txt: the input's own, and those above it


class _Row(NamedTuple):
    rank: int
    key: str
    labels: str
    acoustic_cost: str


def read(source: Source, options: ReadOptions) -> Iterator[NBest]:
    for job in _jobs_at(source.path) or [{}]:
        if missing := [part for part in _NAMES if part not in job]:
            raise InputError(
                f"Kaldi's lists need a file named {missing[0]}",
                "Put text, ac_cost and lm_cost in one folder",
                job.get("text", source.name),
            )
        texts, acoustic, graph = (KeyedFile(job[part]) for part in _NAMES)
        for nbest in grouped(_rows(texts, acoustic, graph, options), texts.source):
            nbest.hypotheses.sort(key=lambda hypothesis: hypothesis.row.rank)
            yield nbest


def write(lists: Iterable[Rescored]) -> Iterator[tuple[str, str]]:
    """The change goes into the LM cost, which Kaldi does not scale."""
    for rescored in lists:
        for hypothesis, total, _ in rescored.rows():
            row, change = hypothesis.row, total - hypothesis.first_pass
            yield "text", f"{row.key} {row.labels}".rstrip(" ")
            yield "ac_cost", f"{row.key} {row.acoustic_cost}"
            yield "lm_cost", f"{row.key} {show_score(-hypothesis.old_lm - change)}"


def _rows(
    texts: KeyedFile, acoustic: KeyedFile, graph: KeyedFile, options: ReadOptions
) -> Iterator[tuple[Location, Hypothesis]]:
    sample = islice(KeyedFile(texts.path), _SAMPLE_LINES)
    symbols = Symbols((word for _, text in sample for word in text.split()), texts.path, options)
    for at, labels in texts:
        ranked = _RANKED.fullmatch(at.utterance)
        if not ranked:
            raise at.error(
                f"the id {at.utterance!r} has no rank, so its hypotheses cannot be grouped",
                "Write ids as utterance-1, utterance-2",
            )
        (acoustic_at, acoustic_cost), (lm_at, lm_cost) = acoustic.partner(at), graph.partner(at)
        hypothesis = Hypothesis(
            symbols.spell(split_at_spaces(labels), at),
            acoustic_at.score(acoustic_cost, -acoustic_scale(options)),
            lm_at.score(lm_cost, -1),
            _Row(int(ranked[2]), at.utterance, labels, acoustic_cost),
        )
        yield at._replace(utterance=ranked[1]), hypothesis
    acoustic.check_all_taken(texts.path)
    graph.check_all_taken(texts.path)


def _find_files(path: str) -> list[str]:
    return [file for job in _jobs_at(path) for file in job.values()]


def _jobs_at(path: str) -> list[dict[str, str]]:
    """A folder's, or the one that a file of words belongs to."""
    if Path(path).is_dir():
        return _jobs_among(expand_paths([path]))
    if not Path(path).is_file() or not any(p.search(Path(path).name.lower()) for _, p in _PATTERNS):
        return []
    siblings = [str(file) for file in Path(path).parent.iterdir() if file.is_file()]
    return [job for job in _jobs_among(siblings) if Path(job["text"]) == Path(path)]


def _jobs_among(files: Sequence[str]) -> list[dict[str, str]]:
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
        rows = [line.split() for line in Source(str(path)).head()]
    except InputError:
        return False
    return any(len(row) == 2 and as_number(row[1]) is not None for row in rows[:1])


def acoustic_scale(options: ReadOptions) -> float:
    if options.acoustic_scale is not None:
        return options.acoustic_scale
    return 1 / options.decoder_lm_scale if options.decoder_lm_scale else DEFAULT_ACOUSTIC_SCALE


class Symbols:
    """Spells word ids. Labels that are not all numbers are words already."""

    def __init__(self, labels: Iterable[str], path: str, options: ReadOptions) -> None:
        """`labels` is a sample from the file at `path`."""
        self._table = options.symbols or find_symbols(path)
        self._words: dict[str, str] | None = None
        if all(map(str.isdigit, labels)):
            self._words = _read_table(self._table) if self._table else {}

    def spell(self, labels: Iterable[str], at: Location) -> str:
        if self._words is None:
            return spoken(labels)
        try:
            return spoken(self._words[label] for label in labels if label != "0")
        except KeyError as error:
            lack = f"which is not in {self._table}" if self._table else "and there is no words.txt"
            raise at.error(
                f"{at} has the word id {error.args[0]}, {lack}",
                "Give the decoding graph's words.txt with --symbols",
            ) from None


def is_symbol_table(path: str) -> bool:
    rows = [split_at_spaces(line) for line in Source(path).head()]
    return all(len(row) == 2 and row[1].isdigit() for row in rows)


def find_symbols(path: str) -> str | None:
    folders = list(Path(path).absolute().parents)[:_FOLDERS_SEARCHED] if path != STDIN else []
    tables = (folder / f"words.txt{end}" for folder in folders for end in ("", ".gz"))
    return next((str(table) for table in tables if table.is_file()), None)


def _read_table(path: str) -> dict[str, str]:
    words = {}
    for number, line in enumerate(read_lines(path), 1):
        if fields := split_at_spaces(line):
            if len(fields) != 2 or not fields[1].isdigit():
                raise InputError(
                    "this is not a line of a symbol table",
                    "Give Kaldi's words.txt, with lines of `word id`, with --symbols",
                    display_name(path),
                    number,
                )
            words[fields[1]] = fields[0]
    return words


FORMAT = Format(
    "kaldi",
    "a folder with text, ac_cost and lm_cost",
    read,
    write,
    find_files=_find_files,
    find_symbols=find_symbols,
)
