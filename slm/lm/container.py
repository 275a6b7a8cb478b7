"""A model file's outer form: safetensors, with a format version and a checksum in its header."""

import hashlib
import json
import mmap
from collections.abc import Iterator, Mapping, Sequence
from itertools import filterfalse
from os import PathLike
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from slm.io import atomic_output, check_writable, is_stream
from slm.io.errors import ModelFileError, OutputError
from slm.io.text import MODEL_OPENING

FORMAT_VERSION = 2
# One key: safetensors writes several in no fixed order, and equal models should be equal files.
_KEY = "slm"
_OPENING = MODEL_OPENING.encode()
_LENGTH_BYTES = 8
MOST_HEADER_BYTES = 99_000_000  # safetensors allows 100 million, with the arrays' names
_DEEPEST = 100  # levels of JSON, so that nothing that walks a header runs out of stack
RESTORE = "Copy it again from its source, or train it again"
# NumPy has no attribute for some of safetensors' types.
_DAMAGE = (
    SafetensorError,
    OSError,
    ValueError,
    KeyError,
    TypeError,
    AttributeError,
    RecursionError,
)

_ID_ARRAYS = ("class_of", "parents", "symbols", "starts", "outcomes")
# An n-gram table is mapped, and has a checksum for each block in place of the file's one.
TABLE, SUMS = "table", "table_sums"
_TYPES = {**dict.fromkeys(_ID_ARRAYS, np.int32), TABLE: np.uint8, SUMS: np.uint64}
_LEAST_MAPPED = 1 << 20  # bytes; each mapping holds a file open
_PAGE = 4096
_BYTES_AT_ONCE = 1 << 22

Arrays = Mapping[str, NDArray[Any]]


class Stored(NamedTuple):
    """A model, or any other result, as JSON and named arrays."""

    fields: dict[str, Any]
    arrays: Arrays


class UnknownKindError(LookupError):
    """A later version wrote this part."""


def prefixed(parts: Mapping[str, Arrays]) -> Arrays:
    return {f"{part}.{name}": array for part in parts for name, array in parts[part].items()}


def unprefixed(arrays: Arrays, part: str) -> Arrays:
    prefix = f"{part}."
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


def check_array_types(arrays: Arrays) -> None:
    for name, array in arrays.items():
        kind = _TYPES.get(name.rpartition(".")[2])
        if array.dtype != (kind or np.float32) or (kind and array.ndim != 1):
            raise TypeError(f"{name} is the wrong kind of array")


def checked_words(words: Any) -> list[str]:
    if not isinstance(words, list | tuple):
        raise TypeError("the words are not a list")
    "".join(words).encode()  # which finds out all that is not text
    return list(words)


def write_container(path: str | PathLike[str], model: Mapping[str, Any], arrays: Arrays) -> None:
    if _is_too_deep(model):
        raise OutputError("the mixtures are nested too deeply", "Mix the members at one go", path)
    header = {
        "format_version": FORMAT_VERSION,
        "checksum": checksum(model, arrays),
        "model": model,
    }
    text = json.dumps(header, separators=(",", ":"))
    # It is stored as a JSON string, so its quotes and backslashes are escaped again.
    if len(text) + text.count('"') + text.count("\\") > MOST_HEADER_BYTES:
        raise OutputError(
            "the vocabulary is too large for an .slm file",
            "Write an n-gram model as MODEL.arpa, or list fewer words with --vocab",
            path,
        )
    with atomic_output(path) as stream:
        stream.writelines(_as_safetensors(text, arrays))


def _is_table(name: str) -> bool:
    return name.rpartition(".")[2] == TABLE


def _as_safetensors(metadata: str, arrays: Arrays) -> Iterator[Any]:
    """The library would hold the whole file in memory, twice. Tables come first, on a page."""
    names = sorted(arrays, key=lambda name: (not _is_table(name), -arrays[name].itemsize, name))
    index: dict[str, Any] = {"__metadata__": {_KEY: metadata}}
    end = 0
    for name in names:
        array, start, end = arrays[name], end, end + arrays[name].nbytes
        kind = "BOOL" if array.dtype == bool else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        index[name] = {"dtype": kind, "shape": array.shape, "data_offsets": [start, end]}
    header = json.dumps(index, separators=(",", ":")).encode()
    header += b" " * (-(len(header) + _LENGTH_BYTES) % (_PAGE if end > _LEAST_MAPPED else 8))
    yield len(header).to_bytes(_LENGTH_BYTES, "little") + header
    for name in names:
        data = arrays[name].ravel().view(np.uint8)
        for start in range(0, len(data), _BYTES_AT_ONCE):
            yield data[start : start + _BYTES_AT_ONCE].data
            release(arrays[name])


