"""Turns text into binary trees over the user's own tokens."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from slm.data.blocks import blocks
from slm.data.moves import MoveKind, Step
from slm.data.text.tokeniser import Tokeniser
from slm.data.text.vocabulary import UNKNOWN
from slm.lm.container import checksum
from slm.lm.stored_forms import stored_form
from slm.lm.structured import StructuredModel
from slm.tasks.classify.building import Builder
from slm.tasks.classify.cache import ParseCache, Text
from slm.tasks.classify.examples import Document, Examples
from slm.tasks.classify.splitting import split_document, split_sentence

LONGEST_PARSE = 80  # tokens; a longer sentence is parsed in equal pieces
_CHARACTERS_IN_A_WORD = 5


def parse_texts(
    texts: Sequence[Text],
    parser: StructuredModel | None,
    cache: Path | None = None,
    threads: int = 1,
    report: Callable[[str], None] = lambda message: None,
) -> Examples:
    """With no parser, the trees are balanced. A text with no tokens is one unknown word."""
    if parser is None:
        tokeniser = Tokeniser.english()
        return Examples.of((_balanced(_sentences(text, tokeniser)) for text in texts), [""])
    phrases = (move.label.chain[0] for move in parser.inventory.moves)
    names = list(dict.fromkeys(["", *parser.inventory.tags, *phrases]))
    categories = {name: number for number, name in enumerate(names)}
    stored = ParseCache(cache, checksum(*stored_form(parser)))

    def documents() -> Iterator[Document]:
        done = 0
        for block in blocks(texts, _rough_length):
            found = stored.find(block)
            if missing := [at for at in range(len(block)) if at not in found]:
                parsed = _parsed([block[at] for at in missing], parser, categories, threads)
                new = dict(zip(missing, parsed, strict=True))
                stored.add(block, new)
                found |= new
            yield from (found[at] for at in range(len(block)))
            done += len(block)
            report(f"{done:,} of {len(texts):,} texts parsed")

    return Examples.of(documents(), names)


def _rough_length(text: Text) -> int:
    return (len(text) if isinstance(text, str) else sum(map(len, text))) // _CHARACTERS_IN_A_WORD


def _sentences(text: Text, tokeniser: Tokeniser) -> list[list[str]]:
    if isinstance(text, str):
        return split_document(text, tokeniser) or [[UNKNOWN]]
    return [split_sentence(sentence, tokeniser) or [UNKNOWN] for sentence in text or [""]]


def _balanced(sentences: list[list[str]]) -> Document:
    builder = Builder()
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
    documents = [list(map(_pieces, _sentences(text, parser.tokeniser))) for text in texts]
    pieces = (piece for document in documents for sentence in document for piece in sentence)
    parses = iter(parser.parse(list(map(parser.normaliser.tokens, pieces)), 1, threads))
    for document in documents:
        builder = Builder()
        for sentence in document:
            for piece in sentence:
                is_read = [parser.normaliser.token(token) is not None for token in piece]
                _follow(builder, piece, is_read, iter(next(parses)[0].steps), categories)
            builder.end_sentence()
        yield builder.document()


def _follow(
    builder: Builder,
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
