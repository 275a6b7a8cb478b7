"""A moving average of a network's weights, which predicts better than the latest ones."""

from collections.abc import Iterator
from contextlib import contextmanager

from slm._native import updates
from slm._native.team import Team
from slm.arrays import Floats

_STEPS_BETWEEN_UPDATES = 8


class WeightAverage:
    """Over about `window` steps. A window of 0 gives the latest weights."""

    def __init__(self, values: Floats, window: float, team: Team) -> None:
        self._values = values
        self._average = values.copy()
        self._window = window
        self._team = team
        self._steps = self._pending = 0

    def count_step(self) -> None:
        self._steps += 1
        self._pending += 1
        if self._window and self._pending == _STEPS_BETWEEN_UPDATES:
            self._update()

    @contextmanager
    def in_place(self) -> Iterator[None]:
        """Within the block, the network has the averaged weights."""
        self._update()
        latest = self._values.copy()
        self._values[:] = self._average
        yield
        self._values[:] = latest

    def _update(self) -> None:
        # The window grows with the steps taken, so that the first weights are soon forgotten.
        window = min(self._window, self._steps / 4)
        share = self._pending / max(window, self._pending, 1)
        updates.blend(self._team, self._average, 1 - share, self._values, share)
        self._pending = 0
