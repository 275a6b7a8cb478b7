"""Trees as a treebank has them. Nothing here recurses, so depth is no limit."""

from collections.abc import Iterator, Sequence

from slm.trees.branching import Branching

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
