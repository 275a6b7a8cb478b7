"""Strips a treebank's tree down to words, tags and phrase labels."""

import re
from functools import lru_cache

from slm.data.text.normaliser import Normaliser, cached_token_function
from slm.data.trees.tree import OUTER_LABELS, TOP, Tree

# Negra tags a trace as *T1*.
_NOT_TEXT = re.compile(r"-NONE-|CODE|METADATA|CODING(-.*)?|\*T\d+\*(-.*)?")
# The Penn historical corpora have no -NONE-: an empty element stands right under its phrase.
_EMPTY_WORD = re.compile(r"\*(T\d*|ICH|CL|con|pro|exp|arb)\*(-\d+)?")
_EMPTY_UNDER = {"0": re.compile(r"C|W(N|P|Q|ADJ|ADV)P"), "*": re.compile("NP")}
_STAR_WITH_INDEX = re.compile(r"(?<=^\*)-\d+$")
_UNLABELLED = "X"  # Penn's label for a phrase of unknown kind
# A label that starts with a hyphen (-LRB-) runs to the next; ADVP|PRT keeps its first choice.
# Functions follow `-` or `:`, indices `-` or `=`, and SPMRL's features `##`.
_CATEGORY = re.compile(r"-[^-]+-|.(?:(?!##)[^-=|:])*")


def text_forms(tree: Tree) -> list[str]:
    """The sentence's tokens as written, without traces and metadata."""
    forms = []
    waiting = [_without_id(tree)]
    while waiting:
        node = waiting.pop()
        if not _is_text(node):
            continue
        if node.word:
            forms.append(node.word)
        else:
            waiting += node.children
    return forms[::-1]


def clean(tree: Tree, normaliser: Normaliser) -> Tree:
    """The tree under TOP, with normalised words, bare labels and no empty phrases."""
    normalise = cached_token_function(normaliser)
    tree = _without_id(tree)
    tops: list[Tree] = []
    # Each open phrase: its label, its children still to visit, and those kept so far.
    path = [(TOP, iter(tree.children if not tree.label else [tree]), tops)]
    while path:
        label, unvisited, kept = path[-1]
        for node in unvisited:
            if not _is_text(node):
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


def _without_id(tree: Tree) -> Tree:
    """A sentence's id stands beside it, in the outer bracket. Anywhere else, ID is a real tag."""
    if tree.word or tree.label not in OUTER_LABELS:
        return tree
    return Tree(tree.label, [child for child in tree.children if child.label != "ID"])


def _is_text(node: Tree) -> bool:
    if _marks_no_text(node.label):
        return False
    if not node.word.startswith(("*", "0")):
        return True
    if labels := _EMPTY_UNDER.get(_STAR_WITH_INDEX.sub("", node.word)):
        return not labels.fullmatch(_category(node.label))
    return not _EMPTY_WORD.fullmatch(node.word)


@lru_cache(maxsize=1 << 14)
def _marks_no_text(label: str) -> bool:
    return _NOT_TEXT.fullmatch(label.partition("##")[0]) is not None


@lru_cache(maxsize=1 << 14)
def _category(label: str) -> str:
    return str(_CATEGORY.findall(label)[0])
