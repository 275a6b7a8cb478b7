"""Turns a cleaned tree into binary headed trees, and back."""

from slm.data.trees.headed import (
    LEFT,
    RIGHT,
    Forest,
    HeadedTree,
    Label,
    adjoin,
    leaf,
    simple_label,
    unary,
)
from slm.data.trees.heads import HeadRules
from slm.data.trees.tree import TOP, Tree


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
