"""Labelled bracket scores, by the conventions of EVALB's COLLINS.prm."""

from collections import Counter
from itertools import accumulate

from slm.data.trees.tree import TOP, Tree

_PUNCTUATION_TAGS = frozenset({",", ":", ".", "``", "''"})
_SAME_LABEL = {"PRT": "ADVP"}


class BracketScores:
    """Totals over pairs of cleaned trees. Every score is from 0 to 1, and 0 before any pair."""

    def __init__(self) -> None:
        self._sentences = 0
        self._gold = self._predicted = self._matched = 0
        self._tags = self._correct_tags = 0

    def add(self, gold: Tree, predicted: Tree) -> None:
        gold_tags = [leaf.label for leaf in gold.leaves()]
        predicted_tags = [leaf.label for leaf in predicted.leaves()]
        if len(gold_tags) != len(predicted_tags):
            raise ValueError("the two trees are not over the same tokens")
        # The gold tags say what is punctuation in both trees, so a mistagged comma shifts nothing.
        counted = [tag not in _PUNCTUATION_TAGS for tag in gold_tags]
        positions = [0, *accumulate(counted)]
        gold_spans, predicted_spans = _spans(gold, positions), _spans(predicted, positions)
        self._sentences += 1
        self._gold += gold_spans.total()
        self._predicted += predicted_spans.total()
        self._matched += (gold_spans & predicted_spans).total()
        self._tags += sum(counted)
        self._correct_tags += sum(
            counts and tag == guess
            for counts, tag, guess in zip(counted, gold_tags, predicted_tags, strict=True)
        )

    @property
    def sentences(self) -> int:
        return self._sentences

    @property
    def precision(self) -> float:
        return self._matched / max(self._predicted, 1)

    @property
    def recall(self) -> float:
        return self._matched / max(self._gold, 1)

    @property
    def f1(self) -> float:
        return 2 * self._matched / max(self._gold + self._predicted, 1)

    @property
    def tagging(self) -> float:
        return self._correct_tags / max(self._tags, 1)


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
