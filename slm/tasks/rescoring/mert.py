"""Minimum error rate training (Och, 2003), by exact line searches from several starting points."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slm._core.arrays import Doubles
from slm.tasks.rescoring.weights import FIXED, OLD_LM, Weights, unknown_shares, weighted

_TEMPERATURES = 1, 0.5, 0.25, 0.12, 0.06, 0.03  # as shares of the first pass's spread
_STEPS_AT_EACH_TEMPERATURE = 10
_STEP_LENGTHS = 0, 0.1, 0.3, 1, 3, 10
_LEAST_GAIN = 0.05  # in expected errors
_RESTARTS = 4
_RANDOM_DIRECTIONS = 6
_SMOOTHING_ROUNDS = 4
_REACH = 1000.0  # lengths are in `ErrorCount.units`
_NARROWEST = 1e-7  # a narrower step is only rounding
_WINDOW = 0.25  # of the weights' size
_NOISE = 0.005  # the share of errors that smoothing may give back


class Steps(NamedTuple):
    """A step function, with one more edge than it has values."""

    edges: Doubles
    errors: Doubles

    def mean(self, starts: Doubles, ends: Doubles) -> Doubles:
        """Over each interval, as far as it lies within the edges."""
        area = np.concatenate([[0], np.cumsum(self.errors * np.diff(self.edges))])
        starts, ends = np.maximum(starts, self.edges[0]), np.minimum(ends, self.edges[-1])
        inside = np.interp(ends, self.edges, area) - np.interp(starts, self.edges, area)
        return np.asarray(inside / (ends - starts), np.float64)


class ErrorCount:
    """A development set's errors as a function of the weights."""

    def __init__(
        self,
        features: Sequence[Doubles],
        counts: Sequence[ArrayLike],
        loss: Callable[[Doubles], Doubles] = lambda totals: totals[:, 0],
    ) -> None:
        """For each utterance, its hypotheses' features and counts, as a `Metric` has them."""
        self._sizes, self._loss = np.array(list(map(len, features))), loss
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._features = np.asfortranarray(np.concatenate(features))
        self._counts = np.concatenate(counts, dtype=np.float64).reshape(len(self._features), -1)
        self.spread = self._spread(self._features[:, FIXED] + self._features[:, OLD_LM]) or 1.0

    def errors(self, vector: Doubles) -> float:
        return float(self._loss(self.of_winners(vector).sum(axis=0, keepdims=True))[0])

    def of_winners(self, vector: Doubles) -> Doubles:
        """Their counts."""
        return self._counts[self._first_best(weighted(self._features, vector))]

    def expected_errors(self, vector: Doubles, temperature: float) -> float:
        """If each list's winner were drawn from a softmax of its totals."""
        return float(self._loss(self._expected(self._posteriors(vector, temperature)))[0])

    def _expected(self, posteriors: Doubles) -> Doubles:
        return np.asarray(np.einsum("h,hc->c", posteriors, self._counts))[None]

    def natural_gradient(self, vector: Doubles, temperature: float, axes: Doubles) -> Doubles:
        """Of `expected_errors`, reversed so that it points down, within the span of the axes."""
        posteriors = self._posteriors(vector, temperature)
        totals = self._expected(posteriors)
        slopes = self._loss(totals + np.eye(totals.size)) - self._loss(totals)
        errors = weighted(self._counts, slopes)
        columns = np.array([*(weighted(self._features, axis) for axis in axes), errors])
        means = np.add.reduceat(columns * posteriors, self._starts, axis=1)
        columns -= means.repeat(self._sizes, axis=1)
        covariance = np.einsum("ih,jh->ij", columns[:-1] * posteriors, columns)
        shares = np.linalg.lstsq(covariance[:, :-1], covariance[:, -1], rcond=1e-9)[0]
        return -temperature * weighted(axes.T, shares)

    def units(self) -> Doubles:
        """For each feature, the weight at which it varies within lists as much as the first pass.

        It is 0 for one that never varies.
        """
        spreads = map(self._spread, self._features.T)
        return np.array([self.spread / spread if spread else 0.0 for spread in spreads])

    def line_search(self, vector: Doubles, direction: Doubles, low: float, high: float) -> Steps:
        """The errors at vector + t * direction, exactly, for t from low to high.

        Each total is a line in t, so a list's winner changes only where a steeper line overtakes.
        """
        heights, slopes = weighted(self._features, vector), weighted(self._features, direction)
        winners = self._first_best(heights + low * slopes)
        places, changes = [np.array([low])], [self._counts[winners].sum(axis=0, keepdims=True)]
        while True:
            winner = np.repeat(winners, self._sizes)
            gain = slopes - slopes[winner]
            crossings = np.full(len(gain), np.inf)
            np.divide(heights[winner] - heights, gain, out=crossings, where=gain > 0)
            following = self._first_best(-crossings)
            moves = crossings[following] < high
            if not moves.any():
                break
            places.append(np.maximum(crossings[following[moves]], low))
            changes.append(self._counts[following[moves]] - self._counts[winners[moves]])
            winners = np.where(moves, following, winners)
        edges, which = np.unique(np.concatenate(places), return_inverse=True)
        steps = np.column_stack([np.bincount(which, each) for each in np.concatenate(changes).T])
        errors = self._loss(np.cumsum(steps, axis=0))
        changed = np.append(True, np.diff(errors) != 0)
        return Steps(np.append(edges[changed], high), errors[changed])

    def _posteriors(self, vector: Doubles, temperature: float) -> Doubles:
        totals = weighted(self._features, vector) / temperature
        odds = np.exp(totals - self._highest(totals).repeat(self._sizes))
        return np.asarray(odds / np.add.reduceat(odds, self._starts).repeat(self._sizes))

    def _first_best(self, values: Doubles) -> NDArray[np.intp]:
        """In each list."""
        best = np.flatnonzero(values == self._highest(values).repeat(self._sizes))
        return np.asarray(best[np.searchsorted(best, self._starts)], np.intp)

    def _highest(self, values: Doubles) -> Doubles:
        return np.maximum.reduceat(values, self._starts)

    def _spread(self, values: Doubles) -> float:
        """The usual gap between a hypothesis and the highest of its list."""
        gaps = self._highest(values).repeat(self._sizes) - values
        return float(np.median(gaps[gaps > 0])) if gaps.any() else 0.0


