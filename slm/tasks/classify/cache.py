"""Keeps parsed documents on disk, in an SQLite file for each parser, which processes may share."""

import hashlib
import json
import logging
import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from slm.tasks.classify.examples import Document

# Part of a file's name. It must change whenever splitting or parsing gives other trees.
_VERSION = 1
_SECONDS_TO_WAIT = 60

Text = str | Sequence[str]  # raw, or as sentences

logger = logging.getLogger(__name__)


def default_cache_folder() -> Path:
    if chosen := os.environ.get("SLM_CACHE"):
        return Path(chosen)
    # Unlike Path.home, this does not fail for a user who has no home.
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "slm")  # noqa: PTH111


class ParseCache:
    """One that cannot be used costs a warning, and the time to parse again."""

    def __init__(self, folder: Path | None, parser_checksum: str) -> None:
        self._path = folder and folder / f"parses-{_VERSION}-{parser_checksum[:24]}.sqlite"

    def find(self, texts: Sequence[Text]) -> dict[int, Document]:
        """By position, those that are there."""
        found = {}
        with self._opened() as database:
            for at, text in enumerate(texts if database else ()):
                assert database
                query = database.execute("SELECT parse FROM parses WHERE key = ?", [_key(text)])
                if row := query.fetchone():
                    found[at] = _unpacked(row[0])
        return found

    def add(self, texts: Sequence[Text], documents: Mapping[int, Document]) -> None:
        with self._opened() as database:
            if database:
                rows = [(_key(texts[at]), _packed(each)) for at, each in documents.items()]
                database.executemany("INSERT OR REPLACE INTO parses VALUES (?, ?)", rows)

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection | None]:
        has_yielded = False
        try:
            if self._path:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                connection = sqlite3.connect(self._path, timeout=_SECONDS_TO_WAIT)
                with closing(connection) as database, database:
                    database.execute("CREATE TABLE IF NOT EXISTS parses (key PRIMARY KEY, parse)")
                    has_yielded = True
                    yield database
        except (OSError, sqlite3.Error, zlib.error) as error:
            logger.warning(
                "%s: parses are not cached (%s). Delete it, or give another --cache.",
                self._path,
                error,
            )
            self._path = None
        if not has_yielded:
            yield None


def _key(text: Text) -> bytes:
    return hashlib.sha256(json.dumps(text).encode()).digest()[:16]


def _packed(document: Document) -> bytes:
    tokens, lengths, children, categories = document
    numbers = np.concatenate([[len(lengths)], lengths, children.ravel(), categories])
    return zlib.compress(json.dumps(tokens).encode() + b"\n" + numbers.astype("<i4").tobytes(), 1)


def _unpacked(packed: bytes) -> Document:
    spelled, _, rest = zlib.decompress(packed).partition(b"\n")
    tokens, numbers = json.loads(spelled), np.frombuffer(rest, "<i4").astype(np.int32)
    first = 1 + int(numbers[0])
    end = first + 2 * (len(tokens) - int(numbers[0]))
    return Document(tokens, numbers[1:first], numbers[first:end].reshape(-1, 2), numbers[end:])
