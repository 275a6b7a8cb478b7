"""Fits one network to weighted derivations, keeping the weights that do best on held-out ones."""

import logging
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from slm._native.team import Team
from slm.arrays import Doubles, Ids
from slm.config.settings import NetworkSettings
from slm.errors import TrainingError
from slm.neural.averaging import WeightAverage
from slm.neural.backpropagation import Backpropagation, Dropout
from slm.neural.network import Network
from slm.neural.optimisers import OPTIMISERS
from slm.text.vocabulary import UNKNOWN_ID
from slm.training.examples import Examples
from slm.training.progress import Epoch, Progress
from slm.training.unknown_words import hide_words

logger = logging.getLogger(__name__)

_WARM_UP_STEPS = 50
_DIVERGENCE = 3  # times the loss of guessing evenly


class TrainingData(NamedTuple):
    train: Examples
    held_out: Examples
    hiding_chances: Doubles  # by word id


class Trainer:
    def __init__(
        self,
        role: str,
        network: Network,
        settings: NetworkSettings,
        data: TrainingData,
        team: Team,
        random: np.random.Generator,
    ) -> None:
        self.role = role
        self.network = network
        self.settings = settings
        self.data = data
        self.team = team
        self.random = random
        self.reader = network.context.reader()
        self.backpropagation = Backpropagation(network, team)
        self.steps_per_epoch = data.train.batch_count(role, settings.batch)
        mean_batch = data.train.count(role) / max(1, self.steps_per_epoch)
        self.optimiser = OPTIMISERS[settings.optimiser](
            network.parameters, settings.weight_decay, mean_batch, team
        )

    def batches(self) -> Iterator[tuple[Examples, Ids]]:
        """Endless, shuffled, and with other words hidden in each pass."""
        while True:
            examples = hide_words(self.data.train, self.data.hiding_chances, self.random)
            for sentences in examples.batches(self.role, self.settings.batch, self.random):
                yield examples, sentences

    def step(self, examples: Examples, sentences: Ids, rate: float) -> tuple[float, float]:
        """Learns from one batch, and returns its loss and its weight."""
        settings = self.settings
        events = examples.events(self.role, self.reader, sentences)
        if settings.word_dropout:
            columns = self.network.context.word_columns
            words = events.contexts[:, columns]
            dropped = self.random.random(words.shape, np.float32) < settings.word_dropout
            events.contexts[:, columns] = np.where(
                dropped & (words > UNKNOWN_ID), UNKNOWN_ID, words
            )
        keys = self.random.integers(1 << 32, size=2).tolist()
        dropout = Dropout(settings.input_dropout, settings.dropout, *keys)
        loss = self.optimiser.step(
            rate, lambda target, scale: self.backpropagation.loss(events, target, dropout, scale)
        )
        return loss, float(events.weights.sum())

    def held_out_loss(self) -> float:
        """Nats for each event. If the held-out trees have no event, the training ones stand in."""
        examples = self.data.held_out if self.data.held_out.count(self.role) else self.data.train
        loss = weight = 0.0
        for sentences in examples.batches(self.role, self.settings.batch):
            events = examples.events(self.role, self.reader, sentences)
            loss += self.backpropagation.loss(events)
            weight += float(events.weights.sum())
        return loss / weight

    def fit(self, steps: int, progress: Progress) -> list[Epoch]:
        """Takes at most `steps` steps, and leaves the network at its best epoch."""
        values = self.network.parameters.flat
        average = WeightAverage(values, self.settings.averaging * self.steps_per_epoch, self.team)
        diverged = _DIVERGENCE * math.log(1 + self.network.shape.outcomes)
        best, best_loss = values.copy(), math.inf
        history: list[Epoch] = []
        batches = self.batches()
        for first in range(0, steps, self.steps_per_epoch):
            loss = weight = 0.0
            for step in range(first, min(first + self.steps_per_epoch, steps)):
                rate = self._rate(step, steps, history)
                batch_loss, batch_weight = self.step(*next(batches), rate)
                loss, weight = loss + batch_loss, weight + batch_weight
                if not math.isfinite(loss):
                    break
                average.count_step()
                progress.step(self.role)
            with average.in_place():
                held_out = self.held_out_loss()
                is_finite = math.isfinite(held_out) and np.isfinite(values).all()
                if not (is_finite and loss <= diverged * weight):
                    self._report_divergence(len(history))
                    break
                epoch = Epoch(
                    len(history) + 1, loss / (weight or 1), held_out, held_out < best_loss
                )
                if epoch.is_best:
                    best[:], best_loss = values, held_out
            history.append(epoch)
            progress.epoch(self.role, epoch)
            if not any(recent.is_best for recent in history[-self.settings.patience :]):
                break
        values[:] = best
        return history

    def _rate(self, step: int, steps: int, history: list[Epoch]) -> float:
        if self.settings.schedule == "halving":
            return self.settings.rate * 0.5 ** sum(not epoch.is_best for epoch in history)
        warm_up = min(_WARM_UP_STEPS, steps / 10)
        return self.settings.rate * min((step + 1) / warm_up, 1 - step / steps)

    def _report_divergence(self, good_epochs: int) -> None:
        cause = f"the {self.role}'s loss became NaN or exploded in epoch {good_epochs + 1}"
        remedy = f"Try a lower rate, such as --set {self.role}.rate={self.settings.rate / 10:g}"
        if not good_epochs:
            raise TrainingError(f"{cause}, so there is no model to save", remedy)
        logger.warning("%s. It stops there, and keeps its best earlier epoch. %s.", cause, remedy)
