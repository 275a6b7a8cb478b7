from collections.abc import Iterable, Sequence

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
