"""Turns text into binary trees over the user's own tokens, and caches the parses."""

import hashlib
import json
import logging
import math
import os
import re
import sqlite3
import unicodedata
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path

import numpy as np

from slm.data.blocks import blocks
from slm.data.moves import MoveKind, Step
from slm.data.text.characters import split_at_spaces
from slm.data.text.segmentation import is_unsegmented, segment, sentence_spans
from slm.data.text.tokeniser import Tokeniser
from slm.data.text.vocabulary import UNKNOWN, without_sentence_marks
from slm.lm.container import checksum
from slm.lm.storage import stored_form
from slm.lm.structured import StructuredModel
from slm.tasks.classify.examples import Document, DocumentBuilder, Examples

LONGEST_PARSE = 80  # tokens; a longer sentence is parsed in equal pieces
_CHARACTERS_IN_A_WORD = 5
_BREAK = re.compile(r"<br\s*/?>|</?p>|\n\s*\n", re.IGNORECASE)
# Stops that need no space after them, or that `sentence_spans` does not know.
_OTHER_STOP = re.compile(r"[。｡？！።။។۔։॥]+[」』”’）)]*")
_CONTROL = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f]")
# Part of a cache's name. It must change whenever splitting or parsing gives other trees.
_CACHE_VERSION = 1
_SECONDS_TO_WAIT = 60

Text = str | Sequence[str]  # raw, or as sentences

logger = logging.getLogger(__name__)


def parse_texts(
    texts: Sequence[Text],
    parser: StructuredModel | None,
    cache_folder: Path | None = None,
    threads: int = 1,
    tick: Callable[[str], None] = lambda message: None,
) -> Examples:
    """With no parser, the trees are balanced."""
    if parser is None:
        tokeniser = Tokeniser.english()
        return Examples.of((_balanced(split_text(text, tokeniser)) for text in texts), [""])
    phrases = (move.label.chain[0] for move in parser.inventory.moves)
    names = list(dict.fromkeys(["", *parser.inventory.tags, *phrases]))
    categories = {name: number for number, name in enumerate(names)}
    cache = _ParseCache(cache_folder, parser_checksum(parser))

    def documents() -> Iterator[Document]:
        done = 0
        for block in blocks(texts, _rough_length):
            found = cache.find(block)
            missing = [text for text, each in zip(block, found, strict=True) if each is None]
            parsed = list(_parsed(missing, parser, categories, threads)) if missing else []
            cache.add(missing, parsed)
            new = iter(parsed)
            yield from (each or next(new) for each in found)
            done += len(block)
            tick(f"{done:,} of {len(texts):,} texts parsed")

    return Examples.of(documents(), names)


def parser_checksum(parser: StructuredModel) -> str:
    return checksum(*stored_form(parser))


def _rough_length(text: Text) -> int:
    return (len(text) if isinstance(text, str) else sum(map(len, text))) // _CHARACTERS_IN_A_WORD


def split_text(text: Text, tokeniser: Tokeniser) -> list[list[str]]:
    """The tokens of each sentence. A text or a given sentence with none is one unknown word."""

    def cleaned(raw: str) -> str:
        raw = unicodedata.normalize("NFC", _CONTROL.sub(" ", raw))
        return segment(raw, tokeniser.unspaced_words) if is_unsegmented(raw) else raw

    def tokens(chunks: list[str]) -> list[str]:
        by_chunk = tokeniser.split_chunks(without_sentence_marks(chunks))
        return [token for pieces in by_chunk for token in pieces]

    if not isinstance(text, str):
        given = (split_at_spaces(_BREAK.sub(" ", cleaned(each))) for each in text or [""])
        return [tokens(chunks) or [UNKNOWN] for chunks in given]
    sentences = []
    for paragraph in _BREAK.split(_OTHER_STOP.sub("\\g<0>\n\n", cleaned(text))):
        chunks = split_at_spaces(paragraph)
        sentences += [tokens(chunks[span]) for span in sentence_spans(chunks)]
    return list(filter(None, sentences)) or [[UNKNOWN]]


def _balanced(sentences: list[list[str]]) -> Document:
    builder = DocumentBuilder()
    for tokens in sentences:
        builder.add_balanced(tokens)
        builder.end_sentence()
    return builder.document()


def _pieces(tokens: list[str]) -> list[list[str]]:
    count = math.ceil(len(tokens) / LONGEST_PARSE)
    cuts = (len(tokens) * number // count for number in range(count + 1))
    return [tokens[start:end] for start, end in pairwise(cuts)]


def _parsed(
    texts: Sequence[Text], parser: StructuredModel, categories: dict[str, int], threads: int
) -> Iterator[Document]:
    documents = [list(map(_pieces, split_text(text, parser.tokeniser))) for text in texts]
    pieces = (piece for document in documents for sentence in document for piece in sentence)
    parses = iter(parser.parse(list(map(parser.normaliser.tokens, pieces)), 1, threads))
    for document in documents:
        builder = DocumentBuilder()
        for sentence in document:
            for piece in sentence:
                is_read = [parser.normaliser.token(token) is not None for token in piece]
                _follow(builder, piece, is_read, iter(next(parses)[0].steps), categories)
            builder.end_sentence()
        yield builder.document()


def _follow(
    builder: DocumentBuilder,
    tokens: list[str],
    is_read: list[bool],
    steps: Iterator[Step],
    categories: dict[str, int],
) -> None:
    """A mark that the parser does not read joins the largest phrase that ends before it."""
    category = 0
    for at, token in enumerate(tokens):
        if not is_read[at]:
            builder.shift(token)
            if at:
                builder.join(category)
            continue
        step = next(steps)
        category = categories[step.tag]
        builder.shift(token, category)
        for kind, label in step.moves:
            category = categories[label.chain[0]]
            if kind != MoveKind.UNARY:
                builder.join(category)


def default_cache_folder() -> Path:
    if chosen := os.environ.get("SLM_CACHE"):
        return Path(chosen)
    # Unlike Path.home, this does not fail for a user who has no home.
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "slm")  # noqa: PTH111


class _ParseCache:
    """An SQLite file for each parser, which processes may share.

    One that cannot be used costs a warning, and the time to parse again.
    """

    def __init__(self, folder: Path | None, parser: str) -> None:
        self._path = folder and folder / f"parses-{_CACHE_VERSION}-{parser[:24]}.sqlite"

    def find(self, texts: Sequence[Text]) -> list[Document | None]:
        with self._warning_of_failure():
            if self._path:
                with _opened(self._path) as database:
                    query = "SELECT parse FROM parses WHERE key = ?"
                    rows = [database.execute(query, [_key(text)]).fetchone() for text in texts]
                return [row and _unpacked(row[0]) for row in rows]
        return [None] * len(texts)

    def add(self, texts: Sequence[Text], documents: Sequence[Document]) -> None:
        if self._path and texts:
            rows = zip(map(_key, texts), map(_packed, documents), strict=True)
            with self._warning_of_failure(), _opened(self._path) as database:
                database.executemany("INSERT OR REPLACE INTO parses VALUES (?, ?)", list(rows))

    @contextmanager
    def _warning_of_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, zlib.error) as error:
            message = "%s: parses are not cached (%s). Delete it, or give another --cache."
            logger.warning(message, self._path, error)
            self._path = None


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path, timeout=_SECONDS_TO_WAIT)) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS parses (key PRIMARY KEY, parse)")
        yield database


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
