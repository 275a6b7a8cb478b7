from slm._core.arrays import Floats
from slm._native.softmax import Classes

class OutputLayers:
    inputs: int
    outcomes: int
    def __init__(
        self,
        inputs: int,
        *,
        projection: Floats | None,
        vectors: Floats,
        bias: Floats,
        classes: Classes | None,
        class_vectors: Floats | None,
        class_bias: Floats | None,
    ) -> None: ...
