"""Trains a network on a cluster: each worker takes steps of its own, and the weights are averaged.

A round's piece holds all that its worker needs, so a lost worker's piece is simply run again.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from slm._core.kernels import ThreadPool
from slm.lm.container import Arrays, Stored
from slm.nn.backpropagation import Backpropagation, SoftmaxNetwork
from slm.nn.layers import Dropout, Events
from slm.parallel.jobs import Job, Models, Runner
from slm.training.loop import HeldOut, Trainer
from slm.training.network_trainer import NetworkTrainer, optimiser_for, take_step
from slm.training.settings import LearningSettings

FEWEST_SHARDS = 4  # less is sooner learned than sent
MOST_WORKERS = 8
OVERHEAD = 1.15  # of sending the weights, and waiting for the slowest worker
_LEAST_ROUNDS = 50  # in an epoch, before a worker gets more than one shard in each
_MOST_SHARDS_EACH = 4


class _Piece(NamedTuple):
    network: SoftmaxNetwork
    optimiser: Arrays
    steps: list[tuple[Events, Dropout, float]]  # each with its rate


@dataclass(frozen=True)
class _LocalSteps(Job[_Piece, Stored]):
    """The answer has each step's loss, and the arrays of the weights and the optimiser."""

    NAME = "local steps"

    settings: LearningSettings
    batch: float

    def run(self, models: Models, piece: _Piece, threads: int) -> Stored:
        network, pool = piece.network.copy(), ThreadPool(threads)
        optimiser = optimiser_for(self.settings, network.parameters, self.batch, pool)
        for name, array in optimiser.state().items():
            array[...] = piece.optimiser[name]
        model = Backpropagation(network, pool)
        losses = [take_step(optimiser, model, *step) for step in piece.steps]
        return Stored({"losses": losses}, {"weights": network.parameters.flat, **optimiser.state()})

    def stored(self, answer: Stored) -> Stored:
        return answer

    def restored(self, stored: Stored) -> Stored:
        return stored


class LocalSgd(Trainer[Events]):
    """What the loop takes for a shard is a round: some shards, dealt out batch by batch."""

    def __init__(self, trainer: NetworkTrainer[Any], runner: Runner, workers: int) -> None:
        self._trainer, self._runner, self._workers = trainer, runner, workers
        self.name, self.remedy, self.weights = trainer.name, trainer.remedy, trainer.weights
        self.random, self.thread_pool = trainer.random, trainer.thread_pool
        self.steps_per_epoch, self.loss_limit = trainer.steps_per_epoch, trainer.loss_limit
        self.warm_up_steps = workers * trainer.warm_up_steps
        each = min(max(1, trainer.shard_count // (_LEAST_ROUNDS * workers)), _MOST_SHARDS_EACH)
        self.shard_count = math.ceil(trainer.shard_count / (each * workers))
        self._velocity = np.zeros_like(self.weights[0])
        self._job = _LocalSteps(trainer.settings, trainer.optimiser.batch)

    def batches(self, shard: int) -> Iterator[Events]:
        own = range(shard, self._trainer.shard_count, self.shard_count)
        return chain.from_iterable(map(self._trainer.batches, own))

    def step(self, batch: Events, share: float) -> tuple[float, float]:
        return self._trainer.step(batch, share)

    def steps(self, shard: int, shares: Iterator[float]) -> Iterator[tuple[float, float]]:
        trainer, rate = self._trainer, self._trainer.settings.rate
        steps = [
            (trainer.with_words_dropped(batch), trainer.dropout(), share * rate)
            for share, batch in zip(shares, self.batches(shard), strict=False)
        ]
        dealt = [steps[at :: self._workers] for at in range(min(self._workers, len(steps)))]
        state = trainer.optimiser_state()
        pieces = ((own, _Piece(trainer.network, state, own)) for own in dealt)
        results, totals = list[tuple[float, float]](), dict[str, NDArray[Any]]()
        for own, (fields, arrays) in self._runner.map(self._job, [], pieces):
            sizes = (float(events.weights.sum()) for events, _, _ in own)
            results += zip(fields["losses"], sizes, strict=True)
            for name, array in arrays.items():
                totals[name] = totals[name] + array if name in totals else array
        for name, array in state.items():
            array[...] = totals[name] / len(dealt)
        # Averaging shortens each worker's way, and block momentum makes up for it (Chen and Huo).
        mean, momentum = totals["weights"] / len(dealt), 1 - 1 / self._workers
        self._velocity[:] = momentum * self._velocity + mean - self.weights[0]
        self.weights[0][:] = mean + momentum * self._velocity
        return iter(results)

    def evaluate(self) -> HeldOut | None:
        return self._trainer.evaluate()

    def optimiser_state(self) -> dict[str, NDArray[Any]]:
        return {**self._trainer.optimiser_state(), "velocity": self._velocity}
