from collections.abc import Sequence
from typing import Any

from slm._core.arrays import Floats, Ids
from slm._native.arena import ContextReader
from slm._native.component import Component

class BackoffTable:
    width: int
    outcomes: int
    def __init__(self, unigrams: Floats, levels: Sequence[Any]) -> None: ...
    def logprobs(self, contexts: Ids, outcomes: Ids) -> tuple[Floats, Ids]: ...
    def distribution(self, context: Ids) -> Floats: ...

def histories(words: Ids, width: int) -> Ids: ...

class CompiledCounts(Component):
    def __init__(self, table: BackoffTable, reader: ContextReader) -> None: ...
