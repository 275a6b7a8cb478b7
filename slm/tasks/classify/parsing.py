"""Makes binary trees over the user's own tokens: from text, whose parses are cached, or trees."""

import hashlib
import json
import math
import os
import re
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from slm.data.blocks import blocks
from slm.data.moves import MoveKind, Step
from slm.data.text.characters import VERSION, ZERO_WIDTH_SPACE, nfc, split_at_spaces, visible
from slm.data.text.segmentation import is_unsegmented, segment, split_sentences
from slm.data.text.tokeniser import Tokeniser
from slm.data.text.vocabulary import UNKNOWN, without_sentence_marks
from slm.data.trees.tree import OUTER_LABELS, Tree
from slm.io.errors import warn
from slm.io.progress import tick
from slm.lm.container import checksum
from slm.lm.storage import stored_form
from slm.lm.structured import StructuredModel
from slm.tasks.classify.examples import UNLABELLED, Document, DocumentBuilder, Examples
from slm.tasks.classify.labels import is_number, labelled, plain_label

LONGEST_PARSE = 80  # tokens; a longer sentence is parsed in equal pieces
_CHARACTERS_IN_A_WORD = 5
_BREAK = re.compile(r"<br\s*/?>|</?p>|\n\s*\n", re.IGNORECASE)
_OTHER_SPACE = re.compile(rf"[^\S\x00-\x7f]|{ZERO_WIDTH_SPACE}")
_CONTROL = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f]")
# Part of a cache's name. It must change whenever splitting or parsing gives other trees.
_CACHE_VERSION = 1
_SECONDS_TO_WAIT = 60

Text = str | Sequence[str]  # raw, or as sentences


def parse_texts(
    texts: Sequence[Text],
    parser: StructuredModel | None,
    cache_folder: Path | None = None,
    threads: int = 1,
    version: int = VERSION,
) -> Examples:
    """With no parser, the trees are balanced. `version` is that of the model's rules for text."""
    if version > 1:  # even if the parser's are older
        texts = [
            _shown(text) if isinstance(text, str) else list(map(_shown, text)) for text in texts
        ]
    if parser is None:
        tokeniser = Tokeniser.english(version)
        return Examples.of((_balanced(split_text(text, tokeniser)) for text in texts), [""])
    phrases = (move.label.chain[0] for move in parser.inventory.moves)
    names = list(dict.fromkeys(["", *parser.inventory.tags, *phrases]))
    categories = {name: number for number, name in enumerate(names)}
    cache = _ParseCache(cache_folder, parser_checksum(parser))

    def documents() -> Iterator[Document]:
        done = 0
        for block in blocks(texts, _rough_length):
            found = [
                each if each and _is_split_alike(text, each, parser.tokeniser) else None
                for text, each in zip(block, cache.find(block), strict=True)
            ]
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


def _shown(text: str) -> str:
    """As a reader sees it: with plain spaces, and nothing invisible."""
    return text if text.isascii() else visible(_OTHER_SPACE.sub(" ", text))


def _is_split_alike(text: Text, cached: Document, tokeniser: Tokeniser) -> bool:
    """Beyond ASCII, where sentences end depends on the versions of slm and of Unicode."""
    if not isinstance(text, str) or text.isascii():
        return True
    sentences = split_text(text, tokeniser)
    tokens = [token for sentence in sentences for token in sentence]
    return (tokens, list(map(len, sentences))) == (cached.tokens, cached.lengths.tolist())


def _rough_length(text: Text) -> int:
    return (len(text) if isinstance(text, str) else sum(map(len, text))) // _CHARACTERS_IN_A_WORD


def split_text(text: Text, tokeniser: Tokeniser) -> list[list[str]]:
    """The tokens of each sentence. A text or a given sentence with none is one unknown word."""

    def cleaned(raw: str) -> str:
        raw = nfc(_CONTROL.sub(" ", raw))
        return segment(raw, tokeniser.unspaced_words) if is_unsegmented(raw) else raw

    def tokens(chunks: list[str]) -> list[str]:
        by_chunk = tokeniser.split_chunks(without_sentence_marks(chunks))
        return [token for pieces in by_chunk for token in pieces]

    if not isinstance(text, str):
        given = (split_at_spaces(_BREAK.sub(" ", cleaned(each))) for each in text or [""])
        return [tokens(chunks) or [UNKNOWN] for chunks in given]
    paragraphs = _BREAK.split(cleaned(text))
    sentences = [tokens(chunks) for each in paragraphs for chunks in split_sentences(each)]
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


def tree_examples(trees: Iterable[Tree]) -> Examples:
    """The classes are the roots' labels, and the phrases' too if all are numbers."""
    names = {"": 0}
    documents = [_binarised(unwrapped(tree), names) for tree in trees]
    examples = Examples.of(documents, list(names))
    spelled = examples.category_names
    roots = [spelled[root] for root in examples.categories[examples.roots]]
    inner = {spelled[at] for at in np.unique(np.delete(examples.categories, examples.roots)) if at}
    # One label on every phrase is a filler, even if it is spelled like a class.
    has_phrases = len(inner) > 1 and not inner.isdisjoint(roots)
    is_scale = has_phrases and all(map(is_number, [*inner, *roots]))
    # Among many syntactic labels, one such as POS matches a class by chance.
    has_phrases &= is_scale or len(inner.difference(roots)) <= len(inner.intersection(roots))
    examples = labelled(examples, roots, inner if is_scale else ())
    numbers = {name: number for number, name in enumerate(examples.classes)}
    labels = np.array([numbers.get(name, UNLABELLED) for name in names], np.int32)
    # A composition may read categories, so they must not give the answer away.
    categories = np.where(labels[examples.categories] == UNLABELLED, examples.categories, 0)
    phrase_labels = labels[examples.categories] if has_phrases else None
    return replace(examples, categories=categories, phrase_labels=phrase_labels)


def _binarised(tree: Tree, names: dict[str, int]) -> Document:
    """A wide phrase branches to the right, and of a unary chain the top label counts."""
    builder = DocumentBuilder()
    has_words: list[bool] = []
    for node in tree.bottom_up():
        if is_word(node):
            builder.shift(node.word)
        first = len(has_words) - len(node.children)
        parts = sum(has_words[first:]) + is_word(node)
        has_words[first:] = [parts > 0]
        for _ in range(parts - 1):
            builder.join()
        if parts:
            builder.rename(names.setdefault(plain_label(node.label), len(names)))
    builder.end_sentence()
    return builder.document()


def unwrapped(tree: Tree) -> Tree:
    while tree.label in OUTER_LABELS and len(tree.children) == 1:
        tree = tree.children[0]
    return tree


def is_word(node: Tree) -> bool:
    return bool(node.word) and node.label not in ("-NONE-", "-DFL-")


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
            warn(
                f"parses are not cached ({error}). Delete it, or choose another cache folder.",
                self._path,
            )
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
