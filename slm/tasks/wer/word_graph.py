"""A transcript that may be read in several ways: sclite's alternatives, or a lattice."""

import re
from collections.abc import Callable, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from slm.data.text.characters import split_at_spaces

_NOTHING = "@"
_MARK_OR_WORD = re.compile(r"[{}/]|[^{}/]+")


class WordGraph(NamedTuple):
    """Arcs, each after every arc into its source. It runs from node 0 to the highest node."""

    sources: Sequence[int]
    targets: Sequence[int]
    words: Sequence[str]  # empty for an arc with no word

    @property
    def is_sequence(self) -> bool:
        """Whether it has one path, with a word on each arc."""
        return max(self.targets, default=0) == len(self.words) and all(self.words)

    @classmethod
    def of(cls, text: str) -> "WordGraph":
        words = split_at_spaces(text)
        return cls(range(len(words)), range(1, len(words) + 1), words)

    def respelled(self, spell: Callable[[str], str]) -> "WordGraph":
        """Each word may become several, or none."""
        if self.is_sequence:
            return WordGraph.of(spell(" ".join(self.words)))
        parts = [split_at_spaces(spell(word)) or [""] for word in self.words]
        steps: list[tuple[tuple[int, ...], ...]] = []
        for arc, (source, target) in enumerate(zip(self.sources, self.targets, strict=True)):
            # A new node is numbered just after its arc's source.
            inner = ((source, arc, at) for at in range(len(parts[arc]) - 1))
            steps += pairwise([(source,), *inner, (target,)])
        numbers = {node: number for number, node in enumerate(sorted(set(chain(*steps))))}
        sources, targets = ([numbers[step[end]] for step in steps] for end in (0, 1))
        return WordGraph(sources, targets, list(chain.from_iterable(parts)))

    @classmethod
    def with_alternatives(cls, text: str) -> "WordGraph":
        """Reads `{ a / b c / @ }`, nested or not. Raises ValueError if the braces do not pair."""
        sources: list[int] = []
        targets: list[int] = []
        words: list[str] = []
        node = 0  # where the next word starts
        loose: list[int] = []  # the arcs that end there, if it has yet to be numbered
        groups: list[tuple[int, list[int]]] = []  # each open group's start, and its loose arcs
        nodes = 0

        def join() -> int:
            nonlocal nodes
            if not loose:
                return node
            nodes += 1
            while loose:
                targets[loose.pop()] = nodes
            return nodes

        for token in _tokens(text):
            if token == "{":
                node = join()
                groups.append((node, []))
            elif groups and token in ("/", "}"):
                node, ends = groups[-1]
                ends += loose
                loose = groups.pop()[1] if token == "}" else []
            elif token == "}":
                raise ValueError("a brace closes that never opened")
            else:
                sources.append(join())
                loose = [len(words)]
                targets.append(0)
                words.append("" if token == _NOTHING else token)
        if groups:
            raise ValueError("a brace opens and never closes")
        join()
        return cls(sources, targets, words)


def _tokens(text: str) -> list[str]:
    """Inside braces the marks need no spaces around them. Outside, `and/or` is a word."""
    tokens: list[str] = []
    depth = 0
    for chunk in split_at_spaces(text):
        pieces = _MARK_OR_WORD.findall(chunk) if depth > 0 or chunk[0] == "{" else [chunk]
        depth += pieces.count("{") - pieces.count("}")
        tokens += pieces
    return tokens
