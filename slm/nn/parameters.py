"""Named arrays that share one flat buffer, so that an optimiser step is one pass."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from slm._core.arrays import Floats

Shapes = Mapping[str, tuple[int, ...]]

_CACHE_LINE = 16  # floats


def aligned_zeros(count: int) -> Floats:
    memory = np.zeros(count + _CACHE_LINE, np.float32)
    skip = -memory.ctypes.data // memory.itemsize % _CACHE_LINE
    return memory[skip : skip + count]


class Parameters(dict[str, Floats]):
    """All zero at first. Matrices lie before biases, which weight decay spares."""

    def __init__(self, shapes: Shapes) -> None:
        self.shapes = shapes
        self.decayed = 0  # how much of `flat` the matrices fill
        starts, end = {}, 0
        for name in sorted(shapes, key=lambda name: -len(shapes[name])):
            starts[name] = end
            end += math.ceil(math.prod(shapes[name]) / _CACHE_LINE) * _CACHE_LINE
            if len(shapes[name]) > 1:
                self.decayed = end
        self.flat = aligned_zeros(end)
        for name, shape in shapes.items():
            self[name] = self.flat[starts[name] :][: math.prod(shape)].reshape(shape)

    def __reduce__(self) -> tuple[Any, ...]:
        """The arrays must come back as views of one buffer."""
        return Parameters, (self.shapes,), self.flat

    def __setstate__(self, flat: Floats) -> None:
        self.flat[:] = flat


class Buffers:
    def __init__(self) -> None:
        self._memory: dict[str, Floats] = {}

    def matrix(self, name: str, rows: int, columns: int) -> Floats:
        """It holds whatever was last left under that name."""
        if name not in self._memory or len(self._memory[name]) < rows * columns:
            self._memory[name] = aligned_zeros((rows + rows // 4) * columns)
        return self._memory[name][: rows * columns].reshape(rows, columns)
