"""The one training loop: of the parser's networks, the LSTM and the classifiers."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from itertools import repeat
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from slm._core.arrays import Floats
from slm._core.kernels import ThreadPool
from slm.io.errors import TrainingError
from slm.nn.optimisers import WeightAverage
from slm.training.checkpoint import Checkpoint
from slm.training.progress import Epoch, Progress

Batch = TypeVar("Batch")

logger = logging.getLogger(__name__)


class LoopSettings(Protocol):
    @property
    def schedule(self) -> str:
        """Of the rate: `constant`, `linear` down to 0, or `halving` after each vain epoch."""

    @property
    def patience(self) -> int:
        """Epochs without a held-out gain before stopping."""

    @property
    def averaging(self) -> float:
        """Epochs over which the weights are averaged."""


class HeldOut(NamedTuple):
    """The best epoch has the most `correct`, and then the least `loss`."""

    loss: float
    correct: float = 0


class Trainer(ABC, Generic[Batch]):
    """Anything that has weights, batches and a loss."""

    name: str  # what errors call the thing that learns
    remedy: str  # if its loss explodes
    weights: Sequence[Floats]  # flat arrays, which `step` changes in place
    steps_per_epoch: int
    random: np.random.Generator
    thread_pool: ThreadPool
    shard_count = 1
    warm_up_steps = 0
    loss_limit = math.inf  # a mean loss above this has exploded

    @abstractmethod
    def batches(self, shard: int) -> Iterator[Batch]:
        """One shuffled pass over a shard. An epoch is a pass over each."""

    @abstractmethod
    def step(self, batch: Batch, share: float) -> tuple[float, float]:
        """Learns at this share of its rate. Returns the batch's summed loss, and its size."""

    def steps(self, shard: int, shares: Iterator[float]) -> Iterator[tuple[float, float]]:
        """A `step` for each of the shard's batches, while the shares of the rate last."""
        for share, batch in zip(shares, self.batches(shard), strict=False):
            yield self.step(batch, share)

    @abstractmethod
    def evaluate(self) -> HeldOut | None:
        """With nothing held out, the last epoch is the best."""

    def optimiser_state(self) -> dict[str, NDArray[Any]]:
        """The very arrays that it keeps between steps, for a checkpoint to read or fill."""
        return {}


@dataclass
class _Position:
    """How far the loop has come."""

    step: int = 0
    shards: int = 0  # passed so far, over all epochs
    loss: float = 0.0  # in this epoch
    size: float = 0.0
    best: list[float] = field(default_factory=list)  # that epoch's `correct` and `-loss`
    history: list[Epoch] = field(default_factory=list)
    is_over: bool = False


def fit(
    trainer: Trainer[Any],
    settings: LoopSettings,
    steps: int,
    name: str,
    progress: Progress,
    checkpoint: Checkpoint | None = None,
) -> list[Epoch]:
    """Takes at most `steps` steps, and leaves the weights as they were after the best epoch.

    `name` is what progress calls this work. It goes on from what the checkpoint has of that name.
    """
    checkpoint = checkpoint or Checkpoint()
    window = settings.averaging * trainer.steps_per_epoch
    averages = [WeightAverage(each, window, trainer.thread_pool) for each in trainer.weights]
    best = {f"best{at}": each.copy() for at, each in enumerate(trainer.weights)}
    state = {**best, **trainer.optimiser_state()}
    for at, average in enumerate(averages):
        state |= {f"{key}{at}": array for key, array in average.state().items()}

    now = _Position()
    if stored := checkpoint.load(name):
        for key, array in stored.arrays.items():
            state[key][...] = array
        trainer.random.bit_generator.state = stored.fields.pop("random")
        history = [Epoch(*epoch) for epoch in stored.fields.pop("history")]
        now = _Position(**stored.fields, history=history)

    while not now.is_over:
        shares = _rate_shares(trainer, settings, now, steps)
        for loss, size in trainer.steps(now.shards % trainer.shard_count, shares):
            now.step, now.loss, now.size = now.step + 1, now.loss + loss, now.size + size
            if not math.isfinite(now.loss):
                break
            for average in averages:
                average.count_step()
            progress.step(name, now.step)
        now.shards += 1
        if not now.shards % trainer.shard_count or now.step == steps or not math.isfinite(now.loss):
            with ExitStack() as averaged:
                for average in averages:
                    averaged.enter_context(average.in_place())
                epoch = _end_epoch(trainer, now)
                if epoch and epoch.is_best:
                    _copy(trainer.weights, list(best.values()))
            is_stuck = not any(each.is_best for each in now.history[-settings.patience :])
            now.is_over = not epoch or is_stuck or now.step == steps
            if epoch:
                progress.epoch(name, epoch)
        if now.is_over or checkpoint.is_due():
            fields = {**asdict(now), "random": trainer.random.bit_generator.state}
            checkpoint.save(name, fields, best if now.is_over else state)
    _copy(list(best.values()), trainer.weights)
    return now.history


def _rate_shares(
    trainer: Trainer[Any], settings: LoopSettings, now: _Position, steps: int
) -> Iterator[float]:
    """Of the steps that are left."""
    if settings.schedule != "linear":
        halvings = sum(not epoch.is_best for epoch in now.history)
        return repeat(0.5**halvings if settings.schedule == "halving" else 1.0, steps - now.step)
    warm_up = min(trainer.warm_up_steps, steps / 10) or 1
    return (min((step + 1) / warm_up, 1 - step / steps) for step in range(now.step, steps))


def _end_epoch(trainer: Trainer[Any], now: _Position) -> Epoch | None:
    """None if training has diverged after a good epoch."""
    loss = now.loss / (now.size or 1)
    is_sound = math.isfinite(loss) and loss <= trainer.loss_limit
    is_sound = is_sound and all(np.isfinite(each).all() for each in trainer.weights)
    held_out = (is_sound and trainer.evaluate()) or HeldOut(0.0, len(now.history))
    if not (is_sound and math.isfinite(held_out.loss)):
        cause = f"the {trainer.name}'s loss became NaN or exploded in epoch {len(now.history) + 1}"
        if not now.history:
            raise TrainingError(cause, trainer.remedy)
        logger.warning(
            "%s. It stops there, and keeps its best earlier epoch. %s.", cause, trainer.remedy
        )
        return None
    merit = [float(held_out.correct), -held_out.loss]
    now.history.append(Epoch(len(now.history) + 1, loss, held_out.loss, merit > now.best))
    now.best, now.loss, now.size = max(now.best, merit), 0.0, 0.0
    return now.history[-1]


def _copy(sources: Sequence[Floats], targets: Sequence[Floats]) -> None:
    for source, target in zip(sources, targets, strict=True):
        target[:] = source
