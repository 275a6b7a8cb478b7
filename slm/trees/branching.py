"""The walk that both kinds of tree share."""

from collections.abc import Sequence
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
