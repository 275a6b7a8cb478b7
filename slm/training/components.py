"""Fits the predictor, the tagger and the constructor to weighted parses: gold trees, or EM's."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from slm._core.arrays import Doubles, Ids
from slm._core.kernels import ThreadPool
from slm._core.nn import Classes
from slm.data.contexts import Context
from slm.data.moves import Inventory
from slm.data.text.vocabulary import Vocabulary
from slm.lm.ngram.component import CountComponent
from slm.lm.ngram.counts import EventCounts
from slm.lm.ngram.smoothing import (
    deleted_interpolation,
    held_out_discounts,
    held_out_weights,
    kneser_ney,
    modified_discounts,
)
from slm.lm.structured import LOOKAHEAD, ROLE_OF, ROLES, Estimate, outcome_counts
from slm.nn.layers import Dropout, Events
from slm.nn.network import Network, Shape
from slm.training.examples import Examples, ParsedShard, TrainingData
from slm.training.loop import HeldOut
from slm.training.network_trainer import Kind, NetworkTrainer
from slm.training.settings import Effort, NetworkSettings, Settings
from slm.training.shards import SHARD_TOKENS

_SENTENCES_AT_ONCE = 2000
_MOST_HELD_OUT = 200_000  # events


def shards_of(name: str, shards: Sequence[Kind], sample: int) -> Sequence[Kind]:
    """The tagger and the constructor need only a sample of a large text."""
    return shards if name == "predictor" else shards[: math.ceil(sample / SHARD_TOKENS)]


class ParseTrainer(NetworkTrainer[ParsedShard]):
    network: Network

    def __init__(
        self,
        name: str,
        network: Network,
        settings: NetworkSettings,
        data: TrainingData,
        thread_pool: ThreadPool,
        random: np.random.Generator,
    ) -> None:
        super().__init__(name, network, settings, data.train, data.words, thread_pool, random)
        self.network, self._held_out, self._reader = network, data.held_out, network.reader()

    def batches(self, shard: int) -> Iterator[Events]:
        examples = self.shards[shard].load(self.random)
        examples = replace(examples, words=self.with_words_hidden(examples.words))
        count = self.batch_count(self.shards[shard])
        for sentences in examples.batches(self.role, count, self.random):
            yield self._events(examples, sentences)

    def dropout(self) -> Dropout:
        return super().dropout()._replace(weights=self.settings.dropout)

    def _events(self, examples: Examples, sentences: Ids) -> Events:
        events = examples.events(self.role, self._reader, sentences).closed(self.network.outcomes)
        if self.network.shape.lstm_units:
            return examples.with_text(events, self.role, sentences)
        return events

    def evaluate(self) -> HeldOut:
        """If the held-out parses have no event, training ones stand in."""
        examples = self._held_out
        if not examples.count(self.role):
            examples = self.shards[0].load(np.random.default_rng(0))
        loss = weight = 0.0
        for sentences in examples.batches(self.role, max(1, self.batch_count(examples))):
            events = self._events(examples, sentences)
            loss += self.backpropagation.loss(events)
            weight += float(events.weights.sum())
        return HeldOut(loss / (weight or 1))


@dataclass(frozen=True)
class ComponentTraining:
    """A network in `earlier` goes on learning, if it has the form that the settings ask for."""

    settings: Settings
    vocabulary: Vocabulary
    inventory: Inventory
    data: TrainingData
    thread_pool: ThreadPool
    earlier: Mapping[str, Estimate]
    effort: Effort
    iteration: int = 0  # of EM; each has its own random choices

    @property
    def names(self) -> tuple[str, ...]:
        """Look-ahead networks learn from gold trees alone, since EM's parses are their own."""
        return (*ROLES, *LOOKAHEAD) if self.settings.lookahead and not self.iteration else ROLES

    def fit(
        self, kind: str, fit_network: Callable[[ParseTrainer], Any]
    ) -> tuple[dict[str, Estimate], dict[str, Any]]:
        """Each role's component, and each network's learning curve. `kind` is neural, kn or di."""
        components: dict[str, Estimate] = {}
        curves = {}
        for name in self.names:
            if kind == "neural":
                trainer = self.trainer(name)
                curves[name], components[name] = fit_network(trainer), trainer.network
                del trainer  # so that two optimisers' arrays are never held at once
            else:
                components[name] = estimate_counts(
                    name, kind, self.settings, self.data, self._outcomes(name)
                )
        if self.settings.lookahead and self.iteration:
            components |= {name: self.earlier[name] for name in LOOKAHEAD if name in self.earlier}
        return components, curves

    def trainer(self, name: str) -> ParseTrainer:
        role, ahead = ROLE_OF[name], self.settings.lookahead * (name in LOOKAHEAD)
        random = np.random.default_rng([self.settings.seed, ROLES.index(role), self.iteration])
        settings, network = self.settings.network(role), self.earlier.get(name)
        context = Context.parse(settings.context, role).looking_ahead(ahead)
        has_classes = role == "predictor" and self.settings.predictor.softmax == "classes"
        if (
            isinstance(network, Network)
            and network.context.items == context.items
            and bool(network.classes) == has_classes
            and network.shape == self._shape(role, network.classes, ahead)
        ):
            network, settings = network.copy(), self.effort.applied(settings)
        else:
            classes = (
                self.data.words.classes(self.settings.predictor.classes) if has_classes else None
            )
            network = Network(context, self._shape(role, classes, ahead), classes)
            network.initialise(self._frequencies(role), random)
        data = self.data._replace(train=shards_of(name, self.data.train, self.settings.em.sample))
        return ParseTrainer(name, network, settings, data, self.thread_pool, random)

    def _outcomes(self, role: str) -> int:
        return outcome_counts(self.vocabulary, self.inventory)[role]

    def _frequencies(self, role: str) -> Doubles:
        if role == "predictor":
            return self.data.words.frequencies
        examples = self.data.train[0].load(np.random.default_rng(0))
        return examples.outcome_frequencies(role, self._outcomes(role))

    def _shape(self, role: str, classes: Classes | None, lookahead: int) -> Shape:
        settings = self.settings.network(role)
        shape = Shape(
            len(self.vocabulary.symbols),
            self.inventory.table.labels,
            self._outcomes(role),
            settings.word_width,
            settings.label_width,
            settings.hidden,
            settings.activation,
            tied=role == "predictor" and self.settings.predictor.tied,
            classes=classes.count if classes else 0,
            signatures=len(self.vocabulary.signatures),
            lstm_units=settings.lstm_units,
            lookahead=lookahead,
        )
        predictor = self.settings.predictor
        if role != "predictor" or predictor.encoder == "none":
            return shape
        return replace(
            shape,
            encoder=predictor.encoder,
            encoded_heads=predictor.encoded_heads,
            gate_width=predictor.gate_width,
        )


