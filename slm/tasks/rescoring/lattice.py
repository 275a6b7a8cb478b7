"""A word lattice, checked, trimmed and put in order."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from slm._core.arrays import Doubles, Ids
from slm.io.errors import InputError
from slm.tasks.rescoring.nbest import NBest
from slm.tasks.rescoring.weights import DEFAULT_LM_SHARE
from slm.tasks.wer.word_graph import WordGraph

# A file's own nodes are numbered from 0, so these two are free for joining its starts and ends.
START, END = -1, -2


class Arc(NamedTuple):
    source: int
    target: int
    word: str = ""
    score: float = 0.0  # as in a Hypothesis
    old_lm: float = 0.0


class Lattice(NamedTuple):
    """Arcs in the order of their targets. Each leads to a higher node, and lies on a whole path."""

    id: str
    path: str
    lm_scale: float  # what a language model's weight is, or would be, in the first pass
    sources: Ids
    targets: Ids
    words: list[str]
    scores: Doubles
    old_lm: Doubles

    @classmethod
    def of(cls, utterance: str, path: str, lm_scale: float, arcs: Sequence[Arc]) -> "Lattice":
        """From arcs in any order, that lead from START to END."""
        order = _in_order(arcs)
        if order is None:
            raise InputError(
                f"the lattice of utterance {utterance!r} has a cycle",
                "Give an acyclic lattice",
                path,
            )
        place = {node: number for number, node in enumerate(order)}
        arcs = sorted(arcs, key=lambda arc: place[arc.target])
        live = _reached(START, ((arc.source, arc.target) for arc in arcs))
        live &= _reached(END, ((arc.target, arc.source) for arc in reversed(arcs)))
        if END not in live:
            raise InputError(
                f"the lattice of utterance {utterance!r} has no path from its start to an end",
                "Check that the file is whole",
                path,
            )
        place = {node: number for number, node in enumerate(filter(live.__contains__, order))}
        arcs = [arc for arc in arcs if arc.source in live and arc.target in live]
        return cls(
            utterance,
            path,
            lm_scale,
            np.array([place[arc.source] for arc in arcs], np.int32),
            np.array([place[arc.target] for arc in arcs], np.int32),
            [arc.word for arc in arcs],
            np.array([arc.score for arc in arcs], np.float64),
            np.array([arc.old_lm for arc in arcs], np.float64),
        )

    @property
    def default_lm_weight(self) -> float:
        """Where there are only acoustic scores, the new model has the old one's whole job."""
        return self.lm_scale * (DEFAULT_LM_SHARE if self.old_lm.any() else 1)

    @property
    def size(self) -> int:
        return len(self.words)

    @property
    def texts(self) -> list[str]:
        return self.words

    @property
    def graph(self) -> WordGraph:
        return WordGraph(self.sources.tolist(), self.targets.tolist(), self.words)


Utterance = NBest | Lattice


def _in_order(arcs: Sequence[Arc]) -> list[int] | None:
    """The nodes in topological order, or None if there is a cycle.

    Acoustic cost grows with time. Going by it keeps the paths that search compares of a length.
    """
    leaving: dict[int, list[Arc]] = defaultdict(list)
    for arc in arcs:
        leaving[arc.source].append(arc)
    entering = Counter(arc.target for arc in arcs)
    ready = sorted((0.0, node) for node in leaving if node not in entering)
    costs: dict[int, float] = {}
    order = []
    while ready:
        cost, node = heapq.heappop(ready)
        order.append(node)
        for arc in leaving[node]:
            costs[arc.target] = min(costs.get(arc.target, math.inf), cost - arc.score)
            entering[arc.target] -= 1
            if not entering[arc.target]:
                heapq.heappush(ready, (costs[arc.target], arc.target))
    return None if any(entering.values()) else order


def _reached(origin: int, steps_in_order: Iterable[tuple[int, int]]) -> set[int]:
    reached = {origin}
    for here, there in steps_in_order:
        if here in reached:
            reached.add(there)
    return reached
