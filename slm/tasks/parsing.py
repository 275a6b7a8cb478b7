"""Parses streams of sentences, and scores the parses against gold trees."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from slm.data.corpus import Sentence, forest_of
from slm.data.moves import Step, build
from slm.data.trees.binarisation import as_tree, unbinarise
from slm.data.trees.brackets import format_tree
from slm.data.trees.conllu import Token
from slm.data.trees.formats import Parsed, forms_of
from slm.data.trees.tree import TOP, Forest, Tree
from slm.lm.container import Stored
from slm.lm.structured import Parse, StructuredModel, parser_in
from slm.parallel.jobs import Job, Key, Models, Workers, runner_of
from slm.tasks.dependencies import AttachmentScores, dependency_tree

MOST_PARTIAL_WORDS = 150  # each has trees over all the words before it, so work grows as the square
_PUNCTUATION_TAGS = frozenset({",", ":", ".", "``", "''"})
_SAME_LABEL = {"PRT": "ADVP"}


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

    def stored(self, answer: list[list[RankedTree]]) -> Stored:
        return Stored({"trees": answer}, {})

    def restored(self, stored: Stored) -> list[list[RankedTree]]:
        return [[RankedTree(*each) for each in trees] for trees in stored.fields["trees"]]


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
        forest = _over(typed, steps)
        tree = as_tree(forest) if binarised else unbinarise(forest)
        trees.setdefault(format_tree(tree), logprob / math.log(10))
        if len(trees) == count:
            break
    return [RankedTree(*entry) for entry in trees.items()]


def _over(typed: list[str], steps: list[Step]) -> Forest:
    return build(step._replace(word=word) for step, word in zip(steps, typed, strict=False))


def partial_parses(model: StructuredModel, sentence: Sentence, count: int) -> list[dict[str, Any]]:
    """After each word, the beam's best parses and their weights. The trees are binary."""
    beam, found = model.start(), []
    for end, word in enumerate(sentence.tokens[:MOST_PARTIAL_WORDS], 1):
        beam, _ = model.advance(beam, word)
        best = model.partial_parses(beam, sentence.tokens[:end], count)
        weights = np.sort(np.exp(beam.log_weights()))[::-1].tolist()
        parses = [
            {"tree": format_tree(as_tree(_over(sentence.typed, steps))), "weight": weight}
            for (steps, _), weight in zip(best, weights, strict=False)
        ]
        found.append({"word": sentence.typed[end - 1], "parses": parses})
    return found


@dataclass
class BracketScores:
    """Labelled brackets of cleaned trees, by the conventions of EVALB's COLLINS.prm.

    Every score is from 0 to 1, and 0 before any pair of trees.
    """

    sentences: int = 0
    gold: int = 0
    predicted: int = 0
    matched: int = 0
    tags: int = 0
    correct_tags: int = 0

    def add(self, gold: Tree, predicted: Tree) -> None:
        gold_tags = [leaf.label for leaf in gold.leaves()]
        predicted_tags = [leaf.label for leaf in predicted.leaves()]
        if len(gold_tags) != len(predicted_tags):
            raise ValueError("the two trees are not over the same tokens")
        # The gold tags say what is punctuation in both trees, so a mistagged comma shifts nothing.
        counted = [tag not in _PUNCTUATION_TAGS for tag in gold_tags]
        positions = [0, *accumulate(counted)]
        gold_spans, predicted_spans = _spans(gold, positions), _spans(predicted, positions)
        self.sentences += 1
        self.gold += gold_spans.total()
        self.predicted += predicted_spans.total()
        self.matched += (gold_spans & predicted_spans).total()
        self.tags += sum(counted)
        self.correct_tags += sum(
            counts and tag == guess
            for counts, tag, guess in zip(counted, gold_tags, predicted_tags, strict=True)
        )

    @property
    def precision(self) -> float:
        return self.matched / max(self.predicted, 1)

    @property
    def recall(self) -> float:
        return self.matched / max(self.gold, 1)

    @property
    def f1(self) -> float:
        return 2 * self.matched / max(self.gold + self.predicted, 1)

    @property
    def tagging(self) -> float:
        return self.correct_tags / max(self.tags, 1)


