from slm._core.arrays import Floats

class Composer:
    width: int
    gate_width: int
    def __init__(self, cell: str, width: int, gate_width: int) -> None: ...
    def load(
        self,
        weights: Floats,
        bias: Floats,
        gate_weights: Floats | None = None,
        gate_bias: Floats | None = None,
        gate_vector: Floats | None = None,
    ) -> None: ...
