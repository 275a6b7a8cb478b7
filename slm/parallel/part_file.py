"""A part's file: a header, a record for each piece, and a checksum. It is streamed both ways."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from safetensors.numpy import load, save

from slm.io import atomic_output
from slm.io.errors import InputError
from slm.lm.stored_forms import Stored

FORMAT_VERSION = 1
_MAGIC = b"slm part\n"
_CHECKSUM_BYTES = 65  # a line of hex digits
_CHUNK_BYTES = 1 << 20

Record = tuple[str, Stored]  # a digest of the piece, and its answer


def write_part(path: Path, header: Mapping[str, Any], records: Iterable[Record]) -> int:
    """The number of records."""
    checksum, count = hashlib.sha256(), 0
    with atomic_output(path) as stream:

        def write(content: bytes) -> None:
            checksum.update(content)
            stream.write(content)

        write(_MAGIC + _line({"format_version": FORMAT_VERSION, **header}))
        for piece, (fields, arrays) in records:
            content = save(dict(arrays))
            write(_line({"piece": piece, "fields": fields, "bytes": len(content)}) + content)
            count += 1
        stream.write(f"{checksum.hexdigest()}\n".encode())
    return count


def _line(value: Mapping[str, Any]) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode() + b"\n"


class PartReader:
    """Making one checks the whole file. It holds none open, as there may be thousands."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._end = path.stat().st_size - _CHECKSUM_BYTES
        with path.open("rb") as stream:
            is_part = stream.read(len(_MAGIC)) == _MAGIC
            try:
                self.header: dict[str, Any] = json.loads(stream.readline() if is_part else b"")
                is_later = self.header["format_version"] > FORMAT_VERSION
            except (ValueError, LookupError, TypeError):
                raise self._damaged() from None
            self._position = stream.tell()
        if is_later:
            raise InputError(
                f"the part has format version {self.header['format_version']}, "
                f"and this slm reads up to {FORMAT_VERSION}",
                "Upgrade slm",
                path,
            )
        if not self._is_whole():
            raise self._damaged()

    @property
    def is_spent(self) -> bool:
        return self._position >= self._end

    def read(self) -> Record:
        with self.path.open("rb") as stream:
            stream.seek(self._position)
            record = json.loads(stream.readline())
            arrays = load(stream.read(record["bytes"]))
            self._position = stream.tell()
        return record["piece"], Stored(record["fields"], arrays)

    def _is_whole(self) -> bool:
        checksum = hashlib.sha256()
        with self.path.open("rb") as stream:
            for start in range(0, self._end, _CHUNK_BYTES):
                checksum.update(stream.read(min(_CHUNK_BYTES, self._end - start)))
            return stream.read() == f"{checksum.hexdigest()}\n".encode()

    def _damaged(self) -> InputError:
        return InputError(
            "this part is truncated or damaged", "Copy it again, or run its job again", self.path
        )
