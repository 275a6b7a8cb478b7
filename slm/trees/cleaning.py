"""Strips a treebank's tree down to words, tags and phrase labels."""

import re
from functools import lru_cache

from slm.text.normaliser import Normaliser, cached_token_function
from slm.trees.tree import OUTER_LABELS, TOP, Tree

_NOT_TEXT = frozenset({"-NONE-", "CODE", "ID"})
_UNLABELLED = "X"  # Penn's label for a phrase of unknown kind
# A label that starts with a hyphen (-LRB-) runs to the next; ADVP|PRT keeps its first choice.
_CATEGORY = re.compile(r"-[^-]+-|.[^-=|]*")


def text_forms(tree: Tree) -> list[str]:
    """The sentence's tokens as written, without traces and metadata."""
    forms = []
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        if node.label in _NOT_TEXT:
            continue
        if node.word:
            forms.append(node.word)
        else:
            waiting += node.children
    return forms[::-1]


def clean(tree: Tree, normaliser: Normaliser) -> Tree:
    """The tree under TOP, with normalised words, bare labels and no empty phrases."""
    normalise = cached_token_function(normaliser)
    tops: list[Tree] = []
    # Each open phrase: its label, its children still to visit, and those kept so far.
    path = [(TOP, iter(tree.children if not tree.label else [tree]), tops)]
    while path:
        label, unvisited, kept = path[-1]
        for node in unvisited:
            if node.label in _NOT_TEXT:
                continue
            if not node.word:
                path.append((node.label or _UNLABELLED, iter(node.children), []))
                break
            if word := normalise(node.word):
                kept.append(Tree(_category(node.label), (), word))
        else:
            path.pop()
            if kept and path:
                path[-1][2].append(Tree(_category(label), kept))
    while len(tops) == 1 and tops[0].children and tops[0].label in OUTER_LABELS:
        tops = list(tops[0].children)
    return Tree(TOP, tops)


@lru_cache(maxsize=1 << 14)
def _category(label: str) -> str:
    return str(_CATEGORY.findall(label)[0])
