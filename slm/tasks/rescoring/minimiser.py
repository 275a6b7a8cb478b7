"""Finds the weights with the fewest errors, and then the middle of the valley that they lie in."""

import math
from collections.abc import Iterator

import numpy as np

from slm._core.arrays import Doubles
from slm.tasks.rescoring.error_surface import ErrorSurface, Steps
from slm.tasks.rescoring.weights import (
    LOGPROBS,
    OLD_LM,
    UNKNOWN_SHARE,
    UNKNOWNS,
    Choices,
    Weights,
    weighted,
)

_TEMPERATURES = 1, 0.5, 0.25, 0.12, 0.06, 0.03  # as shares of the first pass's spread
_STEPS_AT_EACH_TEMPERATURE = 10
_STEP_LENGTHS = 0, 0.1, 0.3, 1, 3, 10
_LEAST_GAIN = 0.05  # in expected errors
_RESTARTS = 4
_RANDOM_DIRECTIONS = 6
_SMOOTHING_ROUNDS = 4
_REACH = 1000.0  # lengths are in `ErrorSurface.units`
_NARROWEST = 1e-7  # a narrower step is only rounding
_WINDOW = 0.25  # of the weights' size
_NOISE = 0.005  # the share of errors that smoothing may give back


def minimise_errors(surface: ErrorSurface, choices: Choices, start: Weights, seed: int) -> Weights:
    """Only the weights that were not chosen move. No language model's goes below 0."""
    search = _Minimiser(surface, choices, seed)
    if not len(search.axes):
        return start
    first_pass = choices.with_defaults(0).vector
    starts = [start.vector, search.anneal(first_pass), first_pass]
    starts += [search.near(first_pass) for _ in range(_RESTARTS)]
    best = min(map(search.descend, starts), key=surface.errors)
    fewest = surface.errors(best)
    gain = surface.errors(first_pass) - fewest
    return Weights.of(search.smooth(best, fewest + min(math.sqrt(gain), _NOISE * fewest)))


class _Minimiser:
    def __init__(self, surface: ErrorSurface, choices: Choices, seed: int) -> None:
        self._surface = surface
        self._random = np.random.default_rng(seed)
        free, units = np.isnan(choices.given), surface.units()
        axes = np.eye(len(free))
        # Where the data say nothing of unknown words, their penalty goes on following the weight.
        axes[LOGPROBS] += axes[UNKNOWNS] * UNKNOWN_SHARE * free
        self.axes = (axes * units[:, None])[free & (units > 0)]
        self._units = units
        self._bounded = np.zeros(len(free), bool)
        self._bounded[LOGPROBS] = self._bounded[OLD_LM] = True

    def near(self, vector: Doubles) -> Doubles:
        for axis in self.axes:
            low, high = self._range(vector, axis)
            vector = self._moved(vector, axis, self._random.uniform(max(low, -1), min(high, 1)))
        return vector

    def anneal(self, vector: Doubles) -> Doubles:
        """Lowers the expected errors as they sharpen into real ones, whose pits trap a search."""
        for share in _TEMPERATURES:
            temperature = share * self._surface.spread
            for _ in range(_STEPS_AT_EACH_TEMPERATURE):
                direction = self._surface.downhill(vector, temperature, self.axes)
                tried = [self._moved(vector, direction, length) for length in _STEP_LENGTHS]
                errors = [self._surface.expected_errors(each, temperature) for each in tried]
                if min(errors) > errors[0] - _LEAST_GAIN:
                    break
                vector = tried[errors.index(min(errors))]
        return vector

    def descend(self, vector: Doubles) -> Doubles:
        """Exact line searches, until a round of directions gains nothing."""
        errors, before = self._surface.errors(vector), math.inf
        while errors < before:
            before = errors
            for direction in self._directions():
                if (steps := self._line(vector, direction)) is None:
                    continue
                moved = self._moved(vector, direction, _middle_of_lowest(steps))
                if (found := self._surface.errors(moved)) < errors:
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
                if self._surface.errors(moved) <= most_errors:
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
            self._surface.along(vector, direction, low, high) if high - low > _NARROWEST else None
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
        pairs = zip(vector[LOGPROBS], self._units[LOGPROBS], strict=True)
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
