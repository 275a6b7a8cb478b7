"""Trains an LSTM on the running text, and adds it to the model. It needs no parses."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import islice

import numpy as np

from slm._core.arrays import Ids
from slm.data.text.vocabulary import END_ID
from slm.lm.base import LanguageModel
from slm.lm.lstm import LstmModel
from slm.lm.mixture import Ensemble
from slm.lm.structured import ROLES
from slm.nn.layers import Dropout, Events
from slm.nn.lstm import Lstm, LstmShape
from slm.training.budget import probed, shortened
from slm.training.examples import cut_into_batches
from slm.training.loop import HeldOut
from slm.training.network_trainer import NetworkTrainer
from slm.training.progress import Schedule
from slm.training.resolve import RunSettings
from slm.training.shards import TextShard
from slm.training.stage import Run, Stage, record_of
from slm.training.word_vectors import counted_vectors

_LEAST_SHARE = 0.6  # of its epochs, that an LSTM gets before there is time for another
_VECTOR_LENGTH, _NOISE = 3.0, 0.03  # of a word's first vector, and the range of its random part


@dataclass(frozen=True)
class TrainLstm(Stage[LanguageModel]):
    """The --init model's LSTM of this number goes on learning, if it has the right size."""

    number: int = 0

    @property
    def name(self) -> str:
        return f"lstm {self.number + 1}"

    def describe(self, settings: RunSettings) -> str:
        lstm = settings.on_text.lstm
        return (
            f"{lstm.hidden} units for up to {lstm.epochs} epochs, on {settings.text_words:,} words"
        )

    def run(self, model: LanguageModel, run: Run) -> LanguageModel:
        settings, start = run.settings.on_text, self._continued(run)

        def make_schedule() -> Schedule:
            probe = _Trainer(start, self.number, run, is_probe=True)
            work = probed(probe, len(run.text.held_out), run.own_share(len(probe.shards)))
            seconds = self._seconds(work.seconds, run)
            return {} if seconds == 0 and self.number else shortened({self.name: work}, seconds)

        if not (schedule := run.schedule(self, make_schedule)):
            run.progress.note(f"There is no time for {self.name}.")
            return model
        trainer = _Trainer(start, self.number, run)
        to_beat = trainer.evaluate().loss if start and settings.em.keep_best else math.inf
        curve = run.fit(trainer, self.name, schedule)
        is_worse = min(epoch["held_out_loss"] for epoch in curve) > to_beat
        network = start if start and is_worse else trainer.network

        record = record_of(model)
        curves = record["memory"]["epochs"] if self.number else {}
        curves[f"memory {self.number + 1}"] = curve
        record["memory"] = {"settings": asdict(settings.lstm), "epochs": curves}
        lstm = LstmModel(model.normaliser, model.tokeniser, model.vocabulary, network)
        return Ensemble([*(model.members or [model]), lstm])

    def _seconds(self, needed: float, run: Run) -> float | None:
        """One LSTM that learns well beats two that are cut short, so it may take their time."""
        if (own := run.seconds_left()) is None:
            return None
        members = run.settings.on_text.lstm.members - self.number
        if self.number and own * members < _LEAST_SHARE / 2 * needed:
            return 0
        return own * members / min(members, max(1, own * members // (_LEAST_SHARE * needed)))

    def _continued(self, run: Run) -> Lstm | None:
        settings, init = run.settings.on_text.lstm, run.inputs.init
        for model in islice(init.find(LstmModel) if init else (), self.number, self.number + 1):
            network, shape = model.network, model.network.shape
            if (shape.word_width, shape.hidden) == (settings.word_width, settings.hidden):
                return run.carried_over(network) if run.settings.has_new_words else network
        return None


class _Trainer(NetworkTrainer[TextShard]):
    network: Lstm

    def __init__(self, start: Lstm | None, number: int, run: Run, is_probe: bool = False) -> None:
        settings, words = run.settings.on_text.lstm, run.word_statistics
        random = np.random.default_rng([run.settings.on_text.seed, len(ROLES) + 2, number])
        if start:
            self.network, settings = start.copy(), run.settings.first_effort.applied(settings)
        else:
            # Each has other word classes, so that the members of the mixture make other mistakes.
            outcomes = len(words.frequencies)
            count = round(math.sqrt(outcomes) * (1.4 if number % 2 else 0.6) * (1 + number / 20))
            classes = words.classes(max(1, count))
            shape = LstmShape(
                outcomes + END_ID,
                settings.word_width,
                settings.hidden,
                classes.count,
                len(words.vocabulary.signatures),
            )
            self.network = Lstm(shape, classes)
            self.network.initialise(words.frequencies, random, _NOISE)
            if not is_probe:
                vectors = self.network.parameters["word_vectors"]
                counted = counted_vectors(words.sample, len(vectors), shape.word_width, random)
                vectors += _VECTOR_LENGTH * counted
        super().__init__(
            "lstm", self.network, settings, run.text.shards, words, run.thread_pool, random
        )
        self._weight_dropout, self._held_out = settings.weight_dropout, run.text.held_out

    def batches(self, shard: int) -> Iterator[Events]:
        text = self.with_words_hidden(self.shards[shard].read())
        count = self.batch_count(self.shards[shard])
        return map(self.network.events, _in_batches(text, count, self.random))

    def dropout(self) -> Dropout:
        return super().dropout()._replace(weights=self._weight_dropout)

    def evaluate(self) -> HeldOut:
        batches = _in_batches(self._held_out, 1 + len(self._held_out) // self.settings.batch, None)
        losses = map(self.backpropagation.loss, map(self.network.events, batches))
        return HeldOut(sum(losses) / len(self._held_out))


def _in_batches(text: Ids, count: int, random: np.random.Generator | None) -> Iterator[Ids]:
    sentences = np.split(text, np.flatnonzero(text == END_ID)[:-1] + 1)
    sizes = np.array(list(map(len, sentences)))
    for numbers in cut_into_batches(sizes, min(count, len(sentences)), random):
        yield np.concatenate([sentences[number] for number in numbers])
