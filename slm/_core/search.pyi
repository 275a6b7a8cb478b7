from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from slm._core.arrays import Doubles, Floats, Ids

class MoveTable:
    tags: int
    labels: int
    null: int
    count: int
    def __init__(
        self,
        tags: int,
        labels: int,
        unary: Sequence[int],
        adjoin_left: Sequence[int],
        adjoin_right: Sequence[int],
    ) -> None: ...

class ContextReader:
    width: int
    def __init__(self, items: Iterable[tuple[str, int, str]]) -> None: ...

class Component:
    reader: ContextReader
    outcomes: int
    words: int
    labels: int

class Beam:
    def __len__(self) -> int: ...
    def log_weights(self) -> Doubles: ...

def shared_lengths(sentences: list[Ids]) -> Ids: ...

class Derivations:
    tokens: int
    def __init__(self, moves: MoveTable) -> None: ...
    def __len__(self) -> int: ...
    def add(self, length: int, parses: Iterable[tuple[Sequence[int], float]]) -> None: ...
    def event_counts(self, role: str) -> NDArray[np.int64]: ...
    def read_events(
        self, role: str, reader: ContextReader, sentences: Ids, words: Ids
    ) -> tuple[Ids, Ids, Ids | None, Floats, Ids]: ...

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
        second_stage: Component | None = None,
    ) -> None: ...
    def score(self, words: Ids) -> Doubles: ...
    def score_run(self, sentences: list[Ids], similar: bool) -> list[Doubles]: ...
    def parse(self, words: Ids, count: int) -> list[tuple[Ids, float]]: ...
    def beam_contexts(self, words: Ids, least_share: float) -> tuple[Ids, Ids, Doubles, Ids]: ...
    def start(self) -> Beam: ...
    def advance(self, beam: Beam, word: int) -> tuple[Beam, float]: ...
    def finish(self, beam: Beam) -> float: ...
    def distribution(self, beam: Beam) -> Doubles: ...
    def word_by_parse(self, beam: Beam, word: int) -> Doubles: ...
    def partial_parses(self, beam: Beam, count: int) -> list[tuple[Ids, float]]: ...
