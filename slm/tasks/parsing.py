"""Parses streams of sentences, and scores the parses against gold trees."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from slm.data.corpus import Sentence
from slm.data.moves import build
from slm.data.trees.binarisation import as_tree, unbinarise
from slm.data.trees.brackets import format_tree
from slm.data.trees.headed import Forest
from slm.lm.stored_forms import Stored
from slm.lm.structured import Parse, StructuredModel, parser_in
from slm.parallel.jobs import Job, Models, Workers, runner_of
from slm.tasks.bracket_scores import BracketScores


class RankedTree(NamedTuple):
    tree: str
    logprob10: float  # of the words and the tree's best derivation


@dataclass(frozen=True)
class _Parsing(Job[list[Sentence], list[list[RankedTree]]]):
    NAME = "parse"

    nbest: int
    binarised: bool

    def derivations(self, model: StructuredModel) -> int:
        """Several derivations can give one tree, so a list is drawn from the whole beam."""
        return 1 if self.nbest == 1 else model.pool_size

    def run(self, models: Models, piece: list[Sentence], threads: int) -> list[list[RankedTree]]:
        model = parser_in(models)
        found = model.parse([each.tokens for each in piece], self.derivations(model), threads)
        return [
            _distinct_trees(typed, parses, self.nbest, self.binarised) if typed else []
            for (_, typed), parses in zip(piece, found, strict=True)
        ]

    def content(self, piece: list[Sentence]) -> list[Sentence]:
        return piece

    def stored(self, answer: list[list[RankedTree]]) -> Stored:
        return Stored({"trees": answer}, {})

    def restored(self, stored: Stored) -> list[list[RankedTree]]:
        return [[RankedTree(*each) for each in trees] for trees in stored.fields["trees"]]


@dataclass(frozen=True)
class _BestDerivations(Job[list[list[str]], list[list[int]]]):
    """Each sentence's tags and moves, as the model numbers them."""

    NAME = "parse --evaluate"

    def run(self, models: Models, piece: list[list[str]], threads: int) -> list[list[int]]:
        model = parser_in(models)
        return [model.inventory.encode(best.steps) for (best,) in model.parse(piece, 1, threads)]

    def content(self, piece: list[list[str]]) -> list[list[str]]:
        return piece

    def stored(self, answer: list[list[int]]) -> Stored:
        return Stored({"derivations": answer}, {})

    def restored(self, stored: Stored) -> list[list[int]]:
        return list(stored.fields["derivations"])


def parse_sentences(
    model: StructuredModel,
    sentences: Iterable[Sentence],
    count: int,
    binarised: bool,
    workers: Workers,
) -> Iterator[list[RankedTree]]:
    """Up to `count` different trees for each sentence, over its words as they were typed."""
    runner, job = runner_of(workers), _Parsing(count, binarised)
    pieces = runner.cut(sentences, lambda sentence: len(sentence.tokens) * job.derivations(model))
    for _, lists in runner.map(job, [model], enumerate(pieces)):
        yield from lists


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


def evaluate_parser(
    model: StructuredModel, gold: Iterable[Forest], workers: Workers
) -> BracketScores:
    scores = BracketScores()
    tags: Counter[str] = Counter()
    trees = (unbinarise(forest) for forest in gold if forest)
    runner = runner_of(workers)
    blocks = runner.cut(trees, lambda tree: len(tree.leaves()))
    pieces = ((block, [tree.words() for tree in block]) for block in blocks)
    for block, found in runner.map(_BestDerivations(), [model], pieces):
        for tree, numbers in zip(block, found, strict=True):
            scores.add(tree, unbinarise(build(model.inventory.decode(tree.words(), numbers))))
            tags.update(leaf.label for leaf in tree.leaves())
    model.inventory.warn_of_foreign_tags(tags, "gold trees")
    return scores
