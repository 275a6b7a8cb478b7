"""From a treebank's tree to binary headed trees, and back: clean, binarise, unbinarise."""

import re
from functools import lru_cache

from slm.data.text.normaliser import Normaliser
from slm.data.trees.heads import HeadRules
from slm.data.trees.tree import (
    LEFT,
    OUTER_LABELS,
    RIGHT,
    TOP,
    Forest,
    HeadedTree,
    Label,
    Tree,
    adjoin,
    leaf,
    simple_label,
    unary,
)

# Negra tags a trace as *T1*. Switchboard tags its marks of repairs and of units' ends as -DFL-.
_NOT_TEXT = re.compile(r"-NONE-|-DFL-|CODE|METADATA|CODING(-.*)?|\*T\d+\*(-.*)?")
# Some treebanks have no -NONE-: an empty element stands right under its phrase. Web text has
# words such as *sigh*, so one in small letters must be known, or have an index.
_EMPTY_WORD = re.compile(
    r"\*(0|T\d*|ICH|CL|PRO|con|pro|exp|arb|(speaker|hearer)[+\w]*)\*|\*\w+\*-\d+"
)
_EMPTY_UNDER = {"0": re.compile(r"C|W(N|P|Q|ADJ|ADV)P"), "*": re.compile("NP|VB.?")}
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
    normalise = normaliser.token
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


def binarise(tree: Tree, head_rules: HeadRules) -> Forest:
    """One binary tree for each child of the outer bracket."""
    stack: Forest = []
    above: list[str] = []  # a unary chain over the top of the stack, lowest first
    for node in tree.bottom_up():
        if above and (node is tree or len(node.children) != 1):
            stack[-1].label = Label((*reversed(above), *stack[-1].label.chain))
            above.clear()
        if node is tree:
            break
        if node.word:
            stack.append(leaf(node.word, node.label))
        elif len(node.children) > 1:
            children = stack[-len(node.children) :]
            head = head_rules.head(node.label, children)
            stack[-len(children) :] = [_join_outward(node.label, children, head)]
        elif stack[-1].children:
            above.append(node.label)
        else:
            stack[-1] = unary(simple_label(node.label), stack[-1])
    return stack


def _join_outward(name: str, children: Forest, head: int) -> HeadedTree:
    # Left sisters go first: they can join as soon as the head is read, which keeps the stack short.
    partial = simple_label(name, True)
    phrase = children[head]
    for sister in reversed(children[:head]):
        phrase = adjoin(partial, sister, phrase, RIGHT)
    for sister in children[head + 1 :]:
        phrase = adjoin(partial, phrase, sister, LEFT)
    phrase.label = simple_label(name)
    return phrase


def unbinarise(forest: Forest) -> Tree:
    """Unfolds chains and splices out primed nodes, wherever a derivation put them."""
    tops: list[Tree] = []
    waiting = [(tree, tops) for tree in reversed(forest)]
    while waiting:
        node, siblings = waiting.pop()
        if not node.children:
            siblings.append(Tree(node.label.chain[0], word=node.word))
            continue
        if not node.label.primed:
            for name in node.label.chain:
                children: list[Tree] = []
                siblings.append(Tree(name, children))
                siblings = children
        waiting += [(child, siblings) for child in reversed(node.children)]
    return Tree(TOP, tops)


def as_tree(forest: Forest) -> Tree:
    """The binary shape, for printing. A label ends in `<` or `>`, pointing to its head child."""
    stack: list[Tree] = []
    for tree in forest:
        for node in tree.bottom_up():
            if arity := len(node.children):
                side = "<>"[node.head] if arity == 2 else ""
                stack[-arity:] = [Tree(f"{node.label}{side}", stack[-arity:])]
            else:
                stack.append(Tree(str(node.label), word=node.word))
    return Tree(TOP, stack)
