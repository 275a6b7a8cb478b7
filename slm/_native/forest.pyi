from slm._core.arrays import Floats, Ids
from slm._native.cells import Composer
from slm._native.team import Team

class ForestPass:
    def __init__(self, composer: Composer, team: Team) -> None: ...
    def forward(self, leaves: Floats, children: Ids) -> Floats: ...
    def gates(self) -> Floats: ...
    def backward(
        self,
        node_gradients: Floats,
        weights: Floats,
        bias: Floats,
        gate_weights: Floats | None = None,
        gate_bias: Floats | None = None,
        gate_vector: Floats | None = None,
    ) -> Floats: ...
