"""Shows an utterance's errors, word above word."""

import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from slm.io.errors import InputError
from slm.tasks.wer.errors import SCLITE_COSTS, Reference
from slm.tasks.wer.word_graph import WordGraph

_MOST_WORDS = 10_000  # every pair of words takes four bytes
_WIDTH = 100

Places = tuple[int | None, int | None]  # in the reference and in the hypothesis


class Pair(NamedTuple):
    edit: str  # C, S, D or I
    reference: str | None
    hypothesis: str | None


def aligned(reference: Reference, hypothesis: WordGraph) -> list[Pair]:
    """The alignment that `Reference.errors` counts."""
    (said, ours), (heard, theirs) = reference.as_counted(hypothesis)
    if len(said) * len(heard) > _MOST_WORDS**2:
        cause = f"--align shows utterances of up to {_MOST_WORDS:,} words, and this is longer"
        raise InputError(cause, "Cut the recording into shorter utterances", *reference.place)
    path = _as_sclite(ours, theirs) if reference.matching.is_as_sclite else _as_jiwer(ours, theirs)
    return [
        Pair(
            "I" if i is None else "D" if j is None else "CS"[ours[i] != theirs[j]],
            None if i is None else said[i],
            None if j is None else heard[j],
        )
        for i, j in path
    ]


def _as_jiwer(said: Sequence[int], heard: Sequence[int]) -> Iterator[Places]:
    from rapidfuzz.distance import Levenshtein

    for run in Levenshtein.opcodes(said, heard):
        for step in range(max(run.src_end - run.src_start, run.dest_end - run.dest_start)):
            yield (
                None if run.tag == "insert" else run.src_start + step,
                None if run.tag == "delete" else run.dest_start + step,
            )


def _as_sclite(said: Sequence[int], heard: Sequence[int]) -> Iterator[Places]:
    """Of equal costs, a pairing wins, and then an insertion."""
    substitution, gap, _ = SCLITE_COSTS
    gaps, words = gap * np.arange(len(heard) + 1, dtype=np.int32), np.array(heard)
    costs = [gaps]
    for word in said:
        row = costs[-1] + gap
        np.minimum(row[1:], costs[-1][:-1] + substitution * (words != word), out=row[1:])
        costs.append(np.minimum.accumulate(row - gaps) + gaps)
    i, j, path = len(said), len(heard), list[Places]()
    while i or j:
        paired = i and j and costs[i - 1][j - 1] + substitution * (said[i - 1] != heard[j - 1])
        if i and j and costs[i][j] == paired:
            path.append((i := i - 1, j := j - 1))
        elif j and costs[i][j] == costs[i][j - 1] + gap:
            path.append((None, j := j - 1))
        else:
            path.append((i := i - 1, None))
    return reversed(path)


def alignment_lines(pairs: Sequence[Pair]) -> Iterator[str]:
    """Three lines at a time: the reference, the hypothesis and the edits."""
    lines, used = [], _WIDTH
    for edit, *words in pairs:
        width = max(1, *(_width(word or "") for word in words))
        if used + width > _WIDTH:
            lines += ["REF:", "HYP:", "    "]
            used = len(lines[-1])
        for at, cell in enumerate([*(word or "*" * width for word in words), edit.strip("C")], -3):
            lines[at] += " " + cell + " " * (width - _width(cell))
        used += 1 + width
    return map(str.rstrip, lines)


def _width(word: str) -> int:
    """In a terminal."""
    spacing = (each for each in word if unicodedata.category(each) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in spacing)
