"""Fits one network to weighted events, keeping the weights that do best on held-out ones."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Generic, TypeVar

import numpy as np

from slm._core.arrays import Ids
from slm._core.kernels import ThreadPool
from slm.data.text.vocabulary import UNKNOWN_ID
from slm.io.errors import TrainingError
from slm.lm.container import Arrays
from slm.lm.stored_forms import Stored
from slm.nn.backpropagation import Backpropagation, Events
from slm.nn.hidden_layers import Dropout
from slm.nn.network import Network
from slm.nn.optimisers import OPTIMISERS, WeightAverage
from slm.train.checkpoint import Checkpoint
from slm.train.examples import Part, batch_count
from slm.train.progress import Epoch, Progress
from slm.train.settings import LearningSettings

logger = logging.getLogger(__name__)

Kind = TypeVar("Kind", bound=Part)

_WARM_UP_STEPS = 50
_DIVERGENCE = 3  # times the loss of guessing evenly


@dataclass
class _Run:
    """How far a fit has come."""

    step: int = 0
    shards: int = 0  # passed so far, over all epochs
    loss: float = 0.0  # in this epoch
    weight: float = 0.0
    history: list[Epoch] = field(default_factory=list)
    is_over: bool = False


class Trainer(ABC, Generic[Kind]):
    """A subclass says how a part of the corpus becomes events."""

    def __init__(
        self,
        role: str,
        network: Network,
        settings: LearningSettings,
        parts: Sequence[Kind],
        thread_pool: ThreadPool,
        random: np.random.Generator,
    ) -> None:
        self.role = role
        self.network = network
        self.settings = settings
        self.parts = parts
        self.thread_pool = thread_pool
        self.random = random
        self.backpropagation = Backpropagation(network, thread_pool)
        self.steps_per_epoch = sum(batch_count(each, role, settings.batch) for each in parts)
        self.events_per_epoch = sum(each.count(role) for each in parts)
        mean_batch = self.events_per_epoch / max(1, self.steps_per_epoch)
        self.optimiser = OPTIMISERS[settings.optimiser](
            network.parameters, settings.weight_decay, mean_batch, thread_pool
        )

    @abstractmethod
    def batches(self, part: Kind) -> Iterator[Events]:
        """One pass: shuffled, and with other words hidden each time."""

    @abstractmethod
    def held_out_loss(self) -> float:
        """Nats for each event."""

    def step(self, events: Events, rate: float) -> float:
        """Learns from one batch, and returns its loss."""
        if self.settings.word_dropout:
            columns = self.network.context.word_columns + self.network.phrase_columns
            events.contexts[:, columns] = self._some_dropped(events.contexts[:, columns])
            events = events._replace(phrases=self._some_dropped(events.phrases))
        return self.learn(events, rate)

    def learn(self, events: Events, rate: float) -> float:
        dropout = self.dropout()
        return self.optimiser.step(
            rate, lambda target, scale: self.backpropagation.loss(events, target, dropout, scale)
        )

    def dropout(self) -> Dropout:
        keys = self.random.integers(1 << 32, size=2).tolist()
        return Dropout(self.settings.input_dropout, self.settings.dropout, *keys)

    def _some_dropped(self, words: Ids) -> Ids:
        dropped = self.random.random(words.shape, np.float32) < self.settings.word_dropout
        return np.where(dropped & (words > UNKNOWN_ID), np.int32(UNKNOWN_ID), words)

    def fit(
        self, stage: str, steps: int, progress: Progress, checkpoint: Checkpoint
    ) -> list[Epoch]:
        """Takes at most `steps` steps, and leaves the network at its best epoch.

        It goes on from whatever the checkpoint has under the name `stage`.
        """
        values = self.network.parameters.flat
        average = WeightAverage(
            values, self.settings.averaging * self.steps_per_epoch, self.thread_pool
        )
        best = values.copy()
        state = {"best": best, "values": values, **average.state(), **self.optimiser.state()}
        run = self._resumed(checkpoint.load(stage), state)
        shards = self.parts
        while not run.is_over:
            for events in islice(self.batches(shards[run.shards % len(shards)]), steps - run.step):
                run.loss += self.step(events, self._rate(run.step, steps, run.history))
                run.weight += float(events.weights.sum())
                run.step += 1
                if not math.isfinite(run.loss):
                    break
                average.count_step()
                progress.step(stage, run.step)
            run.shards += 1
            if run.shards % len(shards) == 0 or run.step == steps or not math.isfinite(run.loss):
                with average.in_place():
                    epoch = self._end_epoch(run, steps)
                    if epoch and epoch.is_best:
                        best[:] = values
                if epoch:
                    progress.epoch(stage, epoch)
            if run.is_over or checkpoint.is_due():
                fields = {**asdict(run), "random": self.random.bit_generator.state}
                checkpoint.save(stage, fields, {"best": best} if run.is_over else state)
        values[:] = best
        return run.history

    def _resumed(self, stored: Stored | None, state: Arrays) -> _Run:
        if stored is None:
            return _Run()
        for name, array in stored.arrays.items():
            state[name][...] = array
        self.random.bit_generator.state = stored.fields.pop("random")
        history = [Epoch(*epoch) for epoch in stored.fields.pop("history")]
        return _Run(**stored.fields, history=history)

    def _end_epoch(self, run: _Run, steps: int) -> Epoch | None:
        """None if training has diverged."""
        held_out = self.held_out_loss()
        diverged = _DIVERGENCE * math.log(1 + self.network.shape.outcomes)
        is_finite = math.isfinite(held_out) and np.isfinite(self.network.parameters.flat).all()
        if not (is_finite and run.loss <= diverged * run.weight):
            self._report_divergence(len(run.history))
            run.is_over = True
            return None
        is_best = all(held_out < earlier.held_out_loss for earlier in run.history)
        epoch = Epoch(len(run.history) + 1, run.loss / (run.weight or 1), held_out, is_best)
        run.history.append(epoch)
        run.loss = run.weight = 0.0
        is_stuck = not any(recent.is_best for recent in run.history[-self.settings.patience :])
        run.is_over = is_stuck or run.step == steps
        return epoch

    def _rate(self, step: int, steps: int, history: list[Epoch]) -> float:
        if self.settings.schedule == "halving":
            return self.settings.rate * 0.5 ** sum(not epoch.is_best for epoch in history)
        warm_up = min(_WARM_UP_STEPS, steps / 10)
        return self.settings.rate * min((step + 1) / warm_up, 1 - step / steps)

    def _report_divergence(self, good_epochs: int) -> None:
        cause = f"the {self.role}'s loss became NaN or exploded in epoch {good_epochs + 1}"
        remedy = f"Try a lower rate, such as --set {self.role}.rate={self.settings.rate / 10:g}"
        if not good_epochs:
            raise TrainingError(cause, remedy)
        logger.warning("%s. It stops there, and keeps its best earlier epoch. %s.", cause, remedy)
