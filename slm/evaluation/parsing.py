"""Parses streams of sentences, and scores the parses against gold trees."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from slm.blocks import blocks
from slm.corpus import Sentence
from slm.evaluation.brackets import BracketScores
from slm.models.structured import Parse, StructuredModel
from slm.transitions import build
from slm.trees.binarisation import as_tree, unbinarise
from slm.trees.brackets import format_tree
from slm.trees.headed import Forest


class RankedTree(NamedTuple):
    tree: str
    logprob10: float  # of the words and the tree's best derivation


def parse_sentences(
    model: StructuredModel, sentences: Iterable[Sentence], count: int, binarised: bool, threads: int
) -> Iterator[list[RankedTree]]:
    """Up to `count` different trees for each sentence, over its words as they were typed."""
    # Several derivations can give one tree, so a list is drawn from the whole beam.
    derivations = 1 if count == 1 else model.pool_size
    for block in blocks(sentences, lambda sentence: len(sentence.tokens) * derivations):
        found = model.parse([sentence.tokens for sentence in block], derivations, threads)
        for sentence, parses in zip(block, found, strict=True):
            yield (
                _distinct_trees(sentence.typed, parses, count, binarised) if sentence.typed else []
            )


def _distinct_trees(
    typed: list[str], parses: list[Parse], count: int, binarised: bool
) -> list[RankedTree]:
    trees: dict[str, float] = {}
    for steps, logprob in parses:
        forest = build(step._replace(word=word) for step, word in zip(steps, typed, strict=True))
        tree = as_tree(forest) if binarised else unbinarise(forest)
        trees.setdefault(format_tree(tree), logprob / math.log(10))
        if len(trees) == count:
            break
    return [RankedTree(*entry) for entry in trees.items()]


def evaluate_parser(model: StructuredModel, gold: Iterable[Forest], threads: int) -> BracketScores:
    scores = BracketScores()
    tags: Counter[str] = Counter()
    trees = (unbinarise(forest) for forest in gold if forest)
    for block in blocks(trees, lambda tree: len(tree.leaves())):
        found = model.parse([tree.words() for tree in block], 1, threads)
        for tree, (best,) in zip(block, found, strict=True):
            scores.add(tree, unbinarise(build(best.steps)))
            tags.update(leaf.label for leaf in tree.leaves())
    model.inventory.warn_of_foreign_tags(tags, "gold trees")
    return scores