def minimise_errors(
    count: ErrorCount,
    given: Weights,
    start: Weights,
    seed: int,
    spelled: Sequence[bool] = (),
    restarts: int = _RESTARTS,
) -> Weights:
    """Only the weights that were not given move. No language model's goes below 0."""
    search = _Minimiser(count, given, seed, spelled)
    if not len(search.axes):
        return start
    first_pass = given.with_defaults(0, spelled).vector
    starts = [start.vector, search.anneal(first_pass), first_pass]
    starts += [search.random_start(first_pass) for _ in range(restarts)]
    best = min(map(search.descend, starts), key=count.errors)
    fewest = count.errors(best)
    gain = count.errors(first_pass) - fewest
    return given.moved_to(
        search.smooth(best, fewest + min(math.sqrt(max(0, gain)), _NOISE * fewest))
    )


class _Minimiser:
    def __init__(
        self, count: ErrorCount, given: Weights, seed: int, spelled: Sequence[bool]
    ) -> None:
        self._count = count
        self._random = np.random.default_rng(seed)
        free, units = np.isnan(given.vector), count.units()
        axes = np.eye(len(free))
        # Where the data say nothing of unknown words, their penalty goes on following the weight.
        axes[given.logprobs] += axes[given.unknowns] * unknown_shares(spelled)[:, None] * free
        self.axes = (axes * units[:, None])[free & (units > 0)]
        self._units, self._logprobs = units, given.logprobs
        self._bounded = np.zeros(len(free), bool)
        self._bounded[given.logprobs] = self._bounded[OLD_LM] = True

    def random_start(self, vector: Doubles) -> Doubles:
        for axis in self.axes:
            low, high = self._range(vector, axis)
            vector = self._moved(vector, axis, self._random.uniform(max(low, -1), min(high, 1)))
        return vector

    def anneal(self, vector: Doubles) -> Doubles:
        """Minimum risk annealing: expected errors have fewer local minima than real ones."""
        for share in _TEMPERATURES:
            temperature = share * self._count.spread
            for _ in range(_STEPS_AT_EACH_TEMPERATURE):
                direction = self._count.natural_gradient(vector, temperature, self.axes)
                tried = [self._moved(vector, direction, length) for length in _STEP_LENGTHS]
                errors = [self._count.expected_errors(each, temperature) for each in tried]
                if min(errors) > errors[0] - _LEAST_GAIN:
                    break
                vector = tried[errors.index(min(errors))]
        return vector

    def descend(self, vector: Doubles) -> Doubles:
        """Exact line searches, until a round of directions gains nothing."""
        errors, before = self._count.errors(vector), math.inf
        while errors < before:
            before = errors
            for direction in self._directions():
                if (steps := self._line(vector, direction)) is None:
                    continue
                moved = self._moved(vector, direction, _middle_of_lowest(steps))
                if (found := self._count.errors(moved)) < errors:
                    vector, errors = moved, found
        return vector

    def smooth(self, vector: Doubles, most_errors: float) -> Doubles:
        """The single lowest point is partly luck: the lowest neighbourhood holds up better."""
        for _ in range(_SMOOTHING_ROUNDS):
            for direction in self._directions():
                if (steps := self._line(vector, direction)) is None:
                    continue
                length = _lowest_when_smoothed(steps, _WINDOW * self._size(vector), most_errors)
                moved = self._moved(vector, direction, length)
                if self._count.errors(moved) <= most_errors:
                    vector = moved
        return vector

    def _directions(self) -> Iterator[Doubles]:
        yield from self.axes
        for _ in range(_RANDOM_DIRECTIONS if len(self.axes) > 1 else 0):
            shares = self._random.normal(size=len(self.axes))
            yield weighted(self.axes.T, shares) / math.hypot(*shares)

    def _line(self, vector: Doubles, direction: Doubles) -> Steps | None:
        low, high = self._range(vector, direction)
        return (
            self._count.line_search(vector, direction, low, high)
            if high - low > _NARROWEST
            else None
        )

    def _range(self, vector: Doubles, direction: Doubles) -> tuple[float, float]:
        rising, falling = self._bounded & (direction > 0), self._bounded & (direction < 0)
        low = np.max(-vector[rising] / direction[rising], initial=-_REACH)
        return float(low), float(np.min(-vector[falling] / direction[falling], initial=_REACH))

    def _moved(self, vector: Doubles, direction: Doubles, length: float) -> Doubles:
        moved = vector + length * direction
        return np.where(self._bounded & (direction != 0), np.maximum(moved, 0), moved)

    def _size(self, vector: Doubles) -> float:
        """How much the new models count beside the first pass."""
        pairs = zip(vector[self._logprobs], self._units[self._logprobs], strict=True)
        return float(max(sum(abs(weight) / unit for weight, unit in pairs if unit), 0.1))


def _middle_of_lowest(steps: Steps) -> float:
    """Of equally low steps, the nearest. One that runs on for ever is entered only a little way."""
    starts, ends = steps.edges[:-1], steps.edges[1:]
    errors = np.where(ends - starts > _NARROWEST, steps.errors, np.inf)
    nearest = np.clip(0, starts, ends)
    best = np.lexsort((np.abs(nearest), errors))[0]
    reach = 1 + abs(nearest[best])
    start, end = max(starts[best], nearest[best] - reach), min(ends[best], nearest[best] + reach)
    return float(start + end) / 2


def _lowest_when_smoothed(steps: Steps, window: float, most_errors: float) -> float:
    """Within two windows of 0. Of equally low places, the nearest."""
    offsets = window / 20 * np.array(sorted(range(-40, 41), key=abs))
    places = np.clip(offsets, steps.edges[0], steps.edges[-1])
    means = sum(steps.mean(places - reach, places + reach) for reach in (window, window / 2))
    allowed = steps.errors[np.searchsorted(steps.edges[1:-1], places)] <= most_errors
    return float(places[np.where(allowed, np.round(means, 4), np.inf).argmin()])
