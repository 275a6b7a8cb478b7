from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from slm._core.arrays import Floats, Ids
from slm._native.arena import ContextReader, MoveTable

class Derivations:
    tokens: int
    def __init__(self, moves: MoveTable) -> None: ...
    def __len__(self) -> int: ...
    def add(self, length: int, parses: Iterable[tuple[Sequence[int], float]]) -> None: ...
    def event_counts(self, role: str) -> NDArray[np.int64]: ...
    def read_events(
        self, role: str, reader: ContextReader, sentences: Ids, words: Ids
    ) -> tuple[Ids, Ids, Ids | None, Floats, Ids]: ...
