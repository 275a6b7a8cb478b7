"""What a format is, and what the formats share."""

import io
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple, TypeVar

from slm.data.trees.formats import without_model
from slm.io import STDIN, display_name, is_stream, read_lines
from slm.io.errors import InputError, warn
from slm.io.numbers import read_number
from slm.tasks.rescoring.lattice import Utterance
from slm.tasks.rescoring.nbest import Hypothesis, NBest, Rescored

NUMBER = r"[-+]?(?:\d+(?:\.\d*)?(?:[eE][-+]?\d+)?|\.\d+(?:[eE][-+]?\d+)?|(?i:inf(?:inity)?|nan))"
# Stands for log 0, so that a weight of 0 gives 0.
NEVER = -1e30
NOT_WORDS = {"<s>", "</s>", "<eps>", "<sil>", "-pau-", "!SIL"}
NOT_WORDS |= {"!NULL", "!ENTER", "!EXIT", "!SENT_START", "!SENT_END", "SENT-START", "SENT-END"}

MAX_HYPOTHESES = 100_000  # of one utterance
MAX_LIST_CHARACTERS = 32_000_000
MAX_LATTICE_LINES = 2_000_000  # of one lattice's nodes, and of its arcs
MAX_LATTICE_CHARACTERS = 200_000_000

_HEAD_LINES = 50
_HEAD_CHARACTERS = 1_000_000
_TENSOR = re.compile(r"tensor\(\[?([^,\])]*)(?:[,\]].*)?\)")
_SUFFIXES = re.compile(
    r"(\.(gz|bz2|xz|txt|nbest|scores?|hyps?|list|srilm|slf|lat|lattice|htk))+$", re.IGNORECASE
)

Row = TypeVar("Row")


@dataclass(frozen=True)
class ReadOptions:
    """What the files do not say for themselves."""

    format: str | None = None  # None to detect it
    acoustic_scale: float | None = None
    decoder_lm_scale: float | None = None
    symbols: str | None = None  # Kaldi's words.txt
    beam_size: int | None = None
    ids: Sequence[str] | None = None  # for rows that have none
    columns: bool = False  # whether the decoder's other scores are wanted
    unused_scores: set[str] = field(default_factory=set)  # those that have had their warning

    def warn_of_unused(self, names: Iterable[str], at: "Location", reason: str) -> None:
        if new := [name for name in names if name not in self.unused_scores]:
            self.unused_scores.update(new)
            warn(f"the scores in {', '.join(new)} are not used. {reason}.", at.path, at.line)


