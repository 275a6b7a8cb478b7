"""Fits the weights to a development set, as many of them as its size can bear."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from slm._core.arrays import Doubles
from slm.io.progress import inform, tick
from slm.tasks.rescoring.lattice import Lattice, Utterance
from slm.tasks.rescoring.mert import ErrorCount, minimise_errors
from slm.tasks.rescoring.metrics import Metric
from slm.tasks.rescoring.nbest import Rescored
from slm.tasks.rescoring.rescorer import Rescorer, Scored
from slm.tasks.rescoring.weights import Weights, weighted
from slm.tasks.wer.errors import Reference

_ROUNDS = 4
_FOLDS = 4
_ENOUGH_FOR_EACH_WEIGHT = 100  # utterances; with fewer, tuning has to prove itself


class Tuned(NamedTuple):
    weights: Weights
    score: float
    first_pass: float
    interval: tuple[float, float]  # of the change


def tune(
    rescorer: Rescorer,
    dev: Sequence[tuple[Utterance, Sequence[Reference]]],
    metric: Metric,
    given: Weights,
    start: Weights,
    seed: int,
) -> Tuned:
    """Lists are scored once.

    With each better set of weights, lattices are searched again, and documents get the new winners.
    """
    utterances = [utterance for utterance, _ in dev]
    pools = [_Pool(references, metric) for _, references in dev]
    has_lattices = isinstance(utterances[0], Lattice)
    scored: list[Scored] = []

    def counts_with(weights: Weights) -> Doubles:
        if has_lattices or not scored:
            scored.clear()
            for each in rescorer.scored(utterances, weights, varied=True):
                scored.append(each)
                tick(f"Tuning: scored {len(scored):,} of {len(pools):,} utterances")
        for pool, (_, rescored) in zip(pools, rescorer.ranked(scored, weights), strict=True):
            pool.add(rescored)
            tick(f"Tuning: ranking {rescored.nbest.id}")
        return np.array([pool.counts_of_winner(weights) for pool in pools])

    zeros = (0.0,) * len(given.lm_weights)
    first_pass = Weights(zeros, zeros).with_features(dict.fromkeys(dict(given.features), 0.0))
    before = counts_with(first_pass)
    tried = [(first_pass, before)] if given.filled_from(first_pass) == first_pass else []
    tried.append((start, counts_with(start)))
    validation = _Validation(pools, metric, rescorer.spelled, seed)
    given, held_out = validation.choose(given, start, [weights for weights, _ in tried[::-1]])
    weights, untuned = given.filled_from(start), tried[-1]
    for _ in range(_ROUNDS if has_lattices or rescorer.features_follow_weights else 1):
        count = _error_count(pools, metric)
        last, weights = weights, minimise_errors(count, given, weights, seed, rescorer.spelled)
        if weights == last:
            break
        tried.append((weights, counts_with(weights)))
    weights, after = min([untuned, *reversed(tried)], key=lambda each: _loss(metric, each[1]))
    interval = metric.change_interval(before, after if held_out is None else held_out, seed)
    return Tuned(weights, metric.score(after), metric.score(before), interval)


def _loss(metric: Metric, counts: Doubles) -> float:
    return float(metric.loss(counts.sum(axis=0, keepdims=True))[0])


def _error_count(pools: Sequence["_Pool"], metric: Metric) -> ErrorCount:
    features = [np.array(pool.features) for pool in pools]
    return ErrorCount(features, [pool.counts for pool in pools], metric.loss)


class _Validation(NamedTuple):
    """Tunes on most of a small set, and tests on the rest, in turn."""

    pools: Sequence["_Pool"]
    metric: Metric
    spelled: Sequence[bool]
    seed: int

    def choose(
        self, given: Weights, start: Weights, fixed: Sequence[Weights]
    ) -> tuple[Weights, Doubles | None]:
        """Fixes the weights that are better left as they start. Also gives the held-out counts."""
        units = _error_count(self.pools, self.metric).units()
        free = int((np.isnan(given.vector) & (units > 0)).sum())
        if not _FOLDS <= len(self.pools) < _ENOUGH_FOR_EACH_WEIGHT * free:
            return given, None
        usual = given._replace(features=start.features)
        has_others = any(math.isnan(weight) for _, weight in given.features)
        # Of equals, the first wins.
        choices = [usual, *[given] * has_others, *fixed]
        counts = [self._held_out(each, each.filled_from(start)) for each in choices]
        best = min(range(len(choices)), key=lambda at: _loss(self.metric, counts[at]))
        if choices[best] in fixed:
            inform("Tuning does not help the dev utterances that it has not seen: it needs more.")
        return choices[best], counts[best]

    def _held_out(self, given: Weights, start: Weights) -> Doubles:
        counts = np.zeros((len(self.pools), len(self.pools[0].counts[0])))
        for fold in range(_FOLDS):
            rest = [pool for at, pool in enumerate(self.pools) if at % _FOLDS != fold]
            count = _error_count(rest, self.metric)
            weights = minimise_errors(count, given, start, self.seed, self.spelled, restarts=0)
            own = _error_count(self.pools[fold::_FOLDS], self.metric)
            counts[fold::_FOLDS] = own.of_winners(weights.vector)
        return counts


class _Pool:
    """The distinct hypotheses of one utterance, from all its lists so far."""

    def __init__(self, references: Sequence[Reference], metric: Metric) -> None:
        self.features: list[Doubles] = []
        self.counts: list[Doubles] = []
        self._references, self._metric = references, metric
        self._places: dict[tuple[object, ...], int] = {}
        self._last_list: list[int] = []

    def add(self, rescored: Rescored) -> None:
        self._last_list, new = [], []
        for hypothesis, row in zip(rescored.nbest.hypotheses, rescored.features, strict=True):
            key = *hypothesis.text_and_scores, *hypothesis.columns.values()
            self._last_list.append(place := self._places.setdefault(key, len(self.features)))
            if place == len(self.features):
                self.features.append(row)
                new.append(hypothesis.text)
            self.features[place] = row  # in a document, it depends on the latest winners
        self.counts += list(self._metric.counts(self._references, new)) if new else []

    def counts_of_winner(self, weights: Weights) -> Doubles:
        totals = weighted(np.array(self.features)[self._last_list], weights.vector)
        return self.counts[self._last_list[totals.argmax()]]
