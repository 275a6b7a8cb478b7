"""Binary headed trees: what the model's moves build. Nothing here recurses."""

from functools import lru_cache
from typing import NamedTuple

from slm.data.trees.tree import Branching

LEFT, RIGHT = 0, 1


class Label(NamedTuple):
    """A unary chain of labels, top first. A primed node is only part of a phrase."""

    chain: tuple[str, ...]
    primed: bool = False

    def __str__(self) -> str:
        return "+".join(self.chain) + "'" * self.primed


class HeadedTree(Branching):
    """A leaf, whose label is its tag; a unary node over a leaf; or a node with two children.

    `word` is the headword, and `head` the index of the child that it came from.
    """

    __slots__ = ("children", "head", "label", "word")
    children: tuple["HeadedTree", ...]

    def __init__(
        self, label: Label, word: str, children: tuple["HeadedTree", ...] = (), head: int = LEFT
    ) -> None:
        self.label = label
        self.word = word
        self.children = children
        self.head = head

    def _flat(self) -> list[tuple[Label, str, int, int]]:
        return [(node.label, node.word, len(node.children), node.head) for node in self.bottom_up()]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, HeadedTree) and self._flat() == other._flat()

    def __repr__(self) -> str:
        nodes = (f"{label}[{word}]/{arity}" for label, word, arity, _ in self._flat())
        return f"<HeadedTree {' '.join(nodes)}>"


Forest = list[HeadedTree]


@lru_cache(maxsize=1 << 14)
def simple_label(name: str, primed: bool = False) -> Label:
    return Label((name,), primed)


def leaf(word: str, tag: str) -> HeadedTree:
    return HeadedTree(simple_label(tag), word)


def unary(label: Label, child: HeadedTree) -> HeadedTree:
    return HeadedTree(label, child.word, (child,))


def adjoin(label: Label, left: HeadedTree, right: HeadedTree, head: int) -> HeadedTree:
    return HeadedTree(label, left.word if head == LEFT else right.word, (left, right), head)
