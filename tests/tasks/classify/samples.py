"""Synthetic examples, and small settings."""

from dataclasses import replace

import numpy as np

from slm.data.trees.brackets import read_brackets
from slm.tasks.classify.parsing import tree_examples
from slm.tasks.classify.settings import PRESETS

FILLERS = ["the", "a", "film", "plot", "is", "was", "so", "quite"]
STAGES = ["first", "second", "third", "fourth", "last"]


def small(task="labels", preset="default", **changes):
    sizes = {"width": 6, "gate_width": 3, "hidden": 5, "epochs": 2, "rate": 0.03, "l2_folds": 0}
    return replace(PRESETS[task][preset], **sizes | changes)


def trees(*lines):
    return tree_examples(read_brackets(lines, "trees"))


def reviews(count, seed=0):
    """Texts of one to three sentences, in which one word decides the label."""
    random, rows = np.random.default_rng(seed), []
    for number in range(count):
        sentences = [random.choice(FILLERS, 3).tolist() for _ in range(random.integers(1, 4))]
        sentences[random.integers(len(sentences))][random.integers(3)] = ["bad", "good"][number % 2]
        text = " ".join(" ".join(words).capitalize() + "." for words in sentences)
        rows.append((text, ["neg", "pos"][number % 2]))
    return rows


def reports(count, seed=0):
    """Documents whose sentences name their places."""
    random = np.random.default_rng(seed)
    return [[f"{stage} {random.choice(FILLERS)}." for stage in STAGES] for _ in range(count)]


def bracketed(examples):
    """Each sentence's tree, as nested pairs of tokens."""
    nodes = [examples.words[token] for token in examples.tokens]
    for left, right in examples.children:
        nodes.append((nodes[left], nodes[right]))
    return [nodes[root] for root in examples.roots]
