import numpy as np
import pytest

from slm._core.kernels import ThreadPool
from slm.nn.optimisers import WeightAverage


@pytest.mark.parametrize(("window", "steps", "lag"), [(0, 11, 0), (100, 3, 0), (100, 2000, 92)])
def test_the_average_trails_a_steady_climb_by_its_window(window, steps, lag):
    """An update every 8 steps, of weight 8 / window, leaves a lag of window - 8."""
    values = np.zeros(1, np.float32)
    average = WeightAverage(values, window, ThreadPool(1))
    for _ in range(steps):
        values += 1
        average.count_step()
    with average.in_place():
        assert values[0] == pytest.approx(steps - lag, abs=0.01)
    assert values[0] == steps