def _spans(tree: Tree, positions: list[int]) -> Counter[tuple[str, int, int]]:
    """`positions[i]` is the number of counted words before leaf i."""
    spans: Counter[tuple[str, int, int]] = Counter()
    starts: list[int] = []  # of the finished nodes that await their parent
    leaves = 0
    for node in tree.bottom_up():
        if node.word:
            starts.append(positions[leaves])
            leaves += 1
        elif node.children:
            del starts[len(starts) - len(node.children) + 1 :]
            if node.label != TOP and starts[-1] < positions[leaves]:
                spans[_SAME_LABEL.get(node.label, node.label), starts[-1], positions[leaves]] += 1
    return spans


@dataclass(frozen=True)
class _BestDerivations(Job[list[list[str]], list[list[int]]]):
    """Each sentence's tags and moves, as the model numbers them."""

    NAME = "parse --evaluate"

    def run(self, models: Models, piece: list[list[str]], threads: int) -> list[list[int]]:
        model = parser_in(models)
        return [model.inventory.encode(best.steps) for (best,) in model.parse(piece, 1, threads)]

    def stored(self, answer: list[list[int]]) -> Stored:
        return Stored({"derivations": answer}, {})

    def restored(self, stored: Stored) -> list[list[int]]:
        return list(stored.fields["derivations"])


Best = tuple[list[str], Key]  # a sentence's words, and whatever its caller keeps with it


def _best_forests(
    model: StructuredModel, sentences: Iterable[Best[Key]], workers: Workers
) -> Iterator[tuple[Forest, Key]]:
    runner = runner_of(workers)
    blocks = runner.cut(sentences, lambda each: len(each[0]))
    pieces = ((block, [words for words, _ in block]) for block in blocks)
    for block, found in runner.map(_BestDerivations(), [model], pieces):
        for (words, key), numbers in zip(block, found, strict=True):
            yield build(model.inventory.decode(words, numbers)), key


def _as_dependencies(model: StructuredModel, forest: Forest, forms: list[str]) -> list[Token]:
    return dependency_tree(forest, forms, [bool(model.normaliser.token(each)) for each in forms])


def parse_dependencies(
    model: StructuredModel, sentences: Iterable[list[str]], workers: Workers
) -> Iterator[list[Token]]:
    """The sentences are tokens as typed."""
    entries = ((model.normaliser.tokens(forms), forms) for forms in sentences)
    for forest, forms in _best_forests(model, entries, workers):
        yield _as_dependencies(model, forest, forms)


def evaluate_parser(
    model: StructuredModel, gold: Iterable[Parsed], workers: Workers
) -> tuple[BracketScores, AttachmentScores]:
    """The second counts only dependency trees."""
    brackets, attachments, tags = BracketScores(), AttachmentScores(), Counter[str]()

    def attach(given: Parsed, forest: Forest) -> None:
        if not isinstance(given, Tree):
            attachments.add(given, _as_dependencies(model, forest, forms_of(given)))

    def sentences() -> Iterator[Best[tuple[Parsed, Tree]]]:
        for given in gold:
            tree = unbinarise(forest_of(given, model.normaliser, model.head_rules))
            if tree.children:
                yield tree.words(), (given, tree)
            else:
                attach(given, [])

    for forest, (given, tree) in _best_forests(model, sentences(), workers):
        brackets.add(tree, unbinarise(forest))
        attach(given, forest)
        tags.update(leaf.label for leaf in tree.leaves())
    model.head_rules.warn_of_unknown_labels()
    model.inventory.warn_of_foreign_tags(tags, "gold trees")
    return brackets, attachments
