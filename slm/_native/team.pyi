from slm._core.arrays import Floats

class Team:
    size: int
    def __init__(self, size: int) -> None: ...
    def matmul(
        self, a: Floats, b: Floats, out: Floats, bias: Floats | None = None, add: bool = False
    ) -> None: ...
