"""The head that labels: a recurrence over a document's sentences, and a softmax."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from slm._core.arrays import Floats, Ids
from slm._core.kernels import ThreadPool
from slm._core.nn import softmax_loss
from slm.nn.encoder import Encoder, EncoderShape
from slm.nn.parameters import Shapes
from slm.tasks.classify.examples import UNLABELLED, Examples, Numbers
from slm.tasks.classify.head import Dropout, Head, Linear, Tally
from slm.tasks.classify.settings import ClassifierSettings


class Chains(NamedTuple):
    """A left-branching tree for each document, whose leaves are its sentences."""

    children: Ids
    tops: Numbers

    @classmethod
    def of(cls, batch: Examples) -> "Chains":
        count = len(batch.lengths)
        is_later = np.ones(count, np.bool_)
        is_later[batch.sentence_starts[:-1]] = False
        so_far = np.where(is_later, count - 1 + is_later.cumsum(), np.arange(count))
        later = np.flatnonzero(is_later)
        children = np.stack([so_far[later - 1], later], axis=1).astype(np.int32)
        return cls(children, so_far[batch.sentence_starts[1:] - 1])


class Labelling(Head):
    def __init__(
        self, settings: ClassifierSettings, width: int, classes: int, thread_pool: ThreadPool
    ) -> None:
        self.document_shape = EncoderShape(settings.encoder, width, settings.gate_width, "document")
        self._output = Linear("output", width, classes, thread_pool)
        self._settings, self._thread_pool = settings, thread_pool
        self.sides: Ids | None = None  # the pole of each output, if they are the grades of a scale

    @cached_property
    def recurrence(self) -> Encoder:
        return Encoder(self.document_shape, self.values, self._thread_pool)

    def shapes(self) -> Shapes:
        return {**self.document_shape.of_parameters(), **self._output.shapes}

    def initialise(self, random: np.random.Generator) -> None:
        self.document_shape.initialise(self.values, random)
        self._output.initialise(self.values, random)

    def logits(self, vectors: Floats) -> Floats:
        """Of the classes. A pole has the probability of all the grades on its side."""
        logits = self._output.forward(self.values, vectors)
        if self.sides is None:
            return logits
        sums = [np.logaddexp.reduce(logits[:, self.sides == side], axis=1) for side in range(2)]
        return np.stack(sums, axis=1)

    def documents(self, nodes: Floats, batch: Examples) -> Floats:
        """A vector for each."""
        chains = Chains.of(batch)
        return self.recurrence.forward(nodes[batch.roots], chains.children)[chains.tops]

    def tally(self, nodes: Floats, batch: Examples, random: np.random.Generator) -> Tally:
        is_labelled = batch.labels != UNLABELLED
        logits = self.logits(self.documents(nodes, batch))[is_labelled]
        labels = batch.labels[is_labelled]
        correct = int((logits.argmax(axis=1) == labels).sum())
        labels[labels >= logits.shape[1]] = UNLABELLED  # a class that training did not have
        loss = self._loss(logits, labels, np.ones(len(labels), np.float32))
        return Tally(len(labels), correct, loss)

    def learn(
        self,
        nodes: Floats,
        batch: Examples,
        gradients: Mapping[str, Floats],
        random: np.random.Generator,
    ) -> tuple[float, Floats]:
        if len(batch.lengths) == len(batch):
            return self._learn_from(nodes, batch.roots, batch, gradients, random)
        chains, sentences = Chains.of(batch), len(batch.lengths)
        upper = self.recurrence.forward(nodes[batch.roots], chains.children)
        # One list of nodes: those of the sentences, and then the parents in the chains.
        places = np.concatenate([batch.roots, len(nodes) + np.arange(len(chains.children))])
        every = np.concatenate([nodes, upper[sentences:]])
        loss, back = self._learn_from(every, places[chains.tops], batch, gradients, random)
        back[batch.roots] = self.recurrence.backward(back[places], gradients)
        return loss, back[: len(nodes)]

    def _learn_from(
        self,
        nodes: Floats,
        tops: Numbers,
        batch: Examples,
        gradients: Mapping[str, Floats],
        random: np.random.Generator,
    ) -> tuple[float, Floats]:
        settings = self._settings
        targets = batch.labels if batch.grades is None else batch.grades
        drop = Dropout(settings.dropout, random, self._thread_pool)
        has_phrases = batch.phrase_labels is not None and settings.phrase_weight > 0
        if not (has_phrases or settings.inherited_weight):
            x = drop(nodes[tops])
            logits = self._output.forward(self.values, x)
            loss = self._loss(logits, targets, np.ones(len(batch), np.float32))
            back = np.zeros_like(nodes)
            back[tops] = drop(self._output.backward(self.values, x, logits, gradients))
            return loss, back
        x = drop(nodes.copy()) if settings.dropout else nodes
        logits = self._output.forward(self.values, x)
        if has_phrases:
            assert batch.phrase_labels is not None
            labels = np.full(len(nodes), UNLABELLED, np.int32)
            labels[: len(batch.phrase_labels)] = batch.phrase_labels
            weights = np.full(len(nodes), settings.phrase_weight, np.float32)
        else:
            owners = np.concatenate([batch.owners, np.arange(len(batch)).repeat(batch.sizes - 1)])
            counts = np.bincount(owners).astype(np.float32)
            labels, weights = targets[owners], (settings.inherited_weight / counts)[owners]
        labels[tops], weights[tops] = targets, 1
        loss = self._loss(logits, labels, weights)
        return loss, drop(self._output.backward(self.values, x, logits, gradients))

    def _loss(self, logits: Floats, labels: Ids, weights: Floats) -> float:
        """Leaves its gradient in `logits`."""
        weights = weights * (labels != UNLABELLED)
        logprobs = softmax_loss(self._thread_pool, logits, np.maximum(labels, 0), None, weights)
        return -float((logprobs * weights).sum())
