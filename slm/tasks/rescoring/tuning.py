"""Fits the weights to a development set, for the lowest word error rate."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from slm._core.arrays import Doubles
from slm.io.progress import tick
from slm.tasks.rescoring.lattice import Lattice, Utterance
from slm.tasks.rescoring.mert import ErrorCount, minimise_errors
from slm.tasks.rescoring.nbest import Rescored
from slm.tasks.rescoring.rescorer import Rescorer
from slm.tasks.rescoring.weights import Weights, weighted
from slm.tasks.wer.errors import Reference, WordErrors

_LATTICE_ROUNDS = 4


class Tuned(NamedTuple):
    weights: Weights
    wer: float
    wer_first_pass: float


def tune(
    rescorer: Rescorer,
    dev: Sequence[tuple[Utterance, Reference]],
    given: Weights,
    start: Weights,
    seed: int,
) -> Tuned:
    """Lists are scored once. Lattices are searched again with each better set of weights."""
    utterances = [utterance for utterance, _ in dev]
    pools = [_Pool(reference) for _, reference in dev]
    has_lattices = isinstance(utterances[0], Lattice)

    def wer_with(weights: Weights) -> float:
        if has_lattices or not pools[0].features:
            for at, (_, rescored) in enumerate(rescorer.rescore(utterances, weights, varied=True)):
                pools[at].add(rescored)
                tick(f"Tuning: scored {at + 1:,} of {len(pools):,} utterances")
        return WordErrors.total(pool.errors_of_winner(weights) for pool in pools).wer

    zeros = (0.0,) * len(given.lm_weights)
    first_pass = Weights(zeros, zeros)
    wer_first_pass = wer_with(first_pass)
    tried = [(first_pass, wer_first_pass)] if given.filled_from(first_pass) == first_pass else []
    tried.append((start, wer_with(start)))
    weights = start
    for _ in range(_LATTICE_ROUNDS if has_lattices else 1):
        count = ErrorCount(
            [np.array(pool.features) for pool in pools],
            [[each.errors for each in pool.errors] for pool in pools],
        )
        before, weights = weights, minimise_errors(count, given, weights, seed)
        if weights == before:
            break
        tried.append((weights, wer_with(weights)))
    return Tuned(*min(reversed(tried), key=lambda each: each[1]), wer_first_pass)


class _Pool:
    """The distinct hypotheses of one utterance, from all its lists so far."""

    def __init__(self, reference: Reference) -> None:
        self.features: list[Doubles] = []
        self.errors: list[WordErrors] = []
        self._reference = reference
        self._places: dict[tuple[str, float, float], int] = {}
        self._last_list: list[int] = []

    def add(self, rescored: Rescored) -> None:
        self._last_list = []
        for hypothesis, row in zip(rescored.nbest.hypotheses, rescored.features, strict=True):
            place = self._places.setdefault(hypothesis.text_and_scores, len(self.features))
            self._last_list.append(place)
            if place == len(self.features):
                self.features.append(row)
                self.errors.append(self._reference.errors(hypothesis.text))

    def errors_of_winner(self, weights: Weights) -> WordErrors:
        totals = weighted(np.array(self.features)[self._last_list], weights.vector)
        return self.errors[self._last_list[totals.argmax()]]
