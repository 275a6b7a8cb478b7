"""N-gram models in ARPA files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from unicodedata import is_normalized

import numpy as np
from numpy.typing import NDArray

from slm._core.arrays import Floats, Ids
from slm._core.text import LineWriter
from slm.data.text.characters import NO_BREAK_SPACE
from slm.data.text.normaliser import AS_TYPED
from slm.data.text.vocabulary import END_ID, START_ID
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
from slm.lm.base import OutsideModel
from slm.lm.ngram.arpa_reader import read_arpa
from slm.lm.ngram.backoff import LN_10, Backoff, Level
from slm.lm.ngram.counts import ContextTree
from slm.lm.ngram.model import NgramModel

KENLM_HIGHEST_ORDER = 6
_START_LOGPROB10 = -99.0
_CHUNK_LINES = 1 << 16
_SEPARATOR = re.compile(r"[\s\0]", re.ASCII)
_ENDINGS = (".arpa", *(f".arpa{suffix}" for suffix in COMPRESSION_LEVELS))


@dataclass(eq=False)
class ArpaModel(NgramModel, OutsideModel):
    path: str | None
    has_unknown: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        self.keeps_spellings = not all(map(partial(is_normalized, "NFC"), self.vocabulary.words))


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
        vocabulary, backoff, has_unknown = read_arpa(lines, display_name(path))
    place = str(Path(path).resolve()) if path != STDIN and Path(path).is_file() else None
    return ArpaModel(AS_TYPED, None, vocabulary, backoff, {}, place, has_unknown)


def arpa_ending(path: str | PathLike[str]) -> str | None:
    """None if the name is not an ARPA file's."""
    return next(filter(Path(path).name.lower().endswith, _ENDINGS), None)


def save_arpa(model: NgramModel, path: str | PathLike[str]) -> None:
    """The model is one that was estimated here."""
    spellings = [_SEPARATOR.sub(NO_BREAK_SPACE, word) for word in model.vocabulary.symbols]
    if len(set(spellings)) < len(spellings):
        raise OutputError(
            "two words differ only in their white space, which ARPA cannot hold",
            "Save the model as an .slm file",
            path,
        )
    with compressed_output(path) as stream:
        for text in arpa_text(model.backoff, spellings):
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


def arpa_text(backoff: Backoff, spellings: Sequence[str]) -> Iterator[bytes]:
    """Each section is sorted by word id, oldest word first, as IRSTLM needs.

    Every context must be an entry too, as it is in a table that was counted from text.
    """
    counts = backoff.entry_counts
    counts[0] += 1  # <s>
    if not backoff.levels:
        counts.append(0)  # KenLM loads no model without a section of bigrams
    yield b"\\data\\\n" + b"".join(b"ngram %d=%d\n" % each for each in enumerate(counts, 1))
    writer, tree = LineWriter(spellings), ContextTree(len(backoff.levels))
    for index, level in zip(tree.levels, backoff.levels, strict=True):
        index.insert(level.parents, level.symbols)

    def lines(words: Ids, logprobs: Floats) -> bytes:
        backoffs = np.zeros(len(words), np.float32)
        if words.shape[1] <= len(backoff.levels):
            *_, contexts = tree.walk(words[:, ::-1], adding=False)
            known = contexts >= 0
            backoffs[known] = backoff.levels[words.shape[1] - 1].backoffs[contexts[known]]
        return writer.lines(words, logprobs / np.float32(LN_10), backoffs / np.float32(LN_10))

    yield b"\n\\1-grams:\n"
    unigrams = np.insert(backoff.unigrams, 0, np.float32(LN_10) * np.float32(_START_LOGPROB10))
    yield lines(np.arange(START_ID, len(spellings), dtype=np.int32)[:, None], unigrams)
    ranks = np.zeros(1, np.int64)
    for length, level in enumerate(backoff.levels, 1):
        yield b"\n\\%d-grams:\n" % (length + 1)
        ranks = _context_ranks(level, ranks)
        owners = np.repeat(np.arange(len(ranks), dtype=np.int32), np.diff(level.starts))
        ranking = np.argsort(ranks[owners] << 32 | level.outcomes)
        for first in range(0, len(ranking), _CHUNK_LINES):
            entries = ranking[first : first + _CHUNK_LINES]
            words = _words(backoff.levels[:length], owners[entries], level.outcomes[entries])
            yield lines(words, level.logprobs[entries])
    if not backoff.levels:
        yield b"\n\\2-grams:\n"
    yield b"\n\\end\\\n"


def _context_ranks(level: Level, shorter: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each context's place in sorted order, given those of the level before."""
    ranking = np.argsort(level.symbols.astype(np.int64) << 32 | shorter[level.parents])
    ranks = np.empty(len(ranking), np.int64)
    ranks[ranking] = np.arange(len(ranking))
    return ranks


def _words(levels: Sequence[Level], contexts: Ids, outcomes: Ids) -> Ids:
    """The n-grams of some entries of the last level, oldest word first."""
    words = np.empty((len(contexts), len(levels) + 1), np.int32)
    for column, level in enumerate(reversed(levels)):
        words[:, column], contexts = level.symbols[contexts], level.parents[contexts]
    words[:, -1] = outcomes + END_ID
    return words
