"""SGD, AdamW, AdaGrad and weight averaging. Weight decay spares the biases."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slm._core import nn
from slm._core.arrays import Floats, Ids
from slm._core.kernels import ThreadPool
from slm.nn.parameters import Parameters, aligned_zeros

# Adds a multiple of the batch's gradient to some parameters, and returns the batch's loss.
AddGradient = Callable[[Parameters, float], float]


class Optimiser(ABC):
    def __init__(
        self, parameters: Parameters, weight_decay: float, batch: float, thread_pool: ThreadPool
    ) -> None:
        self.parameters = parameters
        self.weight_decay = weight_decay
        self.batch = batch  # its mean number of events
        self.thread_pool = thread_pool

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
        self, parameters: Parameters, weight_decay: float, batch: float, thread_pool: ThreadPool
    ) -> None:
        super().__init__(parameters, weight_decay, batch, thread_pool)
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
        self,
        parameters: Parameters,
        weight_decay: float,
        batch: float,
        thread_pool: ThreadPool,
        epsilon: float = EPSILON,
    ) -> None:
        super().__init__(parameters, weight_decay, batch, thread_pool)
        self.epsilon = epsilon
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
            nn.adamw(
                self.thread_pool,
                self.parameters.flat[span],
                self.gradients.flat[span],
                self.mean[span],
                self.variance[span],
                beta1=self.BETA1,
                beta2=self.BETA2,
                epsilon=self.epsilon * second,
                rate=rate * second / (1 - self.BETA1**steps),
                shrink=1 - rate * decay,
                gradient_scale=1 / self.batch,
            )
        return loss


class AdaGrad(Optimiser):
    """The decay is an L2 penalty: it times a weight joins the mean gradient."""

    EPSILON = 1e-6

    def __init__(
        self, parameters: Parameters, weight_decay: float, batch: float, thread_pool: ThreadPool
    ) -> None:
        super().__init__(parameters, weight_decay, batch, thread_pool)
        self.gradients = Parameters(parameters.shapes)
        self.squares = aligned_zeros(len(parameters.flat))

    def state(self) -> dict[str, NDArray[Any]]:
        return {"squares": self.squares}

    def step(self, rate: float, add_gradient: AddGradient) -> float:
        loss = add_gradient(self.gradients, 1.0)
        values, gradient = self.parameters.flat, self.gradients.flat
        decayed = slice(self.parameters.decayed)
        gradient[decayed] += self.weight_decay * self.batch * values[decayed]
        _adagrad(values, gradient, self.squares, rate, self.batch)
        gradient[:] = 0
        return loss


class RowAdaGrad:
    """For a table of which a batch reads few rows. Only those move, or pay the L2 penalty."""

    def __init__(
        self, table: Floats, weight_decay: float, batch: float, thread_pool: ThreadPool
    ) -> None:
        self._table = table.reshape(len(table), -1)
        self._squares = np.zeros_like(self._table)
        self._places = np.zeros(len(table), np.int32)
        self._weight_decay, self._batch, self._thread_pool = weight_decay, batch, thread_pool

    def step(self, rate: float, rows: Ids, gradients: Floats) -> None:
        """A row may come several times, and its gradients add up."""
        if not len(rows):
            return
        # Whichever mention of a row is written last stands for it. This needs no sort.
        mentions = np.arange(len(rows), dtype=np.int32)
        self._places[rows] = mentions
        distinct = rows[self._places.take(rows) == mentions]
        self._places[distinct] = mentions[: len(distinct)]
        values, squares = self._table.take(distinct, axis=0), self._squares.take(distinct, axis=0)
        gradient = values * (self._weight_decay * self._batch)
        places = self._places.take(rows)[:, None]
        nn.embed_backward(self._thread_pool, gradient, places, gradients.reshape(len(rows), -1))
        _adagrad(values, gradient, squares, rate, self._batch)
        self._table[distinct], self._squares[distinct] = values, squares


def _adagrad(values: Floats, gradient: Floats, squares: Floats, rate: float, batch: float) -> None:
    """`gradient` is a sum, and is overwritten. The batch's size cancels, except in the epsilon."""
    scratch = np.square(gradient)
    squares += scratch
    np.sqrt(squares, out=scratch)
    scratch += AdaGrad.EPSILON * batch
    gradient /= scratch
    gradient *= rate
    values -= gradient


OPTIMISERS: dict[str, type[Optimiser]] = {"adamw": AdamW, "adagrad": AdaGrad}


_STEPS_BETWEEN_UPDATES = 8


class WeightAverage:
    """Over about `window` steps. A window of 0 gives the latest weights."""

    def __init__(self, values: Floats, window: float, thread_pool: ThreadPool) -> None:
        self._values = values
        self._average = values.copy()
        self._window = window
        self._thread_pool = thread_pool
        self._steps, self._pending = np.zeros((2, 1), np.int64)

    def state(self) -> dict[str, NDArray[Any]]:
        """The very arrays that it keeps between steps, for a checkpoint to read or fill."""
        return {
            "values": self._values,
            "average": self._average,
            "seen": self._steps,
            "pending": self._pending,
        }

    def count_step(self) -> None:
        self._steps += 1
        self._pending += 1
        if self._window and self._pending[0] == _STEPS_BETWEEN_UPDATES:
            self._update()

    @contextmanager
    def in_place(self) -> Iterator[None]:
        """Within the block, the network has the averaged weights."""
        self._update()
        latest = self._values.copy()
        self._values[:] = self._average
        yield
        self._values[:] = latest

    def _update(self) -> None:
        # The window grows with the steps taken, so that the first weights are soon forgotten.
        window, pending = min(self._window, int(self._steps[0]) / 4), int(self._pending[0])
        share = pending / max(window, pending, 1)
        nn.blend(self._thread_pool, self._average, 1 - share, self._values, share)
        self._pending[0] = 0
