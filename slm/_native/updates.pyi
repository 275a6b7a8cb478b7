from slm._core.arrays import Floats
from slm._native.team import Team

def adamw(
    team: Team,
    values: Floats,
    gradient: Floats,
    mean: Floats,
    variance: Floats,
    *,
    beta1: float,
    beta2: float,
    epsilon: float,
    rate: float,
    shrink: float,
    gradient_scale: float,
) -> None: ...
def blend(team: Team, y: Floats, y_scale: float, x: Floats, x_scale: float) -> None: ...
