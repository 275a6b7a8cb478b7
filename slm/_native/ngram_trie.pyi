from collections.abc import Sequence
from typing import Any

from slm._core.arrays import Doubles, Floats, Ids

class NgramTrie:
    def __init__(self, unigrams: Floats, levels: Sequence[Any]) -> None: ...
    def score(self, words: Ids) -> tuple[Doubles, Ids]: ...
