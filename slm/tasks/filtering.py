"""A score for each line or JSON Lines record of a corpus, and the choice of the best ones."""

import json
import logging
import math
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np

from slm.data.blocks import TextBlock
from slm.data.running_text import (
    Entry,
    checked_for_paragraphs,
    is_json_lines,
    json_entries,
    sentence_lines,
    unmarked,
)
from slm.data.text.characters import split_at_spaces
from slm.data.text.mismatch import checked_prose
from slm.data.trees.formats import without_model
from slm.io import composed, data_files, display_name, read_lines, uncomposed
from slm.io.errors import InputError, sound_records
from slm.io.text import peek
from slm.lm.base import LanguageModel, Scores
from slm.lm.container import Stored
from slm.lm.documents import Places
from slm.lm.structured import MAX_SENTENCE_WORDS, StructuredModel, check_lengths
from slm.parallel.jobs import Job, Models, Workers, runner_of
from slm.tasks.perplexity import Scoring, Timed, perplexity_of, rescorer

FORMATS = ("text", "paragraphs", "jsonl")
_CHARACTERS_IN_A_WORD = 6
_SAMPLE_LINES = 20
_ONE_A_LINE = "Give one text or JSON record on each line, or pass --format text if that is right"

logger = logging.getLogger(__name__)


class Figures(NamedTuple):
    """An unknown word counts with its whole probability. With no words, the rates are None."""

    words: int
    oovs: int
    logprob10: float
    ppl: float | None
    bits_per_byte: float | None
    difference: float | None  # bits a token: the cross-entropy, less the second model's


def read_entries(
    paths: Sequence[str], file_format: str | None, field: str
) -> Iterator[Entry | InputError]:
    """All the files are plain text, or all JSON Lines, so that the output has one form."""
    kinds: dict[bool, str] = {}
    for path in data_files(paths):
        name = display_name(path)
        with uncomposed():  # since lines are written back as they came
            lines = without_model(read_lines(path), name)
        top, lines = peek(lines, _SAMPLE_LINES)
        filled = [line for line in top if line.strip()]
        is_json = file_format == "jsonl" if file_format else is_json_lines(filled)
        kinds.setdefault(is_json, name)
        if len(kinds) > 1:
            raise InputError(
                f"{kinds[True]} is JSON Lines, and {kinds[False]} is plain text",
                "Score them apart, or pass --format",
            )
        if is_json:
            yield from map(_with_flags, json_entries(lines, name, field))
        else:
            if not file_format:
                lines = checked_for_paragraphs(checked_prose(lines, name, _ONE_A_LINE), name)
            yield from (Entry(name, at, line, unmarked(line)) for at, line in enumerate(lines, 1))


def _with_flags(entry: Entry | InputError) -> Entry | InputError:
    if not isinstance(entry, InputError):
        return entry
    flags = "--field names another field, and --skip-bad skips such records"
    return InputError(entry.cause, f"{entry.remedy}. {flags}", entry.path, entry.line)


@dataclass(frozen=True)
class _PairedScoring(Job[list[TextBlock], list[Timed]]):
    """Each model has its own block, since it may split the text in its own way."""

    NAME = "score"

    def run(self, models: Models, piece: list[TextBlock], threads: int) -> list[Timed]:
        pairs = zip(models, piece, strict=True)
        return [Scoring().run([model], block, threads)[0] for model, block in pairs]

    def is_quick(self, models: Models) -> bool:
        return Scoring().is_quick(models)

    def content(self, piece: list[TextBlock]) -> list[list[list[str]]]:
        return [block.sentences() for block in piece]

    def stored(self, answer: list[Timed]) -> Stored:
        return Scoring().stored(answer)

    def restored(self, stored: Stored) -> list[Timed]:
        return Scoring().restored(stored)


class _Split(NamedTuple):
    entry: Entry
    document: int
    lines: list[list[str]]  # for each model, the sentences with spaces between their tokens


