from slm._core.arrays import Floats, Ids
from slm._native.team import Team

def softmax_loss(
    team: Team, logits: Floats, targets: Ids, legal: Ids | None, weights: Floats
) -> Floats: ...

class Classes:
    count: int
    outcomes: int
    largest: int
    class_of: Ids
    def __init__(self, class_of: Ids) -> None: ...
    def loss(
        self,
        team: Team,
        hidden: Floats,
        vectors: Floats,
        bias: Floats,
        targets: Ids,
        weights: Floats,
        gradients: tuple[Floats, Floats, Floats] | None = None,
    ) -> Floats: ...