def mapped(file: IO[bytes], start: int, size: int) -> NDArray[np.uint8]:
    """It outlasts the open file, and processes that map one file share its memory."""
    if size >= _LEAST_MAPPED:
        return np.memmap(file, np.uint8, "r", start, size)
    file.seek(start)
    return np.frombuffer(file.read(size), np.uint8)


def release(array: NDArray[Any]) -> None:
    """So that a pass over a mapped array does not leave it all in this process's memory."""
    if isinstance(array.base, mmap.mmap):
        array.base.madvise(mmap.MADV_DONTNEED)


def _tables(path: str | PathLike[str], names: Sequence[str]) -> Arrays:
    """The library has checked that they lie within the file."""
    with Path(path).open("rb") as file:
        length = int.from_bytes(file.read(_LENGTH_BYTES), "little")
        index = json.loads(file.read(length)) if names else {}
        places = {name: index[name]["data_offsets"] for name in names}
        first = _LENGTH_BYTES + length
        return {name: mapped(file, first + at, end - at) for name, (at, end) in places.items()}


def read_container(path: str | PathLike[str]) -> Stored:
    """Refuses a file that is not whole, or is from a later version."""
    if not opens_as_model(path):
        raise ModelFileError(
            "this is not an slm model, or its start is damaged",
            "Give an uncompressed file that `slm train` wrote, before any other file",
            path,
        )
    try:
        with safe_open(path, framework="numpy") as stored:
            header = json.loads(stored.metadata()[_KEY])
            if header["format_version"] > FORMAT_VERSION:
                raise ModelFileError(
                    f"the model has format version {header['format_version']}, "
                    f"and this slm reads up to {FORMAT_VERSION}",
                    "Upgrade slm",
                    path,
                )
            if _is_too_deep(header["model"]):
                raise ValueError("its header is nested too deeply")
            names = stored.keys()
            arrays = {name: stored.get_tensor(name) for name in names if not _is_table(name)}
        arrays |= _tables(path, list(filter(_is_table, names)))
        intact = header["checksum"] == checksum(header["model"], arrays)
    except _DAMAGE as error:
        raise ModelFileError(
            f"the model is truncated or damaged ({error})", RESTORE, path
        ) from None
    if not intact:
        raise ModelFileError("the model is damaged: its checksum does not match", RESTORE, path)
    return Stored(header["model"], arrays)


def format_version(path: str | PathLike[str]) -> int:
    """Of a file that has been read."""
    with safe_open(path, framework="numpy") as stored:
        return int(json.loads(stored.metadata()[_KEY])["format_version"])


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(_DEEPEST):
        level = [
            inner
            for outer in level
            if isinstance(outer, dict | list | tuple)
            for inner in (outer.values() if isinstance(outer, dict) else outer)
        ]
    return bool(level)


def check_destination(path: str | PathLike[str]) -> None:
    """Refuses, before any long work, a path where a model cannot or should not go."""
    file = Path(path)
    if is_stream(path):
        raise OutputError("a model cannot be written to a stream", "Give the name of a file", path)
    check_writable(path)
    # After `-o trees/*.mrg`, the "model" is the first of the user's trees.
    is_occupied = file.is_file() and file.stat().st_size > 0
    if is_occupied and file.suffix != ".slm" and not opens_as_model(path):
        raise OutputError(
            "this file exists and is not a model", "Choose another path, or delete it first", path
        )


def opens_as_model(path: str | PathLike[str]) -> bool:
    return first_bytes(path, _LENGTH_BYTES + len(_OPENING))[_LENGTH_BYTES:] == _OPENING


def first_bytes(path: str | PathLike[str], count: int) -> bytes:
    try:
        with Path(path).open("rb") as stream:
            return stream.read(count)
    except OSError as error:
        raise ModelFileError(
            f"the model cannot be read ({error.strerror})", "Check the path", path
        ) from None


def checksum(model: Mapping[str, Any], arrays: Arrays) -> str:
    layout = {name: [array.dtype.name, array.shape] for name, array in arrays.items()}
    digest = hashlib.sha256(json.dumps([model, layout], sort_keys=True).encode())
    for name in filterfalse(_is_table, sorted(arrays)):
        digest.update(arrays[name].ravel().data)
    return digest.hexdigest()