def estimate_counts(
    role: str, smoothing: str, settings: Settings, data: TrainingData, outcomes: int
) -> CountComponent:
    context = Context.parse(settings.network(role).context, role, labels_first=True)
    counts = EventCounts(len(context.items))
    # The same stream for each role, so that all three have the same words hidden.
    random = np.random.default_rng([settings.seed, len(ROLES)])
    for shard in data.train:
        examples = shard.load(random)
        words = data.words.with_some_hidden(examples.words, random)
        for events, sentences in _in_order(Examples(examples.derivations, words), role, context):
            counts.add(events.contexts, events.closed(outcomes).outcomes, events.weights, sentences)
    levels = counts.levels(continuation=smoothing == "kn")
    if smoothing == "kn" and settings.discounts == "modified":
        # Levels that read only labels have too few rare events, so some always fall back.
        backoff = kneser_ney(levels, modified_discounts(levels)[0], outcomes)
        return CountComponent(context, smoothing, backoff)
    trace = counts.trace(*_held_out_sample(data.held_out, role, context, outcomes, random))
    if smoothing == "kn":
        backoff = kneser_ney(levels, held_out_discounts(levels, trace, outcomes), outcomes)
    else:
        backoff = deleted_interpolation(levels, held_out_weights(levels, trace, outcomes), outcomes)
    return CountComponent(context, smoothing, backoff)


def _in_order(examples: Examples, role: str, context: Context) -> Iterator[tuple[Events, Ids]]:
    """Events, and the sentence of each."""
    sizes = examples.derivations.event_counts(role)
    for sentences in examples.batches(role, math.ceil(len(examples) / _SENTENCES_AT_ONCE)):
        yield examples.events(role, context.reader(), sentences), sentences.repeat(sizes[sentences])


def _held_out_sample(
    examples: Examples, role: str, context: Context, outcomes: int, random: np.random.Generator
) -> tuple[Ids, Ids]:
    """Contexts and outcomes, each kept with a chance in proportion to its weight."""
    events = examples.events(role, context.reader(), np.arange(len(examples), dtype=np.int32))
    scale = max(1.0, float(events.weights.sum()) / _MOST_HELD_OUT)
    kept = scale * random.random(len(events.weights)) < events.weights
    return events.contexts[kept], events.closed(outcomes).outcomes[kept]
