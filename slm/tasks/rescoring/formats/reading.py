"""What the readers share."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path

from slm.io import STDIN, display_name, is_stream, read_lines
from slm.io.errors import InputError
from slm.io.numbers import read_number
from slm.tasks.rescoring.lists import Hypothesis, NBest

NUMBER = r"[-+]?(?:\d+(?:\.\d*)?(?:[eE][-+]?\d+)?|\.\d+(?:[eE][-+]?\d+)?|(?i:inf(?:inity)?|nan))"
# Stands for log 0, so that a weight of 0 gives 0.
NEVER = -1e30
NOT_WORDS = {"<s>", "</s>", "<eps>", "<sil>", "-pau-", "!SIL"}
NOT_WORDS |= {"!NULL", "!ENTER", "!EXIT", "!SENT_START", "!SENT_END", "SENT-START", "SENT-END"}

MAX_LATTICE_LINES = 2_000_000  # of one lattice's nodes, and of its arcs

_HEAD_LINES = 50
_TENSOR = re.compile(r"tensor\(\[?([^,\])]*)(?:[,\]].*)?\)")
_SUFFIXES = re.compile(
    r"(\.(gz|bz2|xz|txt|nbest|scores?|hyps?|list|srilm|slf|lat|lattice|htk))+$", re.IGNORECASE
)

Listed = tuple[str, int, Hypothesis]  # with its utterance and its line


@dataclass(frozen=True)
class Reading:
    """What some formats do not say for themselves."""

    acoustic_scale: float | None = None
    decoder_lm_scale: float | None = None
    symbols: str | None = None  # Kaldi's words.txt
    beam_size: int | None = None
    ids: Sequence[str] | None = None  # for rows that have none


class Input:
    """A file whose first lines can be looked at before it is read, even if it is a pipe."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.name = display_name(path)
        self._begun: Iterator[str] | None = None

    @property
    def stem(self) -> str:
        """The id of an utterance that has a file to itself."""
        return _SUFFIXES.sub("", Path(self.path).name) if self.path != STDIN else "stdin"

    def head(self) -> list[str]:
        """The first lines that are not blank."""
        lines, seen, filled = self.lines(), [], []
        for line in lines:
            seen.append(line)
            filled += [line] if line.strip() else []
            if len(filled) == _HEAD_LINES:
                break
        if is_stream(self.path):
            self._begun = chain(seen, lines)
        return filled

    def lines(self) -> Iterator[str]:
        return self._begun or read_lines(self.path)

    def filled_lines(self) -> Iterator[tuple[int, str]]:
        return ((number, line) for number, line in enumerate(self.lines(), 1) if line.strip())


def most(pattern: re.Pattern[str], lines: Sequence[str]) -> bool:
    """Whether at least half match, so that one bad line does not hide what a file is."""
    return 2 * sum(bool(pattern.fullmatch(line)) for line in lines) >= len(lines)


def as_number(value: object) -> float | None:
    """Also reads PyTorch's `tensor(-4.1)`, and a spreadsheet's `−4,1`."""
    tensor = _TENSOR.fullmatch(text := str(value).strip())
    return read_number(tensor[1] if tensor else text)


def read_score(
    value: object, utterance: str, path: str, line: int | None, factor: float = 1.0
) -> float:
    """The `factor` turns it into a natural logarithm: -1 for a cost."""
    number = as_number(value)
    if number is None or not factor * number < math.inf:
        raise InputError(
            f"utterance {utterance!r} has the score {value!r}, which is not a finite number",
            "Correct it, or remove the hypothesis",
            path,
            line,
        )
    return min(max(factor * number, NEVER), -NEVER)


def check_lattice_size(count: int, path: str, line: int) -> None:
    if count > MAX_LATTICE_LINES:
        raise InputError(
            f"the lattice has more than {MAX_LATTICE_LINES:,} arcs or nodes",
            "Prune it first, as with Kaldi's lattice-prune or SRILM's lattice-tool",
            path,
            line,
        )


def show_score(score: float) -> str:
    return f"{score + 0.0:.10g}"


def spoken(words: Iterable[str]) -> str:
    return " ".join(word for word in words if word not in NOT_WORDS)


def grouped(rows: Iterable[Listed], path: str, lm_scale: float = 1.0) -> Iterator[NBest]:
    """Runs of rows with one id."""
    for utterance, run in groupby(rows, itemgetter(0)):
        _, lines, hypotheses = zip(*run, strict=True)
        yield NBest(utterance, list(hypotheses), path, lm_scale, lines[0])


def natural_order(path: str | Path) -> list[str]:
    """So that output.10 follows output.9."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]
