"""N-gram models in ARPA files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np

from slm._core.machine import map_in_threads
from slm._core.text import LineWriter
from slm.data.text.characters import NO_BREAK_SPACE
from slm.data.text.normaliser import AS_TYPED
from slm.data.text.vocabulary import START_ID
from slm.io import (
    STDIN,
    NotTextError,
    compressed_output,
    display_name,
    input_encoding,
    is_stream,
    read_lines,
    uncomposed,
)
from slm.io.errors import OutputError, warn
from slm.io.output import COMPRESSION_LEVELS
from slm.io.progress import tick
from slm.lm.base import OutsideModel
from slm.lm.ngram.arpa_reader import read_arpa
from slm.lm.ngram.backoff import LN_10
from slm.lm.ngram.model import NgramModel
from slm.lm.ngram.table import ROWS_AT_ONCE, UNLISTED, Table

KENLM_HIGHEST_ORDER = 6
_MOST_AT_ONCE = 8  # chunks of lines
_SEPARATOR = re.compile(r"[\s\0]", re.ASCII)
_ENDINGS = (".arpa", *(f".arpa{suffix}" for suffix in COMPRESSION_LEVELS))


@dataclass(eq=False)
class ArpaModel(NgramModel, OutsideModel):
    path: str | None
    has_unknown: bool


def load_arpa(path: str | PathLike[str]) -> ArpaModel:
    """`--encoding` names the text's encoding, so it holds only for a model that is not UTF-8."""
    if is_stream(path):
        with input_encoding(None):
            return _load(path)
    with suppress(NotTextError), input_encoding("utf-8"):
        return _load(path)
    return _load(path)


def _load(path: str | PathLike[str]) -> ArpaModel:
    with uncomposed():
        lines = read_lines(path)
    with closing(lines):
        table, has_unknown = read_arpa(lines, display_name(path))
    place = str(Path(path).resolve()) if path != STDIN and Path(path).is_file() else None
    return ArpaModel(AS_TYPED, None, table, {}, place, has_unknown)


def arpa_ending(path: str | PathLike[str]) -> str | None:
    """None if the name is not an ARPA file's."""
    return next(filter(Path(path).name.lower().endswith, _ENDINGS), None)


def save_arpa(model: NgramModel, path: str | PathLike[str], threads: int = 1) -> None:
    spellings = [_SEPARATOR.sub(NO_BREAK_SPACE, word) for word in model.vocabulary.symbols]
    if len(set(spellings)) < len(spellings):
        raise OutputError(
            "two words differ only in their white space, which ARPA cannot hold",
            "Save the model as an .slm file",
            path,
        )
    with compressed_output(path) as stream:
        for text in arpa_text(model.table, spellings, threads):
            stream.write(text)
    _warn_of_losses(model, spellings)


def _warn_of_losses(model: NgramModel, spellings: list[str]) -> None:
    if not model.normaliser.as_typed or model.tokeniser:
        warn(
            "An ARPA file stores no "
            f"{'tokeniser' if model.normaliser.as_typed else 'normaliser'}, so text will reach "
            "this one as typed, unless it is mixed with a model that has one. Prepare text with "
            "`slm text`, or write an .slm file."
        )
    if model.order > KENLM_HIGHEST_ORDER:
        warn(
            f"KenLM loads orders up to {KENLM_HIGHEST_ORDER}, unless it was built with a higher "
            f"KENLM_MAX_ORDER, and this model's is {model.order}."
        )
    if tuple(spellings) != model.vocabulary.symbols:
        warn("White space inside a word is written as a no-break space.")
    if model.knows("<UNK>"):
        warn("<UNK> is an ordinary word here, but KenLM will read it as <unk>.")


def arpa_text(table: Table, spellings: Sequence[str], threads: int = 1) -> Iterator[bytes]:
    """Each section is sorted by word id, oldest word first, as IRSTLM needs."""
    counts, writer = [level.count for level in table.layout.levels], LineWriter(spellings)
    # The id 0 is no word. KenLM loads no model without a section of bigrams.
    firsts = [START_ID] + [0] * max(1, table.order - 1)
    counts += [0] * (len(firsts) - len(counts))
    sizes = (count - first for count, first in zip(counts, firsts, strict=True))
    yield b"\\data\\\n" + b"".join(b"ngram %d=%d\n" % each for each in enumerate(sizes, 1))

    def lines(order: int, first: int) -> bytes:
        words, logprobs, backoffs = table.section(order, first)
        # KenLM needs every context to be listed.
        unlisted = logprobs == UNLISTED
        logprobs[unlisted] = table.logprobs(words[unlisted])
        return writer.lines(words, logprobs / np.float32(LN_10), backoffs / np.float32(LN_10))

    for order, (first, count) in enumerate(zip(firsts, counts, strict=True), 1):
        yield b"\n\\%d-grams:\n" % order
        starts, at_once = range(first, count, ROWS_AT_ONCE), min(2 * threads, _MOST_AT_ONCE)
        for at in range(0, len(starts), at_once):
            tick(f"Writing the {order}-grams: {starts[at]:,} of {count:,}.")
            yield from map_in_threads(partial(lines, order), starts[at : at + at_once], threads)
    yield b"\n\\end\\\n"
