"""A treebank's trees, and the binary headed trees that a model's moves build. None recurses."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

TOP = "TOP"
OUTER_LABELS = frozenset({"", TOP, "ROOT", "VROOT", "S1"})
LEFT, RIGHT = 0, 1

Node = TypeVar("Node", bound="Branching")


class Branching:
    __slots__: tuple[str, ...] = ()
    children: Sequence[Any]

    def bottom_up(self: Node) -> list[Node]:
        """Children before their parents, left to right: the order in which moves build them."""
        order = []
        waiting = [self]
        while waiting:
            node = waiting.pop()
            order.append(node)
            waiting += node.children
        return order[::-1]

    def _flat(self) -> list[tuple[Any, ...]]:
        """Each node's fields, with its children counted."""
        names = [name for name in self.__slots__ if name != "children"]
        return [(len(node.children), *attrgetter(*names)(node)) for node in self.bottom_up()]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._flat() == other._flat()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._flat()}>"


class Tree(Branching):
    """A phrase, `Tree("NP", children)`, or a leaf, `Tree("NN", word="dog")`."""

    __slots__ = ("children", "label", "word")
    children: Sequence["Tree"]

    def __init__(self, label: str, children: Sequence["Tree"] = (), word: str = "") -> None:
        self.label = label
        self.children = children
        self.word = word

    def nodes(self) -> Iterator["Tree"]:
        """Parents before their children, left to right."""
        waiting = [self]
        while waiting:
            node = waiting.pop()
            yield node
            waiting += node.children[::-1]

    def leaves(self) -> list["Tree"]:
        return [node for node in self.nodes() if node.word]

    def words(self) -> list[str]:
        return [leaf.word for leaf in self.leaves()]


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
