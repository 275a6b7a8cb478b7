"""`--shard` answers every Nth piece into a part. The merge reads each answer from its part.

A part is a header, a record for each piece, and a checksum. It is streamed both ways.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from safetensors.numpy import load, save

from slm._core.kernels import instruction_set
from slm.io import atomic_output, check_writable, is_stream, make_folder
from slm.io.errors import InputError, first_few
from slm.io.progress import tick
from slm.io.resources import model_file
from slm.lm.container import Stored
from slm.lm.references import file_digest
from slm.parallel.jobs import Answer, Job, Key, Models, Piece, Runner, warn_of_other_kernels

FORMAT_VERSION = 1
_MAGIC = b"slm part\n"
_CHECKSUM_BYTES = 65  # a line of hex digits
_CHUNK_BYTES = 1 << 20
_SUFFIX = ".part"
_MOST_LISTED = 20
_REPEAT = "Give the jobs and the merge the same model, input and flags"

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


class Shard(NamedTuple):
    number: int  # from 1
    of: int

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"


@dataclass
class PartWritten(Exception):
    """Ends the command: what it would do with the answers is left to the merge."""

    path: Path
    pieces: int


class _WithParts(Runner):
    def __init__(self, live: Runner, folder: Path, model_paths: Sequence[str]) -> None:
        for path in filter(is_stream, model_paths):
            raise InputError("parts cannot be matched to a piped model", "Give its file", path)
        self._live, self._folder, self._model_paths = live, folder, model_paths
        self.threads = live.threads

    @property
    def live(self) -> Runner:
        return self._live

    def cores(self) -> int:
        return self._live.cores()

    def _origin(self, job: Job[Any, Any], models: Models) -> dict[str, Any]:
        """What all the parts of one run have in common."""
        settings = asdict(job) | {"search": [model.method for model in models]}  # type: ignore[call-overload]
        return {
            "job": job.NAME,
            "models": [file_digest(Path(model_file(path))) for path in self._model_paths],
            "settings": json.loads(json.dumps(settings)),
        }


def _digest(job: Job[Piece, Any], piece: Piece) -> str:
    return hashlib.sha256(json.dumps(job.content(piece)).encode()).hexdigest()


class ShardWriter(_WithParts):
    def __init__(
        self, live: Runner, folder: Path, model_paths: Sequence[str], shard: Shard
    ) -> None:
        super().__init__(live, folder, model_paths)
        self._shard = shard
        self._path = folder / f"{shard.number}-of-{shard.of}{_SUFFIX}"
        make_folder(folder)
        check_writable(self._path)

    def map(
        self, job: Job[Piece, Answer], models: Models, pieces: Iterable[tuple[Key, Piece | None]]
    ) -> Iterator[tuple[Key, Answer]]:
        def records() -> Iterator[Record]:
            mine = islice(pieces, self._shard.number - 1, None, self._shard.of)
            named = ((_digest(job, piece), piece) for _, piece in mine if piece is not None)
            for count, (digest, answer) in enumerate(self.live.map(job, models, named), 1):
                yield digest, job.stored(answer)
                tick(f"Shard {self._shard}: {count:,} pieces done")

        header = {"share": self._shard, "isa": instruction_set(), **self._origin(job, models)}
        raise PartWritten(self._path, write_part(self._path, header, records()))


class ShardMerger(_WithParts):
    """Making one checks that the folder has each shard once, and whole."""

    def __init__(self, live: Runner, folder: Path, model_paths: Sequence[str]) -> None:
        super().__init__(live, folder, model_paths)
        self._parts = _whole_set(folder)

    def map(
        self, job: Job[Piece, Answer], models: Models, pieces: Iterable[tuple[Key, Piece | None]]
    ) -> Iterator[tuple[Key, Answer]]:
        self._check_origin(self._origin(job, models))
        for number, (key, piece) in enumerate(pieces):
            part = self._parts[number % len(self._parts)]
            if part.is_spent:
                raise InputError("this part is from another, shorter input", _REPEAT, part.path)
            digest, stored = part.read()
            if piece is None:
                continue
            if digest != _digest(job, piece):
                raise InputError(
                    "this part is from another input, or one read with other flags",
                    _REPEAT,
                    part.path,
                )
            yield key, job.restored(stored)
        for part in self._parts:
            if not part.is_spent:
                raise InputError("this part is from another, longer input", _REPEAT, part.path)

    def _check_origin(self, origin: dict[str, Any]) -> None:
        for field, wanted in origin.items():
            if odd := [part for part in self._parts if part.header[field] != wanted]:
                names = first_few([part.path.name for part in odd], _MOST_LISTED)
                difference = _difference(field, odd[0].header[field], wanted)
                raise InputError(f"{names} came from {difference}", _REPEAT, self._folder)
        if odd := [part for part in self._parts if part.header["isa"] != instruction_set()]:
            names = first_few([part.path.name for part in odd], _MOST_LISTED)
            warn_of_other_kernels(names, odd[0].header["isa"], "every job")


def _difference(field: str, theirs: Any, ours: Any) -> str:
    if field == "job":
        return f"`slm {theirs}`, and this is `slm {ours}`"
    if field == "models":
        return "another model"
    name = next(name for name in {**ours, **theirs} if theirs.get(name) != ours.get(name))
    there, here = json.dumps(theirs.get(name)), json.dumps(ours.get(name))
    return f"other settings: {name} was {there}, and is {here} here"


def _whole_set(folder: Path) -> list[PartReader]:
    """By shard."""
    parts = list(map(PartReader, sorted(folder.glob(f"[!.]*{_SUFFIX}"))))
    if not parts:
        raise InputError(
            "there are no parts here", "Run this command with --shard I/N first", folder
        )
    found: dict[Shard, PartReader] = {}
    shards = parts[0].header["share"][1]
    for part in parts:
        shard = Shard(*part.header["share"])
        if shard.of != shards:
            raise InputError(
                f"{parts[0].path.name} is one of {shards}, and {part.path.name} of {shard.of}",
                "Keep each run's parts in a folder of their own",
                folder,
            )
        if (first := found.setdefault(shard, part)) is not part:
            raise InputError(
                f"{first.path.name} and {part.path.name} are both shard {shard}",
                "Remove one",
                folder,
            )
    wanted = [Shard(number, shards) for number in range(1, shards + 1)]
    if missing := [str(shard) for shard in wanted if shard not in found]:
        raise InputError(
            f"there is no part for --shard {first_few(missing, _MOST_LISTED)}",
            "Run those jobs, or wait for them",
            folder,
        )
    return [found[shard] for shard in wanted]
