"""Streams the lines of a text file, however it was compressed and encoded."""

import io
import json
import math
import re
import sys
import unicodedata
from collections.abc import Generator, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from itertools import chain, count, islice, repeat
from os import PathLike
from pathlib import Path
from typing import Any

from slm.io.errors import InputError, SettingError, warn
from slm.io.paths import STDIN, display_name, unreadable
from slm.io.resources import is_resource

MAX_LINE_LENGTH = 1 << 24
MAX_MARKS = 250  # in a row, since sorting them takes the square of their number
STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")
MODEL_OPENING = '{"__metadata__":{"slm":'  # after the length of the header

_CHUNK_LENGTH = 1 << 13
_SAMPLE_LENGTH = 1 << 10
_UNICODE = ["utf_8", "utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
# Decoding with "surrogateescape" turns each byte b that does not fit into U+DC00 + b.
_SURROGATE = re.compile("[\ud800-\udfff]")
# Neither ASCII nor letters. This is quick to seek, and marks are among them.
_LONG_RUN = re.compile(rf"[^\w\0-\x7f](?<![^\w\0-\x7f]{{2}})[^\w\0-\x7f]{{{MAX_MARKS}}}")
_WINDOWS_1252 = {
    0xDC00 + byte: bytes([byte]).decode("cp1252", "surrogateescape") for byte in range(128, 256)
}
_NOT_UTF_8 = (
    "not UTF-8, so read as Windows-1252. If it is in another encoding, name that with --encoding."
)
_NAME_THE_ENCODING = "Name its encoding with --encoding, or save it as UTF-8"

_given_encoding: ContextVar[str | None] = ContextVar("encoding", default=None)
_composing = ContextVar("composing", default=True)


class NotTextError(InputError):
    """The file's bytes are not text in the encoding that was given or found."""


def model_for_text(name: str | None) -> NotTextError:
    return NotTextError("this is a model, not text", "Check the arguments' order", name)


class HeldStream(str):
    """Stands for the path of a pipe, and keeps its lines, so that they can be read again."""

    lines: list[str]

    @classmethod
    def of(cls, path: str) -> "HeldStream":
        held = cls(path)
        held.lines = list(read_lines(path))
        return held


@contextmanager
def _holding(variable: ContextVar[Any], value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def input_encoding(name: str | None) -> AbstractContextManager[None]:
    """Within the block, `read_lines` uses this encoding. With None, it finds each file's own."""
    try:
        io.TextIOWrapper(io.BytesIO(), "utf-8" if name is None else name, "surrogateescape").read()
    except (LookupError, ValueError):
        raise SettingError(
            f"{name!r} is not an encoding of text",
            "Give --encoding a name such as utf-8, utf-16, cp1251, koi8-r or gb18030",
        ) from None
    return _holding(_given_encoding, name)


def given_encoding() -> str | None:
    return _given_encoding.get()


def uncomposed() -> AbstractContextManager[None]:
    """Within the block, `read_lines` and `composed` leave each word spelled as it is."""
    return _holding(_composing, False)


def composed(text: str, name: str | None = None, line: int | None = None) -> str:
    """In NFC. What UTF-8 cannot hold, or would take too long to compose, is refused."""
    if text.isascii():
        return text
    if half := _SURROGATE.search(text):
        raise InputError(
            f"the text holds U+{ord(half[0]):X}, a lone surrogate, which is no character",
            "Decode the text with the encoding that it was saved in",
            name,
            line,
        )
    return _nfc(text, name, line) if _composing.get() else text


def _nfc(text: str, name: str | None, line: int | None) -> str:
    if len(text) > MAX_MARKS and _LONG_RUN.search(text):
        import regex

        # The normaliser joins marks that invisible characters keep apart, but knows no line.
        shown = regex.sub(r"\p{Default_Ignorable_Code_Point}+", "", text) if line else text
        if regex.search(rf"(?<!\p{{M}})\p{{M}}{{{MAX_MARKS + 1}}}", shown):
            raise InputError(
                f"a word is too long: it has more than {MAX_MARKS} combining marks in a row",
                "Remove that word",
                name,
                line,
            )
    return unicodedata.normalize("NFC", text)


def read_lines(path: str | PathLike[str]) -> Generator[str, None, None]:
    """Every line, blank ones too, without its ending and with accents composed. `-` is stdin."""
    if isinstance(path, HeldStream):
        return (line for line in path.lines)
    return _lines(path, None if is_resource(path) else given_encoding(), _composing.get())


def peek(lines: Iterable[str], most: int) -> tuple[list[str], Iterator[str]]:
    """The first lines, or fewer if they are too long to hold; and all the lines again."""
    rest, top, characters = iter(lines), [], 0
    for line in islice(rest, most):
        top.append(line)
        if (characters := characters + len(line)) > MAX_LINE_LENGTH:
            break
    return top, chain(top, rest)


@contextmanager
def open_bytes(path: str | PathLike[str]) -> Iterator[io.BufferedReader]:
    """The file, decompressed. A failure to read it is an InputError."""
    name = display_name(path)
    with ExitStack() as opened:
        with _read_errors(name):
            file = (
                sys.stdin.buffer if path == STDIN else opened.enter_context(Path(path).open("rb"))
            )
        stream: io.BufferedReader = io.BufferedReader(_Source(file, name))
        # No compressed file is UTF-8, and importing xopen would slow every command's start.
        if _SURROGATE.search(stream.peek().decode(errors="surrogateescape")[:_SAMPLE_LENGTH]):
            from xopen import xopen

            unpacked = opened.enter_context(xopen(stream, "rb", threads=0))
            stream = io.BufferedReader(_Source(unpacked, name))
        yield stream


class _Source(io.RawIOBase):
    """Fills each buffer, even from a slow pipe, and hides the file's suffix, which may be wrong."""

    def __init__(self, stream: Any, name: str) -> None:
        self._stream, self._name = stream, name

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _read_errors(self._name):
            return int(self._stream.readinto(buffer))


@contextmanager
def _read_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each decompressor has errors of its own
        if isinstance(error, OSError) and error.errno is not None:
            raise unreadable(error, name) from error
        raise InputError(
            "the compressed file is cut short or damaged", "Copy or download it again", name
        ) from error


def _unicode_encoding(sample: bytes) -> str:
    """Code pages are not guessed: on Western text the guess is mostly a wrong one."""
    if (marked := json.detect_encoding(sample)) in ("utf-16", "utf-32"):  # by a byte order mark
        return marked
    if 0 not in sample or MODEL_OPENING.encode() in sample:
        return "utf_8"
    from charset_normalizer import from_bytes

    matches = from_bytes(sample, cp_isolation=_UNICODE, threshold=math.inf)
    # In the wrong byte order, a short text passes for one line of Chinese.
    fitting = (match for match in matches if ("\n" in str(match)) == (b"\n" in sample))
    return next((match.encoding for match in fitting), "utf_8")


def _lines(
    path: str | PathLike[str], given: str | None, compose: bool
) -> Generator[str, None, None]:
    name, warned = display_name(path), False
    with open_bytes(path) as stream:
        encoding = given or _unicode_encoding(stream.peek()[:_SAMPLE_LENGTH])
        # A file may be UTF-8 in all but a few bytes, as when it was joined from several.
        strays = _WINDOWS_1252 if not given and encoding == "utf_8" else {}
        misfit = f"the text is not {'UTF-8 or Windows-1252' if strays else encoding}"

        def repaired(line: str, number: int) -> str:
            nonlocal warned
            _check_is_text(line, name, number)
            if _SURROGATE.search(line):
                if _SURROGATE.search(line := line.translate(strays)):
                    raise NotTextError(misfit, _NAME_THE_ENCODING, name, number)
                if not warned:
                    warn(_NOT_UTF_8, name, number)
                    warned = True
            return line.lstrip("\ufeff")  # files joined with `cat` have one on later lines too

        text, first = io.TextIOWrapper(stream, encoding, "surrogateescape"), 1
        try:
            while chunk := text.read(_CHUNK_LENGTH) + text.readline(MAX_LINE_LENGTH + 1):
                split = chunk.removesuffix("\n").split("\n")
                lines = split if _is_sound(chunk) else map(repaired, split, count(first))
                if compose and not chunk.isascii():
                    lines = map(_nfc, lines, repeat(name), count(first))
                yield from lines
                first += len(split)
        except UnicodeError as error:
            raise NotTextError(misfit, _NAME_THE_ENCODING, name) from error


def _is_sound(chunk: str) -> bool:
    try:
        chunk.encode()  # the quickest search for stray bytes
    except UnicodeError:
        return False
    return "\0" not in chunk and "\ufeff" not in chunk and len(chunk) <= MAX_LINE_LENGTH


def _check_is_text(line: str, name: str, number: int) -> None:
    if "\0" in line:
        if MODEL_OPENING in line:
            raise model_for_text(name)
        raise NotTextError(
            "this is a binary file, not text",
            "Give a text file, plain or compressed with gzip, bzip2, xz or zstd. Unpack a zip or "
            "tar archive, and save a workbook as CSV. If it is text, check --encoding",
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