class Source:
    """A file whose first lines can be looked at before it is read, even if it is a pipe."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.name = display_name(path)
        self.characters = 0  # read so far
        self._begun: Iterator[str] | None = None

    @property
    def stem(self) -> str:
        """The id of an utterance that has a file to itself."""
        return _SUFFIXES.sub("", Path(self.path).name) if self.path != STDIN else "stdin"

    def head(self) -> list[str]:
        """The first lines that are not blank."""
        lines, seen, filled, size = self._opened(), [], [], 0
        for line in lines:
            seen.append(line)
            filled += [line] if line.strip() else []
            size += len(line) + 1
            if len(filled) == _HEAD_LINES or size > _HEAD_CHARACTERS:
                break
        if is_stream(self.path):
            self._begun = chain(seen, lines)
        return filled

    def lines(self) -> Iterator[str]:
        for line in self._opened():
            self.characters += len(line) + 1
            yield line

    def filled_lines(self) -> Iterator[tuple[int, str]]:
        return ((number, line) for number, line in enumerate(self.lines(), 1) if line.strip())

    def _opened(self) -> Iterator[str]:
        return self._begun or without_model(read_lines(self.path), self.name)


class Format(NamedTuple):
    name: str  # for --format
    description: str  # for --help
    read: Callable[[Source, ReadOptions], Iterator[Utterance]]
    write: Callable[[Iterable[Rescored]], Iterator[tuple[str, str]]]  # names of files, and lines
    # A format is known by a file's first lines or, if it spans files, by finding them at a path.
    recognises: Callable[[Sequence[str]], bool] = lambda head: False
    find_files: Callable[[str], list[str]] | None = None
    find_symbols: Callable[[str], str | None] = lambda path: None  # the table of its word ids
    file_per_utterance: bool = False
    numbered: bool = False  # its utterances have numbers for ids

    def files_read(self, path: str) -> list[str]:
        files = self.find_files(path) if self.find_files else [path]
        return [*files, *filter(None, map(self.find_symbols, files))]


class Location(NamedTuple):
    """Where something was read, for the messages about it."""

    utterance: str
    path: str
    line: int | None

    def __str__(self) -> str:
        return f"utterance {self.utterance!r}"

    def error(self, cause: str, remedy: str) -> InputError:
        return InputError(cause, remedy, self.path, self.line)

    def score(self, value: object, factor: float = 1.0) -> float:
        """The `factor` turns it into a natural logarithm: -1 for a cost."""
        number = as_number(value)
        if number is None or not factor * number < math.inf:
            raise self.error(
                f"{self} has the score {value!r}, which is not a finite number",
                "Correct it, or remove the hypothesis",
            )
        return min(max(factor * number, NEVER), -NEVER)


def most(pattern: re.Pattern[str], lines: Sequence[str]) -> bool:
    """Whether at least half match, so that one bad line does not hide what a file is."""
    return 2 * sum(bool(pattern.fullmatch(line)) for line in lines) >= len(lines)


def as_number(value: object) -> float | None:
    """Also reads PyTorch's `tensor(-4.1)`, and a spreadsheet's `−4,1`."""
    tensor = _TENSOR.fullmatch(text := str(value).strip())
    return read_number(tensor[1] if tensor else text)


class LatticeLines:
    """Numbered lines, held as one text, which takes a fraction of their own memory."""

    def __init__(self) -> None:
        self._text, self._count = io.BytesIO(), 0

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[tuple[int, str]]:
        for line in io.BytesIO(self._text.getvalue()):
            number, _, text = line.decode().partition(" ")
            yield int(number), text[:-1]

    def append(self, number: int, text: str) -> None:
        self._text.write(f"{number} {text}\n".encode())
        self._count += 1


def check_lattice_size(count: int, characters: int, path: str, line: int) -> None:
    if count > MAX_LATTICE_LINES or characters > MAX_LATTICE_CHARACTERS:
        raise InputError(
            f"the lattice has more than {MAX_LATTICE_LINES:,} arcs or nodes, or "
            f"{MAX_LATTICE_CHARACTERS:,} characters",
            "Prune it first, as with Kaldi's lattice-prune or SRILM's lattice-tool",
            path,
            line,
        )


def bounded(rows: Iterable[Row], at: Location, source: Source, lists: int = 1) -> Iterator[Row]:
    """The rows of the list that starts `at`, or of several."""
    start = source.characters
    for count, row in enumerate(rows, 1):
        if (
            count > lists * MAX_HYPOTHESES
            or source.characters - start > lists * MAX_LIST_CHARACTERS
        ):
            raise at.error(
                f"the list of {at} has more than {MAX_HYPOTHESES:,} hypotheses or "
                f"{MAX_LIST_CHARACTERS:,} characters",
                "Give each utterance its own id, or decode shorter lists",
            )
        yield row


def show_score(score: float) -> str:
    return f"{score + 0.0:.10g}"


def spoken(words: Iterable[str]) -> str:
    return " ".join(word for word in words if word not in NOT_WORDS)


def grouped(
    rows: Iterable[tuple[Location, Hypothesis]], source: Source, lm_scale: float = 1.0
) -> Iterator[NBest]:
    """Runs of rows with one id, which are read from `source`."""
    for utterance, run in groupby(rows, lambda row: row[0].utterance):
        at, first = next(rest := iter(run))
        hypotheses = bounded(chain([first], (each for _, each in rest)), at, source)
        yield NBest(utterance, list(hypotheses), at.path, lm_scale, at.line)


def natural_order(path: str | Path) -> list[str]:
    """So that output.10 follows output.9."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]
