"""Generated trees, and slow recursive versions of what `slm.trees` does without recursion."""

import re

from hypothesis import strategies as st

from slm.data.trees.brackets import read_brackets
from slm.data.trees.tree import Tree

_leaves = st.builds(
    lambda tag, word: Tree(tag, word=word),
    st.sampled_from(["NN", "VBZ", "DT", "IN", "POS", ",", "-LRB-", "-NONE-", "NN-1", "A+B"]),
    st.sampled_from(["Dog", "runs", "the", "3.5", ",", ".", "'", "-LRB-", "%", "a\xa0b"]),
)
_labels = st.sampled_from(["S", "NP", "NP-SBJ=2", "VP", "PP", "PRT", "CODE", "N'", "S+VP"])
_phrases = st.recursive(
    _leaves, lambda inner: st.builds(Tree, _labels, st.lists(inner, min_size=1, max_size=4))
)
treebank_trees = st.builds(
    Tree, st.sampled_from(["", "ROOT", "TOP"]), st.lists(_phrases, min_size=1, max_size=3)
)


def parse(text):
    (tree,) = read_brackets(text.split("\n"), "test")
    assert isinstance(tree, Tree), tree
    return tree


def cleaned(tree, normaliser):
    """For the trees of `treebank_trees`."""

    def visit(node):
        if node.label in ("-NONE-", "CODE"):
            return []
        label = node.label if node.label[0] == "-" else re.split("[-=]", node.label)[0]
        if node.word:
            word = normaliser.token(node.word)
            return [Tree(label, word=word)] if word else []
        children = [kept for child in node.children for kept in visit(child)]
        return [Tree(label, children)] if children else []

    return Tree("TOP", [kept for child in tree.children for kept in visit(child)])


def lifted(heads):
    """Lifts the shortest crossing arc, one step at a time, until none is left. The root is -1."""
    heads = list(heads)

    def descends(word, ancestor):
        return word == ancestor or (word != -1 and descends(heads[word], ancestor))

    while crossing := [
        (abs(head - word), word)
        for word, head in enumerate(heads)
        if not all(descends(other, head) for other in range(min(head, word) + 1, max(head, word)))
    ]:
        word = min(crossing)[1]
        heads[word] = heads[heads[word]]
    return heads