def score_entries(
    models: Models,
    entries: Iterable[Entry | InputError],
    workers: Workers,
    *,
    raw: bool,
    documents: bool,
    skip_bad: bool,
    paragraphs: bool,
) -> Iterator[tuple[Entry, Figures]]:
    """Streams them in order. A second model gives the `difference` of Moore and Lewis (2010)."""
    runner, rescorers = runner_of(workers), [rescorer(model, documents) for model in models]
    split = sound_records(_split(models, entries, raw, paragraphs), skip_bad, "record")
    pieces = (
        (rows, [_block(model, rows, at) for at, model in enumerate(models)])
        for rows in runner.cut(split, lambda row: len(row.entry.text) // _CHARACTERS_IN_A_WORD)
    )
    keyed = ((piece, [block for block, _ in piece[1]]) for piece in pieces)
    for (rows, blocks), answers in runner.map(_PairedScoring(), models, keyed):
        sums = [
            _sums(block, owners, rescore(block, timed).scores, len(rows))
            for (block, owners), rescore, timed in zip(blocks, rescorers, answers, strict=True)
        ]
        for row, *own in zip(rows, *sums, strict=True):
            yield row.entry, _figures(*own)


def _split(
    models: Models, entries: Iterable[Entry | InputError], raw: bool, paragraphs: bool
) -> Iterator[_Split | InputError]:
    """A plain line is one sentence or paragraph. A record is one document."""
    document = 0
    for entry in entries:
        if isinstance(entry, InputError):
            yield entry
            continue
        is_record = entry.fields is not None
        document += is_record or entry.number == 1 or not entry.text.strip()
        try:
            text = composed(entry.text)
            sentences = sentence_lines(text) if is_record or paragraphs else [text]
            yield _Split(entry, document, [_tokenised(each, sentences, raw) for each in models])
        except InputError as error:
            yield InputError(error.cause, error.remedy, entry.path, entry.number)


def _tokenised(model: LanguageModel, sentences: list[str], raw: bool) -> list[str]:
    if raw and model.tokeniser:
        lines = [" ".join(model.tokeniser.split(each)) for each in sentences]
    else:
        lines = list(map(model.normaliser.spaced, sentences))
    long = [line for line in lines if len(line) > MAX_SENTENCE_WORDS]
    if long and any(model.find(StructuredModel)):
        check_lengths([model.normaliser.tokens(split_at_spaces(line)) for line in long])
    return lines


def _block(model: LanguageModel, rows: Sequence[_Split], at: int) -> tuple[TextBlock, Places]:
    """The sentences that have words, and the row of each."""
    owners = np.arange(len(rows)).repeat([len(row.lines[at]) for row in rows])
    block = TextBlock.of([line for row in rows for line in row.lines[at]])
    block.documents = np.array([row.document for row in rows], np.int64)[owners]
    block = block.normalised(model.normaliser)
    return block.without_empty_sentences(), owners[block.lengths > 1]


def _sums(block: TextBlock, owners: Places, scores: Scores, rows: int) -> list[list[float]]:
    """For each row: its tokens, words, unknown words, bytes and log probability."""
    owner = owners.repeat(block.lengths)
    columns = None, block.tokens != 0, scores.unknown, block.byte_counts(), scores.logprobs
    sums: list[list[float]] = np.transpose([np.bincount(owner, c, rows) for c in columns]).tolist()
    return sums


def _figures(sums: list[float], against: list[float] | None = None) -> Figures:
    tokens, words, oovs, size, logprob = sums
    if not words:
        return Figures(0, 0, 0.0, None, None, None)
    bits = -logprob / math.log(2)
    # Both over the first model's tokens, in case the second splits the text in another way.
    difference = (bits + against[-1] / math.log(2)) / tokens if against and against[0] else None
    ppl = perplexity_of(logprob, int(tokens))
    return Figures(int(words), int(oovs), logprob / math.log(10), ppl, bits / size, difference)


def best_lines(scored: Iterable[tuple[Entry, Figures]], share: float, by: str) -> Iterator[str]:
    """That share of the lines that have a figure `by`, the lowest, unchanged and in their order.

    They wait in a temporary file, so memory holds only a number for each.
    """
    values = array("d")
    with TemporaryFile("w+", encoding="utf-8", newline="\n") as waiting:
        for entry, figures in scored:
            if (value := getattr(figures, by)) is not None:
                values.append(value)
                waiting.write(f"{entry.line}\n")
        is_kept = np.zeros(len(values), bool)
        is_kept[np.argsort(values, kind="stable")[: round(share * len(values))]] = True
        logger.info("Kept %s of %s.", f"{is_kept.sum():,}", f"{len(values):,}")
        waiting.seek(0)
        yield from (line[:-1] for line in compress(waiting, is_kept))


def with_figures(entry: Entry, figures: Mapping[str, object]) -> str:
    """A record's line as it came, with more fields. They replace any of the same names."""
    assert entry.fields is not None
    added = {name: None if value == math.inf else value for name, value in figures.items()}
    if not added.keys().isdisjoint(entry.fields):
        return json.dumps(entry.fields | added)
    return f"{entry.line.rstrip()[:-1]}, {json.dumps(added)[1:]}"
