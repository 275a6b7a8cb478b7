"""A step of training for the parser's networks and the LSTM."""

import math
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from slm._core.arrays import Ids
from slm._core.kernels import ThreadPool
from slm.data.text.vocabulary import UNKNOWN_ID
from slm.lm.structured import ROLE_OF
from slm.nn.backpropagation import Backpropagation, SoftmaxNetwork
from slm.nn.layers import Dropout, Events
from slm.nn.optimisers import SGD, AdamW, Optimiser
from slm.nn.parameters import Parameters
from slm.training.examples import Shard, batch_count
from slm.training.loop import Trainer
from slm.training.settings import LearningSettings
from slm.training.word_statistics import WordStatistics

Kind = TypeVar("Kind", bound=Shard)

_DIVERGENCE = 3  # times the loss of guessing evenly


def optimiser_for(
    settings: LearningSettings, parameters: Parameters, batch: float, thread_pool: ThreadPool
) -> Optimiser:
    if settings.optimiser == "sgd":
        return SGD(parameters, settings.weight_decay, batch, thread_pool)
    return AdamW(parameters, settings.weight_decay, batch, thread_pool, settings.epsilon)


def take_step(
    optimiser: Optimiser, model: Backpropagation, events: Events, dropout: Dropout, rate: float
) -> float:
    return optimiser.step(rate, lambda target, scale: model.loss(events, target, dropout, scale))


class NetworkTrainer(Trainer[Events], Generic[Kind]):
    """A subclass says how a shard becomes events."""

    network: SoftmaxNetwork
    warm_up_steps = 50

    def __init__(
        self,
        name: str,
        network: SoftmaxNetwork,
        settings: LearningSettings,
        shards: Sequence[Kind],
        words: WordStatistics,
        thread_pool: ThreadPool,
        random: np.random.Generator,
    ) -> None:
        self.role = role = ROLE_OF.get(name, name)
        self.name, self.settings, self.shards = name, settings, shards
        self.thread_pool, self.random = thread_pool, random
        self.weights, self.shard_count = [network.parameters.flat], len(shards)
        self.remedy = f"Try a lower rate, such as --set {role}.rate={settings.rate / 10:g}"
        self.loss_limit = _DIVERGENCE * math.log(1 + network.outcomes)
        self.backpropagation = Backpropagation(network, thread_pool)
        self.steps_per_epoch = sum(batch_count(each, role, settings.batch) for each in shards)
        self.events_per_epoch = sum(each.count(role) for each in shards)
        mean_batch = self.events_per_epoch / max(1, self.steps_per_epoch)
        self.optimiser = optimiser_for(settings, network.parameters, mean_batch, thread_pool)
        self._word_columns, self._words = network.word_columns, words

    def with_words_hidden(self, words: Ids) -> Ids:
        """Others in each epoch."""
        return self._words.with_some_hidden(words, self.random)

    def batch_count(self, shard: Shard) -> int:
        return batch_count(shard, self.role, self.settings.batch)

    def step(self, batch: Events, share: float) -> tuple[float, float]:
        loss = self.learn(self.with_words_dropped(batch), share * self.settings.rate)
        return loss, float(batch.weights.sum())

    def with_words_dropped(self, batch: Events) -> Events:
        if self.settings.word_dropout:
            columns = self._word_columns
            batch.contexts[:, columns] = self._some_dropped(batch.contexts[:, columns])
            batch = batch._replace(
                phrases=self._some_dropped(batch.phrases), text=self._some_dropped(batch.text)
            )
        return batch

    def learn(self, events: Events, rate: float) -> float:
        return take_step(self.optimiser, self.backpropagation, events, self.dropout(), rate)

    def optimiser_state(self) -> dict[str, NDArray[Any]]:
        return self.optimiser.state()

    def dropout(self) -> Dropout:
        keys = self.random.integers(1 << 32, size=2).tolist()
        return Dropout(self.settings.input_dropout, self.settings.dropout, *keys)

    def _some_dropped(self, words: Ids) -> Ids:
        dropped = self.random.random(words.shape, np.float32) < self.settings.word_dropout
        dropped &= words > UNKNOWN_ID
        words = words.copy()
        words[dropped] = self._words.vocabulary.if_unknown[words[dropped]]
        return words
