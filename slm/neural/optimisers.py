"""SGD and AdamW. A step takes the summed gradient of a batch, and clears it."""

import math
from abc import ABC, abstractmethod

from slm._native import updates
from slm._native.team import Team
from slm.neural.parameters import Parameters, aligned_zeros


class Optimiser(ABC):
    def __init__(self, parameters: Parameters, weight_decay: float, batch: int, team: Team) -> None:
        self.values = parameters.flat
        self.gradients = Parameters(parameters.shapes)
        self.batch = batch
        self.team = team
        self.decays = [
            (slice(parameters.decayed), weight_decay),
            (slice(parameters.decayed, None), 0.0),
        ]

    @abstractmethod
    def step(self, rate: float) -> None: ...


class SGD(Optimiser):
    """The rate and the decay are per event, as in the paper."""

    def step(self, rate: float) -> None:
        for span, decay in self.decays:
            shrink = 1 - rate * decay * self.batch
            gradient = self.gradients.flat[span]
            updates.blend(self.team, self.values[span], shrink, gradient, -rate, clear=True)


class AdamW(Optimiser):
    BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8

    def __init__(self, parameters: Parameters, weight_decay: float, batch: int, team: Team) -> None:
        super().__init__(parameters, weight_decay, batch, team)
        self.mean = aligned_zeros(len(self.values))
        self.variance = aligned_zeros(len(self.values))
        self.steps = 0

    def step(self, rate: float) -> None:
        self.steps += 1
        second = math.sqrt(1 - self.BETA2**self.steps)
        for span, decay in self.decays:
            updates.adamw(
                self.team,
                self.values[span],
                self.gradients.flat[span],
                self.mean[span],
                self.variance[span],
                beta1=self.BETA1,
                beta2=self.BETA2,
                epsilon=self.EPSILON * second,
                rate=rate * second / (1 - self.BETA1**self.steps),
                shrink=1 - rate * decay,
                gradient_scale=1 / self.batch,
            )


OPTIMISERS: dict[str, type[Optimiser]] = {"sgd": SGD, "adamw": AdamW}
