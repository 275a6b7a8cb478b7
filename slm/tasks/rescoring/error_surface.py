"""A development set's word errors as a function of the weights."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from slm._core.arrays import Doubles
from slm.tasks.rescoring.weights import FIXED, OLD_LM, weighted

Places = NDArray[np.intp]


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


class ErrorSurface:
    def __init__(self, features: Sequence[Doubles], errors: Sequence[Sequence[int]]) -> None:
        """For each utterance, its hypotheses' features and their errors."""
        self._sizes = np.array(list(map(len, errors)))
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._features = np.asfortranarray(np.concatenate(features))
        self._errors = np.concatenate(errors).astype(np.float64)
        self.spread = self._spread(self._features[:, FIXED] + self._features[:, OLD_LM]) or 1.0

    def errors(self, vector: Doubles) -> float:
        return float(self._errors[self._first_best(weighted(self._features, vector))].sum())

    def expected_errors(self, vector: Doubles, temperature: float) -> float:
        """If each list's winner were drawn from a softmax of its totals."""
        return float((self._chances(vector, temperature) * self._errors).sum())

    def downhill(self, vector: Doubles, temperature: float, axes: Doubles) -> Doubles:
        """The natural gradient of `expected_errors`, reversed, within the span of the axes."""
        chances = self._chances(vector, temperature)
        columns = np.array([*(weighted(self._features, axis) for axis in axes), self._errors])
        means = np.add.reduceat(columns * chances, self._starts, axis=1)
        columns -= means.repeat(self._sizes, axis=1)
        covariance = np.einsum("ih,jh->ij", columns[:-1] * chances, columns)
        shares = np.linalg.lstsq(covariance[:, :-1], covariance[:, -1], rcond=1e-9)[0]
        return -temperature * weighted(axes.T, shares)

    def units(self) -> Doubles:
        """For each feature, the weight at which it varies within lists as much as the first pass.

        It is 0 for one that never varies.
        """
        spreads = map(self._spread, self._features.T)
        return np.array([self.spread / spread if spread else 0.0 for spread in spreads])

    def along(self, vector: Doubles, direction: Doubles, low: float, high: float) -> Steps:
        """The errors at vector + t * direction, exactly, for t from low to high (Och, 2003).

        Each total is a line in t, so a list's winner changes only where a steeper line overtakes.
        """
        heights, slopes = weighted(self._features, vector), weighted(self._features, direction)
        winners = self._first_best(heights + low * slopes)
        first = self._errors[winners].sum()
        places, changes = [np.zeros(0)], [np.zeros(0)]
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
            changes.append(self._errors[following[moves]] - self._errors[winners[moves]])
            winners = np.where(moves, following, winners)
        edges, which = np.unique(np.concatenate([[low], *places]), return_inverse=True)
        steps = np.bincount(which, np.concatenate([[first], *changes]))
        changed = np.append(True, steps[1:] != 0)
        return Steps(np.append(edges[changed], high), np.cumsum(steps[changed]))

    def _chances(self, vector: Doubles, temperature: float) -> Doubles:
        totals = weighted(self._features, vector) / temperature
        odds = np.exp(totals - self._highest(totals).repeat(self._sizes))
        return np.asarray(odds / np.add.reduceat(odds, self._starts).repeat(self._sizes))

    def _first_best(self, values: Doubles) -> Places:
        """In each list."""
        best = np.flatnonzero(values == self._highest(values).repeat(self._sizes))
        return np.asarray(best[np.searchsorted(best, self._starts)], np.intp)

    def _highest(self, values: Doubles) -> Doubles:
        return np.maximum.reduceat(values, self._starts)

    def _spread(self, values: Doubles) -> float:
        """The usual gap between a hypothesis and the highest of its list."""
        gaps = self._highest(values).repeat(self._sizes) - values
        return float(np.median(gaps[gaps > 0])) if gaps.any() else 0.0
