"""Fits the weights to a development set, for the lowest word error rate."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from slm._core.arrays import Doubles
from slm.io.progress import tick
from slm.tasks.rescoring.lattice import Lattice, Utterance
from slm.tasks.rescoring.mert import ErrorCount, minimise_errors
from slm.tasks.rescoring.nbest import Rescored
from slm.tasks.rescoring.rescorer import Rescorer, Scored
from slm.tasks.rescoring.weights import Weights, weighted
from slm.tasks.wer.errors import Reference, WordErrors

_ROUNDS = 4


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
    """Lists are scored once.

    With each better set of weights, lattices are searched again, and documents get the new winners.
    """
    utterances = [utterance for utterance, _ in dev]
    pools = [_Pool(reference) for _, reference in dev]
    has_lattices = isinstance(utterances[0], Lattice)
    scored: list[Scored] = []

    def wer_with(weights: Weights) -> float:
        if has_lattices or not scored:
            scored.clear()
            for each in rescorer.scored(utterances, weights, varied=True):
                scored.append(each)
                tick(f"Tuning: scored {len(scored):,} of {len(pools):,} utterances")
        for pool, (_, rescored) in zip(pools, rescorer.ranked(scored, weights), strict=True):
            pool.add(rescored)
        return WordErrors.total(pool.errors_of_winner(weights) for pool in pools).wer

    zeros = (0.0,) * len(given.lm_weights)
    first_pass = Weights(zeros, zeros)
    wer_first_pass = wer_with(first_pass)
    tried = [(first_pass, wer_first_pass)] if given.filled_from(first_pass) == first_pass else []
    tried.append((start, wer_with(start)))
    weights = start
    for _ in range(_ROUNDS if has_lattices or rescorer.documents else 1):
        count = ErrorCount(
            [np.array(pool.features) for pool in pools],
            [[each.errors for each in pool.errors] for pool in pools],
        )
        before, weights = weights, minimise_errors(count, given, weights, seed, rescorer.spelled)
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
            self.features[place] = row  # in a document, it depends on the latest winners

    def errors_of_winner(self, weights: Weights) -> WordErrors:
        totals = weighted(np.array(self.features)[self._last_list], weights.vector)
        return self.errors[self._last_list[totals.argmax()]]
