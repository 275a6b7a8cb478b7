"""NeMo's lists: rows of words and a score, the same number for each line of a manifest."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, islice, pairwise

from slm.io import is_stream
from slm.io.cells import split_rows
from slm.io.errors import InputError, warn
from slm.io.numbers import CommaWatch
from slm.io.tsv import guarded, unguarded
from slm.tasks.rescoring.formats.base import (
    Format,
    Location,
    ReadOptions,
    Source,
    as_number,
    bounded,
    show_score,
)
from slm.tasks.rescoring.nbest import Hypothesis, NBest, Rescored

# Without a beam size, the rows must be counted before they can be grouped.
MAX_COUNTED_ROWS = 1_500_000
MAX_COUNTED_CHARACTERS = 150_000_000

_UNEVEN = (
    "A transducer can write fewer rows than its beam size: if so, write a table of id, text and "
    "score"
)


def recognises(head: Sequence[str]) -> bool:
    rows = [row.cells for row in split_rows(map(str.rstrip, head), "\t", "", 2)]
    return 2 * sum(len(row) == 2 and as_number(row[1]) is not None for row in rows) >= len(rows)


def read(source: Source, options: ReadOptions) -> Iterator[NBest]:
    rows, size = source.filled_lines(), options.beam_size
    if size is None:
        if not options.ids:
            raise InputError(
                "these rows have no ids, so they cannot be grouped",
                "Give NeMo's manifest with --manifest, or the rows in each list with --beam-size",
                source.name,
            )
        rows, total = _counted(source, options.ids)
        size = max(-(-total // len(options.ids)), 1)
    commas = CommaWatch(source.name)
    unsorted = None  # the first list whose scores rise, as they do where another list starts
    for utterance in options.ids or map(str, count()):
        group = _list(islice(rows, size), utterance, source, commas)
        if not group and not options.ids:
            break
        if unsorted is None and any(one.score < other.score for one, other in pairwise(group)):
            unsorted = utterance
        if len(group) < size:
            since = f"; they may be out of step from {unsorted!r} on" if unsorted else ""
            raise InputError(
                f"the rows cannot be grouped: utterance {utterance!r} is left with {len(group)} "
                f"of {size}{since}",
                f"Check the manifest and --beam-size. {_UNEVEN}",
                source.name,
            )
        yield NBest(utterance, group, source.name)
    for number, _ in rows:
        raise InputError(
            f"rows go on after those of the last utterance, {utterance!r}",
            "Check the manifest and --beam-size",
            source.name,
            number,
        )
    commas.conclude()
    if unsorted:
        warn(
            f"the scores of utterance {unsorted!r} are out of order, so its rows may be wrongly "
            f"grouped. {_UNEVEN}.",
            source.name,
        )


def write(lists: Iterable[Rescored]) -> Iterator[tuple[str, str]]:
    for rescored in lists:
        for hypothesis, total, _ in rescored.rows():
            yield "", f"{guarded(hypothesis.text)}\t{show_score(total)}"


def _cells(line: str) -> list[str]:
    """NeMo quotes nothing, but a spreadsheet may have."""
    line = line.rstrip()
    return next(split_rows([line], "\t", "", 2)).cells if '"' in line else line.split("\t")


def _counted(source: Source, ids: Sequence[str]) -> tuple[Iterator[tuple[int, str]], int]:
    """The rows, and their number. Only a pipe's are held."""
    rows = bounded(source.filled_lines(), Location(ids[0], source.name, 1), source, len(ids))
    held, total, is_pipe = [], 0, is_stream(source.path)
    for total, row in enumerate(rows, 1):
        if total > MAX_COUNTED_ROWS or source.characters > MAX_COUNTED_CHARACTERS:
            raise InputError(
                f"the lists run past {MAX_COUNTED_ROWS:,} rows or {MAX_COUNTED_CHARACTERS:,} "
                "characters",
                "Give the rows in each list with --beam-size",
                source.name,
                row[0],
            )
        if is_pipe:
            held.append(row)
    return iter(held) if is_pipe else source.filled_lines(), total


def _list(
    rows: Iterator[tuple[int, str]], utterance: str, source: Source, commas: CommaWatch
) -> list[Hypothesis]:
    hypotheses = []
    for first in islice(rows, 1):
        at = Location(utterance, source.name, first[0])
        for number, line in bounded(chain([first], rows), at, source):
            *text, score = _cells(line)
            commas.see(score, number)
            words = unguarded(" ".join(text))
            hypotheses.append(Hypothesis(words, at._replace(line=number).score(score)))
    return hypotheses


FORMAT = Format("nemo", "words, a tab and a score", read, write, recognises, numbered=True)
