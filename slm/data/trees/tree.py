"""The walk that both kinds of tree share."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

Node = TypeVar("Node", bound="Branching")


class Branching:
    __slots__ = ()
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


TOP = "TOP"
OUTER_LABELS = frozenset({"", TOP, "ROOT", "VROOT", "S1"})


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

    def _flat(self) -> list[tuple[str, str | int]]:
        return [(node.label, node.word or len(node.children)) for node in self.nodes()]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tree) and self._flat() == other._flat()

    def __repr__(self) -> str:
        return f"<Tree {' '.join(f'{label}/{content}' for label, content in self._flat())}>"
