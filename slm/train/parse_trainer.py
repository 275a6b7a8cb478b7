"""Trains a network on the events of weighted derivations: gold trees, or EM's parses."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from slm._core.kernels import ThreadPool
from slm.nn.backpropagation import Events
from slm.nn.network import Network
from slm.train.examples import Shard, TrainingData, batch_count
from slm.train.settings import NetworkSettings
from slm.train.trainer import Trainer
from slm.train.unknown_words import hide_words


class ParseTrainer(Trainer[Shard]):
    def __init__(
        self,
        role: str,
        network: Network,
        settings: NetworkSettings,
        data: TrainingData,
        thread_pool: ThreadPool,
        random: np.random.Generator,
    ) -> None:
        super().__init__(role, network, settings, data.train, thread_pool, random)
        self.data = data
        self.reader = network.reader()

    def batches(self, part: Shard) -> Iterator[Events]:
        examples = part.load(self.random)
        words = hide_words(examples.words, self.data.hiding_chances, self.random)
        examples = replace(examples, words=words)
        count = batch_count(part, self.role, self.settings.batch)
        for sentences in examples.batches(self.role, count, self.random):
            yield examples.events(self.role, self.reader, sentences)

    def held_out_loss(self) -> float:
        """If the held-out parses have no event, training ones stand in."""
        examples = self.data.held_out
        if not examples.count(self.role):
            examples = self.data.train[0].load(np.random.default_rng(0))
        loss = weight = 0.0
        count = batch_count(examples, self.role, self.settings.batch)
        for sentences in examples.batches(self.role, max(1, count)):
            events = examples.events(self.role, self.reader, sentences)
            loss += self.backpropagation.loss(events)
            weight += float(events.weights.sum())
        return loss / (weight or 1)
