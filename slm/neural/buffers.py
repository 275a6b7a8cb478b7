"""Matrices that are reused from batch to batch: fresh memory would cost a page fault every 4 kB."""

from slm.arrays import Floats
from slm.neural.parameters import aligned_zeros


class Buffers:
    def __init__(self) -> None:
        self._memory: dict[str, Floats] = {}

    def matrix(self, name: str, rows: int, columns: int) -> Floats:
        """It holds whatever was last left under that name."""
        if name not in self._memory or len(self._memory[name]) < rows * columns:
            self._memory[name] = aligned_zeros((rows + rows // 4) * columns)
        return self._memory[name][: rows * columns].reshape(rows, columns)
