"""The moves that build binary headed trees from left to right."""

from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from sys import intern
from typing import NamedTuple

from slm.trees.headed import LEFT, RIGHT, Forest, Label, adjoin, leaf, unary


class MoveKind(IntEnum):
    UNARY = 0
    ADJOIN_LEFT = 1  # keeps the left headword
    ADJOIN_RIGHT = 2


class Move(NamedTuple):
    kind: MoveKind
    label: Label

    def __str__(self) -> str:
        return f"{self.kind.name.lower().replace('_', '-')}({self.label})"


class Step(NamedTuple):
    """A word, its tag, and the constructor's moves after it, without the closing null."""

    word: str
    tag: str
    moves: tuple[Move, ...]


def derive(forest: Forest) -> list[Step]:
    """The one sequence of steps that builds this forest."""
    adjoins = {LEFT: MoveKind.ADJOIN_LEFT, RIGHT: MoveKind.ADJOIN_RIGHT}
    steps: list[tuple[str, str, list[tuple[MoveKind, Label]]]] = []
    for tree in forest:
        for node in tree.bottom_up():
            if node.children:
                kind = adjoins[node.head] if len(node.children) == 2 else MoveKind.UNARY
                steps[-1][2].append((kind, node.label))
            else:
                steps.append((node.word, node.label.chain[0], []))
    return [Step(intern(word), intern(tag), _shared(tuple(moves))) for word, tag, moves in steps]


# A treebank repeats a few thousand runs of moves, made of a few hundred moves: store each once.
_shared_move = lru_cache(maxsize=1 << 14)(Move)


@lru_cache(maxsize=1 << 16)
def _shared(moves: tuple[tuple[MoveKind, Label], ...]) -> tuple[Move, ...]:
    return tuple(_shared_move(kind, label) for kind, label in moves)


def build(steps: Iterable[Step]) -> Forest:
    """The forest that these steps leave on the stack. Raises ValueError at an illegal move."""
    stack: Forest = []
    for word, tag, moves in steps:
        stack.append(leaf(word, tag))
        for position, move in enumerate(moves):
            if move.kind == MoveKind.UNARY:
                if position > 0:
                    raise ValueError(f"{move} after {word!r} is not on a fresh leaf")
                stack[-1] = unary(move.label, stack[-1])
            elif len(stack) < 2:
                raise ValueError(f"{move} after {word!r} would take in the start of the sentence")
            else:
                head = LEFT if move.kind == MoveKind.ADJOIN_LEFT else RIGHT
                stack[-2:] = [adjoin(move.label, stack[-2], stack[-1], head)]
    return stack


def format_steps(steps: Iterable[Step]) -> str:
    """One line, as in `dogs/NNS unary(NP) null bark/VBP unary(VP) adjoin-right(S) null`."""
    return " ".join(
        " ".join([f"{word}/{tag}", *map(str, moves), "null"]) for word, tag, moves in steps
    )
