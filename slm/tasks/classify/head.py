"""What a task puts on top of the sentences' nodes, and the layers that it is made of."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from operator import add
from typing import NamedTuple

import numpy as np

from slm._core import nn
from slm._core.arrays import Floats
from slm._core.kernels import ThreadPool
from slm.nn.parameters import Shapes
from slm.tasks.classify.examples import Examples


class Tally(NamedTuple):
    """Of examples, or for coherence of pairs of orders."""

    examples: int = 0
    correct: int = 0
    loss: float = 0.0
    ties: int = 0

    def plus(self, other: "Tally") -> "Tally":
        return Tally(*map(add, self, other))

    @property
    def accuracy(self) -> float:
        return self.correct / self.examples if self.examples else math.nan


class Head(ABC):
    values: Mapping[str, Floats]

    @abstractmethod
    def shapes(self) -> Shapes: ...

    @abstractmethod
    def initialise(self, random: np.random.Generator) -> None: ...

    @abstractmethod
    def learn(
        self,
        nodes: Floats,
        batch: Examples,
        gradients: Mapping[str, Floats],
        random: np.random.Generator,
    ) -> tuple[float, Floats]:
        """Adds to `gradients`. Returns the summed loss, and the gradients of `nodes`."""

    @abstractmethod
    def tally(self, nodes: Floats, batch: Examples, random: np.random.Generator) -> Tally: ...


class Dropout:
    """One draw of the units to drop, which is also its own backward step. It works in place."""

    def __init__(self, rate: float, random: np.random.Generator, thread_pool: ThreadPool) -> None:
        self._rate, self._thread_pool = rate, thread_pool
        self._key = int(random.integers(1 << 32)) if rate else 0

    def __call__(self, x: Floats) -> Floats:
        nn.dropout(self._thread_pool, x, self._rate, self._key)
        return x


class Linear:
    def __init__(self, name: str, inputs: int, outputs: int, thread_pool: ThreadPool) -> None:
        self.weights, self.bias = f"{name}_weights", f"{name}_bias"
        self.shapes: Shapes = {self.weights: (inputs, outputs), self.bias: (outputs,)}
        self._thread_pool = thread_pool

    def initialise(self, values: Mapping[str, Floats], random: np.random.Generator) -> None:
        weights = values[self.weights]
        weights[...] = random.uniform(-1, 1, weights.shape) * math.sqrt(3 / len(weights))

    def forward(self, values: Mapping[str, Floats], x: Floats) -> Floats:
        y = np.empty((len(x), len(values[self.bias])), np.float32)
        self._thread_pool.matmul(x, values[self.weights], y, values[self.bias])
        return y

    def backward(
        self, values: Mapping[str, Floats], x: Floats, back: Floats, gradients: Mapping[str, Floats]
    ) -> Floats:
        self._thread_pool.matmul(x.T, back, gradients[self.weights], add=True)
        nn.bias_backward(self._thread_pool, gradients[self.bias], back)
        x_gradient = np.empty_like(x)
        self._thread_pool.matmul(back, values[self.weights].T, x_gradient)
        return x_gradient
