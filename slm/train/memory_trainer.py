"""Trains the word memory on running text. It needs no parses."""

from collections.abc import Iterator, Sequence

import numpy as np

from slm._core.arrays import Doubles, Ids
from slm._core.kernels import ThreadPool
from slm.data.text.vocabulary import END_ID, START_ID
from slm.nn.backpropagation import Events
from slm.nn.hidden_layers import Dropout
from slm.nn.network import MEMORY, Network
from slm.train.examples import batch_count, cut_into_batches
from slm.train.settings import MemorySettings
from slm.train.shards import TextShard
from slm.train.trainer import Trainer
from slm.train.unknown_words import hide_words


class MemoryTrainer(Trainer[TextShard]):
    def __init__(
        self,
        network: Network,
        settings: MemorySettings,
        shards: Sequence[TextShard],
        held_out: Ids,
        hiding_chances: Doubles,
        thread_pool: ThreadPool,
        random: np.random.Generator,
    ) -> None:
        super().__init__(MEMORY, network, settings, shards, thread_pool, random)
        self._weight_dropout = settings.weight_dropout
        self._hiding_chances = hiding_chances
        self._held_out = held_out

    def batches(self, part: TextShard) -> Iterator[Events]:
        text = hide_words(part.read(), self._hiding_chances, self.random)
        return _in_batches(text, batch_count(part, self.role, self.settings.batch), self.random)

    def dropout(self) -> Dropout:
        return super().dropout()._replace(weights=self._weight_dropout)

    def held_out_loss(self) -> float:
        batches = _in_batches(self._held_out, 1 + len(self._held_out) // self.settings.batch, None)
        return sum(map(self.backpropagation.loss, batches)) / len(self._held_out)


def _in_batches(text: Ids, count: int, random: np.random.Generator | None) -> Iterator[Events]:
    sentences = np.split(text, np.flatnonzero(text == END_ID)[:-1] + 1)
    sizes = np.array(list(map(len, sentences)))
    for numbers in cut_into_batches(sizes, min(count, len(sentences)), random):
        yield events_of(np.concatenate([sentences[number] for number in numbers]))


def events_of(text: Ids) -> Events:
    before = np.roll(text, 1)
    before[before == END_ID] = START_ID
    return Events(before[:, None], text - END_ID, None, np.ones(len(text), np.float32))
