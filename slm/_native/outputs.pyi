from slm._native.softmax import Classes
from slm.arrays import Floats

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
