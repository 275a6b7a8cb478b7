"""SGD and AdamW, over the summed gradient of a batch. Weight decay spares the biases."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slm._native import updates
from slm._native.team import Team
from slm.neural.parameters import Parameters, aligned_zeros

# Adds a multiple of the batch's gradient to some parameters, and returns the batch's loss.
AddGradient = Callable[[Parameters, float], float]


class Optimiser(ABC):
    def __init__(
        self, parameters: Parameters, weight_decay: float, batch: float, team: Team
    ) -> None:
        self.parameters = parameters
        self.weight_decay = weight_decay
        self.batch = batch  # its mean number of events
        self.team = team

    @abstractmethod
    def step(self, rate: float, add_gradient: AddGradient) -> float:
        """Returns the batch's loss."""

    @abstractmethod
    def state(self) -> dict[str, NDArray[Any]]:
        """The very arrays that it keeps between steps, for a checkpoint to read or fill."""


class SGD(Optimiser):
    """The rate and the decay are per event, as in the paper. No gradient is ever stored."""

    # Decay is saved up to this much: less would cost a pass, and be lost in float32's rounding.
    LEAST_DECAY = 1e-4

    def __init__(
        self, parameters: Parameters, weight_decay: float, batch: float, team: Team
    ) -> None:
        super().__init__(parameters, weight_decay, batch, team)
        self.shrink = np.ones(1)

    def state(self) -> dict[str, NDArray[Any]]:
        return {"shrink": self.shrink}

    def step(self, rate: float, add_gradient: AddGradient) -> float:
        loss = add_gradient(self.parameters, -rate)
        self.shrink *= max(0, 1 - rate * self.weight_decay * self.batch)
        if self.shrink[0] < 1 - self.LEAST_DECAY:
            self.parameters.flat[: self.parameters.decayed] *= float(self.shrink[0])
            self.shrink[0] = 1.0
        return loss


class AdamW(Optimiser):
    BETA1, BETA2 = 0.9, 0.999
    # Far above the usual 1e-8. It damps the steps of rare words' vectors, which otherwise overfit.
    EPSILON = 1e-4

    def __init__(
        self, parameters: Parameters, weight_decay: float, batch: float, team: Team
    ) -> None:
        super().__init__(parameters, weight_decay, batch, team)
        self.gradients = Parameters(parameters.shapes)
        self.mean = aligned_zeros(len(parameters.flat))
        self.variance = aligned_zeros(len(parameters.flat))
        self.steps = np.zeros(1, np.int64)

    def state(self) -> dict[str, NDArray[Any]]:
        return {"mean": self.mean, "variance": self.variance, "steps": self.steps}

    def step(self, rate: float, add_gradient: AddGradient) -> float:
        loss = add_gradient(self.gradients, 1.0)
        self.steps += 1
        steps = int(self.steps[0])
        second = math.sqrt(1 - self.BETA2**steps)
        decayed = self.parameters.decayed
        for span, decay in ((slice(decayed), self.weight_decay), (slice(decayed, None), 0)):
            updates.adamw(
                self.team,
                self.parameters.flat[span],
                self.gradients.flat[span],
                self.mean[span],
                self.variance[span],
                beta1=self.BETA1,
                beta2=self.BETA2,
                epsilon=self.EPSILON * second,
                rate=rate * second / (1 - self.BETA1**steps),
                shrink=1 - rate * decay,
                gradient_scale=1 / self.batch,
            )
        return loss


OPTIMISERS: dict[str, type[Optimiser]] = {"sgd": SGD, "adamw": AdamW}
