from collections.abc import Iterable

class Graph:
    def __init__(
        self, sources: Iterable[int], targets: Iterable[int], words: Iterable[int]
    ) -> None: ...

def align(
    reference: Graph, hypothesis: Graph, substitution: float, gap: float, skip: float
) -> tuple[int, int, int, int]: ...
