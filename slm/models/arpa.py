"""N-gram models in ARPA files."""

import bz2
import gzip
import logging
import lzma
import re
from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

from slm.errors import OutputError
from slm.files import STDIN, atomic_output, display_name, read_lines
from slm.models.ngram import NgramModel
from slm.models.outside import OutsideModel
from slm.ngram.arpa_reader import read_arpa
from slm.ngram.arpa_writer import arpa_text
from slm.text.characters import NO_BREAK_SPACE
from slm.text.normaliser import AS_TYPED

KENLM_HIGHEST_ORDER = 6
_SEPARATOR = re.compile(r"[\s\0]", re.ASCII)
# By the file name's ending. Fast levels: the best would take longer than estimating the model.
_COMPRESSORS: dict[str, Callable[[BinaryIO], Any]] = {
    ".arpa": nullcontext,
    ".arpa.gz": lambda stream: gzip.GzipFile("", "wb", 1, stream, mtime=0),
    ".arpa.bz2": lambda stream: bz2.BZ2File(stream, "wb", compresslevel=1),
    ".arpa.xz": lambda stream: lzma.LZMAFile(stream, "wb", preset=0),  # noqa: SIM115
}

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class ArpaModel(NgramModel, OutsideModel):
    path: str | None
    has_unknown: bool


def load_arpa(path: str | PathLike[str]) -> ArpaModel:
    with closing(read_lines(path)) as lines:
        vocabulary, backoff, has_unknown = read_arpa(lines, display_name(path))
    place = str(Path(path).resolve()) if path != STDIN and Path(path).is_file() else None
    return ArpaModel(AS_TYPED, None, vocabulary, backoff, {}, place, has_unknown)


def arpa_ending(path: str | PathLike[str]) -> str | None:
    """None if the name is not an ARPA file's."""
    return next(filter(Path(path).name.lower().endswith, _COMPRESSORS), None)


def save_arpa(model: NgramModel, path: str | PathLike[str]) -> None:
    """The model is one that was estimated here."""
    spellings = [_SEPARATOR.sub(NO_BREAK_SPACE, word) for word in model.vocabulary.symbols]
    if len(set(spellings)) < len(spellings):
        raise OutputError(
            "two words differ only in their white space, which ARPA cannot hold",
            "Save the model as an .slm file",
            path,
        )
    with atomic_output(path) as stream, _COMPRESSORS[arpa_ending(path) or ".arpa"](stream) as out:
        for text in arpa_text(model.backoff, spellings):
            out.write(text)
    _warn_of_losses(model, spellings)


def _warn_of_losses(model: NgramModel, spellings: list[str]) -> None:
    if not model.normaliser.as_typed or model.tokeniser:
        logger.warning(
            "An ARPA file stores no %s, so text will reach this one as typed, unless it is mixed "
            "with a model that has one. Prepare text with `slm text`, or write an .slm file.",
            "tokeniser" if model.normaliser.as_typed else "normaliser",
        )
    if model.order > KENLM_HIGHEST_ORDER:
        logger.warning(
            "KenLM loads orders up to %d, unless it was built with a higher KENLM_MAX_ORDER, "
            "and this model's is %d.",
            KENLM_HIGHEST_ORDER,
            model.order,
        )
    if tuple(spellings) != model.vocabulary.symbols:
        logger.warning("White space inside a word is written as a no-break space.")
    if model.knows("<UNK>"):
        logger.warning("<UNK> is an ordinary word here, but KenLM will read it as <unk>.")
