"""Labelled trees as examples."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from slm.data.trees.tree import OUTER_LABELS, Tree
from slm.tasks.classify.building import Builder
from slm.tasks.classify.examples import UNLABELLED, Document, Examples
from slm.tasks.classify.labels import is_number, labelled, plain_label


def unwrapped(tree: Tree) -> Tree:
    while tree.label in OUTER_LABELS and len(tree.children) == 1:
        tree = tree.children[0]
    return tree


def is_word(node: Tree) -> bool:
    return bool(node.word) and node.label != "-NONE-"


def tree_examples(trees: Iterable[Tree]) -> Examples:
    """The classes are the roots' labels, and the phrases' too if all are numbers."""
    names = {"": 0}
    documents = [_binary(unwrapped(tree), names) for tree in trees]
    examples = Examples.of(documents, list(names))
    spelled = examples.category_names
    roots = [spelled[root] for root in examples.categories[examples.roots]]
    inner = {spelled[at] for at in np.unique(np.delete(examples.categories, examples.roots)) if at}
    # One label on every phrase is a filler, even if it is spelled like a class.
    has_phrases = len(inner) > 1 and not inner.isdisjoint(roots)
    is_scale = has_phrases and all(map(is_number, [*inner, *roots]))
    # Among many syntactic labels, one such as POS matches a class by chance.
    has_phrases &= is_scale or len(inner.difference(roots)) <= len(inner.intersection(roots))
    examples = labelled(examples, roots, inner if is_scale else ())
    numbers = {name: number for number, name in enumerate(examples.classes)}
    labels = np.array([numbers.get(name, UNLABELLED) for name in names], np.int32)
    # A composition may read categories, so they must not give the answer away.
    categories = np.where(labels[examples.categories] == UNLABELLED, examples.categories, 0)
    phrase_labels = labels[examples.categories] if has_phrases else None
    return replace(examples, categories=categories, phrase_labels=phrase_labels)


def _binary(tree: Tree, names: dict[str, int]) -> Document:
    """A wide phrase branches to the right, and of a unary chain the top label counts."""
    builder = Builder()
    has_words: list[bool] = []
    for node in tree.bottom_up():
        if is_word(node):
            builder.shift(node.word)
        first = len(has_words) - len(node.children)
        parts = sum(has_words[first:]) + is_word(node)
        has_words[first:] = [parts > 0]
        for _ in range(parts - 1):
            builder.join()
        if parts:
            builder.rename(names.setdefault(plain_label(node.label), len(names)))
    builder.end_sentence()
    return builder.document()
