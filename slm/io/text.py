"""Streams the lines of a text file, however it was compressed and encoded."""

import bz2
import codecs
import gzip
import io
import logging
import lzma
import re
import sys
import unicodedata
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from slm.io.errors import InputError
from slm.io.paths import STDIN, display_name

MAX_LINE_LENGTH = 1 << 24
STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")

_CHUNK_LENGTH = 1 << 13
_SIGNATURE_LENGTH = 64
_BZIP2_SIGNATURE = re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P)")
# Decoding with "surrogateescape" turns each byte b that is not UTF-8 into U+DC00 + b.
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_WINDOWS_1252 = {
    0xDC00 + byte: bytes([byte]).decode("cp1252", "surrogateescape") for byte in range(128, 256)
}
_NOT_UTF_8 = "%s:%d: not UTF-8, so read as Windows-1252. If it is not that, convert it with iconv."

MODEL_OPENING = '{"__metadata__":{"slm":'  # after the length of the header

logger = logging.getLogger(__name__)


class NotTextError(InputError):
    """The file's bytes are in no encoding that is read."""


class HeldStream(str):
    """Stands for the path of a pipe, and keeps its lines, so that they can be read again."""

    lines: list[str]

    @classmethod
    def of(cls, path: str) -> "HeldStream":
        held = cls(path)
        held.lines = list(read_lines(path))
        return held


def read_lines(path: str | PathLike[str]) -> Generator[str, None, None]:
    """Every line, blank ones too, without its ending and with accents composed. `-` is stdin."""
    if isinstance(path, HeldStream):
        yield from path.lines
        return
    with open_bytes(path) as stream:
        yield from _clean_lines(_decoded(stream), display_name(path))


@contextmanager
def open_bytes(path: str | PathLike[str]) -> Iterator[io.BufferedIOBase]:
    """The file, decompressed. A failure to read it, within the block, becomes an InputError."""
    name = display_name(path)
    try:
        with ExitStack() as opened:
            stream: Any = (
                sys.stdin.buffer if path == STDIN else opened.enter_context(Path(path).open("rb"))
            )
            yield _decompressed(stream)
    except UnicodeError as error:
        raise NotTextError(
            "the file starts as UTF-16 or UTF-32 but does not go on so", "Save it as UTF-8", name
        ) from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        if isinstance(error, OSError) and error.errno is not None:
            raise InputError(
                f"cannot be read ({error.strerror})", "Check the path and its permissions", name
            ) from error
        raise InputError(
            "the compressed file is cut short or damaged", "Copy or download it again", name
        ) from error


class _Peeked(io.RawIOBase):
    """A stream whose first bytes are known and still to be read: a pipe cannot seek back."""

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self._stream = stream
        self.signature = self._unread = stream.read(_SIGNATURE_LENGTH)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._unread[: len(buffer)] or self._stream.read1(len(buffer))
        self._unread = self._unread[len(data) :]
        buffer[: len(data)] = data
        return len(data)


def _decompressed(stream: io.BufferedIOBase) -> io.BufferedIOBase:
    peeked = _Peeked(stream)
    whole = io.BufferedReader(peeked)
    if peeked.signature.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=whole)
    if _BZIP2_SIGNATURE.match(peeked.signature):
        return bz2.BZ2File(whole)
    if peeked.signature.startswith(b"\xfd7zXZ\x00"):
        return lzma.LZMAFile(whole)
    return whole


def _decoded(stream: io.BufferedIOBase) -> io.TextIOWrapper:
    peeked = _Peeked(stream)
    encoding = _encoding(peeked.signature)
    errors = "surrogateescape" if encoding == "utf-8" else "strict"
    return io.TextIOWrapper(io.BufferedReader(peeked), encoding, errors)


def _encoding(signature: bytes) -> str:
    if signature.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if signature.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    # Without a mark, UTF-16 in a Latin script shows itself by a zero in every other byte.
    even, odd = signature[0::2], signature[1::2]
    if 0 not in even and odd.count(0) > 0.75 * len(odd):
        return "utf-16-le"
    if 0 not in odd and odd and even.count(0) > 0.75 * len(even):
        return "utf-16-be"
    return "utf-8"


def _clean_lines(text: io.TextIOWrapper, name: str) -> Iterator[str]:
    warned = False
    first = 1
    while chunk := text.read(_CHUNK_LENGTH) + text.readline(MAX_LINE_LENGTH + 1):
        lines = chunk.removesuffix("\n").split("\n")
        if chunk.isascii() and "\0" not in chunk and len(chunk) <= MAX_LINE_LENGTH:
            yield from lines
        else:
            for number, line in enumerate(lines, first):
                _check_is_text(line, name, number)
                if _STRAY_BYTE.search(line):
                    line = _as_windows_1252(line, name, number)
                    if not warned:
                        logger.warning(_NOT_UTF_8, name, number)
                        warned = True
                # Files joined with `cat` have byte order marks on later lines too.
                yield unicodedata.normalize("NFC", line.lstrip("\ufeff"))
        first += len(lines)


def _check_is_text(line: str, name: str, number: int) -> None:
    if "\0" in line:
        if MODEL_OPENING in line:
            raise NotTextError("this is a model, not text", "Check the arguments' order", name)
        raise NotTextError(
            "this is a binary file, not text",
            "Give a text file, plain or compressed with gzip, bzip2 or xz. Unpack a zip or tar "
            "archive, and save a workbook as CSV",
            name,
            number,
        )
    if len(line) > MAX_LINE_LENGTH:
        raise InputError(
            f"the line is longer than {MAX_LINE_LENGTH:,} characters",
            "Put each sentence or tree on a line of its own",
            name,
            number,
        )


def _as_windows_1252(line: str, name: str, number: int) -> str:
    line = line.translate(_WINDOWS_1252)
    if _STRAY_BYTE.search(line):
        raise NotTextError(
            "the text is neither UTF-8 nor Windows-1252", "Save it as UTF-8", name, number
        )
    return line
