from collections.abc import Callable

from slm._native.arena import MoveTable
from slm._native.component import Component
from slm.arrays import Doubles, Ids

class Beam:
    def __len__(self) -> int: ...

class Search:
    def __init__(
        self,
        moves: MoveTable,
        predictor: Component,
        tagger: Component,
        constructor: Component,
        depth: int,
        threshold: float,
        pool_size: int,
        poll: Callable[[], None] | None = None,
    ) -> None: ...
    def score(self, words: Ids) -> Doubles: ...
    def parse(self, words: Ids, count: int) -> list[tuple[list[int], float]]: ...
    def start(self) -> Beam: ...
    def advance(self, beam: Beam, word: int) -> tuple[Beam, float]: ...
    def distribution(self, beam: Beam) -> Doubles: ...
