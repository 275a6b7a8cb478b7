"""Cuts a stream of sentences into blocks: large enough for threads, small enough for memory."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Entry = TypeVar("Entry")

BLOCK_TOKENS = 50_000


def blocks(entries: Iterable[Entry], words: Callable[[Entry], int]) -> Iterator[list[Entry]]:
    block, tokens = [], 0
    for entry in entries:
        block.append(entry)
        tokens += words(entry) + 1
        if tokens >= BLOCK_TOKENS:
            yield block
            block, tokens = [], 0
    if block:
        yield block
