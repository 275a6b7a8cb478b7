"""A moving average of a network's weights, which predicts better than the latest ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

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
        self._steps, self._pending = np.zeros((2, 1), np.int64)

    def state(self) -> dict[str, NDArray[Any]]:
        """The very arrays that it keeps between steps, for a checkpoint to read or fill."""
        return {"average": self._average, "seen": self._steps, "pending": self._pending}

    def count_step(self) -> None:
        self._steps += 1
        self._pending += 1
        if self._window and self._pending[0] == _STEPS_BETWEEN_UPDATES:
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
        window, pending = min(self._window, int(self._steps[0]) / 4), int(self._pending[0])
        share = pending / max(window, pending, 1)
        updates.blend(self._team, self._average, 1 - share, self._values, share)
        self._pending[0] = 0
