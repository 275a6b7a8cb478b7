"""Strips a treebank's tree down to words, tags and phrase labels."""

import re
from functools import lru_cache

from slm.text.normaliser import Normaliser, cached_token_function
from slm.trees.tree import OUTER_LABELS, TOP, Tree

_NOT_TEXT = frozenset({"-NONE-", "CODE", "ID"})
_UNLABELLED = "X"  # Penn's label for a phrase of unknown kind
# A label that starts with a hyphen (-LRB-) runs to the next; ADVP|PRT keeps its first choice.
_CATEGORY = re.compile(r"-[^-]+-|.[^-=|]*")


def text_leaves(tree: Tree) -> list[Tree]:
    """The leaves that are words of the sentence, not traces or metadata."""
    return [node for node in _text_nodes(tree) if node.word][::-1]


def clean(tree: Tree, normaliser: Normaliser) -> Tree:
    """The tree under TOP, with normalised words, bare labels and no empty phrases."""
    normalise = cached_token_function(normaliser)
    cleaned: dict[int, Tree] = {}
    for node in reversed(_text_nodes(tree)):
        if node.word:
            if word := normalise(node.word):
                cleaned[id(node)] = Tree(_category(node.label), (), word)
        elif children := [cleaned[key] for key in map(id, node.children) if key in cleaned]:
            label = node.label or (TOP if node is tree else _UNLABELLED)
            cleaned[id(node)] = Tree(_category(label), children)
    tops = [cleaned[id(tree)]] if id(tree) in cleaned else []
    while len(tops) == 1 and tops[0].children and tops[0].label in OUTER_LABELS:
        tops = list(tops[0].children)
    return Tree(TOP, tops)


def _text_nodes(tree: Tree) -> list[Tree]:
    """Parents before their children, right to left."""
    nodes = []
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        if node.label not in _NOT_TEXT:
            nodes.append(node)
            waiting += node.children
    return nodes


@lru_cache(maxsize=1 << 14)
def _category(label: str) -> str:
    return str(_CATEGORY.findall(label)[0])
