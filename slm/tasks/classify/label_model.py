"""A model of labels: a recurrence over a document's sentences, and a softmax."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from slm._core.arrays import Doubles, Floats, Ids
from slm._core.nn import softmax_loss
from slm.nn.encoder import Encoder, EncoderShape
from slm.nn.parameters import Shapes
from slm.tasks.classify.examples import UNLABELLED, Examples, Numbers
from slm.tasks.classify.labels import POLES, binary, conformed, poles
from slm.tasks.classify.model import Classifier, Metrics, linear_shapes
from slm.tasks.classify.settings import LABELS
from slm.training.settings import DEFAULT_SEED


def document_trees(batch: Examples) -> tuple[Ids, Numbers]:
    """The children and roots of a left-branching tree over each document's sentences."""
    count = len(batch.lengths)
    is_later = np.ones(count, np.bool_)
    is_later[batch.sentence_starts[:-1]] = False
    so_far = np.where(is_later, count - 1 + is_later.cumsum(), np.arange(count))
    later = np.flatnonzero(is_later)
    children = np.stack([so_far[later - 1], later], axis=1).astype(np.int32)
    return children, so_far[batch.sentence_starts[1:] - 1]


def softmax(logits: Floats) -> Doubles:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=np.float64)
    shares: Doubles = weights / weights.sum(axis=1, keepdims=True)
    return shares


class LabelModel(Classifier):
    task = LABELS

    @property
    def document_shape(self) -> EncoderShape:
        return EncoderShape(self.settings.encoder, self.width, self.settings.gate_width, "document")

    @cached_property
    def recurrence(self) -> Encoder:
        return Encoder(self.document_shape, self.values, self.thread_pool)

    def shapes(self) -> Shapes:
        output = linear_shapes("output", self.width, len(self.scale or self.classes))
        return {**super().shapes(), **self.document_shape.of_parameters(), **output}

    def initialise(self, random: np.random.Generator) -> None:
        super().initialise(random)
        self.document_shape.initialise(self.values, random)
        self._initialise_linear("output", random)

    def join_sentences_as_phrases(self) -> None:
        """For a recurrence that had nothing to learn from, yet may be given longer texts."""
        learned = replace(self.document_shape, name="encoder").among(self.values)
        for values, source in zip(self.document_shape.among(self.values), learned, strict=True):
            values[...] = source

    def make_binary(self) -> None:
        """Its classes become the two poles of the scale that they were."""
        self._sides = np.array(poles(self.classes, self.classes))
        self.scale, self.classes = self.classes, POLES

    def logits(self, vectors: Floats) -> Floats:
        """Of the classes. A pole has the probability of all the grades on its side."""
        logits = self._linear("output", vectors)
        if not self.scale:
            return logits
        sums = [np.logaddexp.reduce(logits[:, self._sides == side], axis=1) for side in range(2)]
        return np.stack(sums, axis=1)

    def _document_logits(self, examples: Examples) -> Iterator[tuple[Examples, Floats]]:
        """Each batch, and its (examples, classes)."""
        for batch, nodes in self._encoded_batches(examples):
            children, tops = document_trees(batch)
            yield batch, self.logits(self.recurrence.forward(nodes[batch.roots], children)[tops])

    def probabilities(self, examples: Examples) -> Doubles:
        return softmax(np.concatenate([logits for _, logits in self._document_logits(examples)]))

    def evaluate(self, examples: Examples, seed: int = DEFAULT_SEED) -> Metrics:
        correct, loss = 0, 0.0
        for batch, logits in self._document_logits(examples):
            correct += int((logits.argmax(axis=1) == batch.labels).sum())
            # A class that training did not have has no loss.
            labels = np.where(batch.labels < len(self.classes), batch.labels, UNLABELLED)
            loss += self._loss(logits, labels, np.ones(len(batch), np.float32))
        return Metrics(int((examples.labels != UNLABELLED).sum()), correct, loss)

    def figures(self, examples: Examples, name: str, seed: int) -> dict[str, Any]:
        """Of whole examples. For a binary model, the neutral ones are dropped."""
        examples = binary(examples, self.scale, name) if self.scale else examples
        examples = conformed(examples, self.classes, name)
        scored = examples.select(np.flatnonzero(examples.labels != UNLABELLED))
        best = [logits.argmax(axis=1) for _, logits in self._document_logits(scored)]
        counts = np.bincount(scored.labels).tolist()
        correct = np.bincount(scored.labels, np.concatenate(best) == scored.labels).tolist()
        return {
            "examples": len(scored),
            "accuracy": sum(correct) / len(scored),
            "neutral": len(examples) - len(scored),
            "by_class": {
                label: {"examples": count, "accuracy": right / count}
                for label, count, right in zip(scored.classes, counts, correct, strict=False)
                if count
            },
        }

    def predict(self, examples: Examples, seed: int) -> list[dict[str, Any]]:
        return [
            {
                "label": self.classes[each.argmax()],
                "probabilities": dict(zip(self.classes, each.tolist(), strict=True)),
            }
            for each in self.probabilities(examples)
        ]

    def add_gradient(
        self,
        nodes: Floats,
        batch: Examples,
        gradients: Mapping[str, Floats],
        random: np.random.Generator,
    ) -> tuple[float, Floats]:
        if len(batch.lengths) == len(batch):
            return self._add_output_gradient(nodes, batch.roots, batch, gradients, random)
        (children, tops), sentences = document_trees(batch), len(batch.lengths)
        upper = self.recurrence.forward(nodes[batch.roots], children)
        # One list of nodes: those of the sentences, and then the parents in the documents' trees.
        places = np.concatenate([batch.roots, len(nodes) + np.arange(len(children))])
        every = np.concatenate([nodes, upper[sentences:]])
        loss, back = self._add_output_gradient(every, places[tops], batch, gradients, random)
        back[batch.roots] = self.recurrence.backward(back[places], gradients)
        return loss, back[: len(nodes)]

    def _add_output_gradient(
        self,
        nodes: Floats,
        tops: Numbers,
        batch: Examples,
        gradients: Mapping[str, Floats],
        random: np.random.Generator,
    ) -> tuple[float, Floats]:
        settings = self.settings
        targets = batch.labels if batch.grades is None else batch.grades
        drop = self.dropout(settings.dropout, random)
        has_phrases = batch.phrase_labels is not None and settings.phrase_weight > 0
        if not (has_phrases or settings.inherited_weight):
            x = drop(nodes[tops])
            logits = self._linear("output", x)
            loss = self._loss(logits, targets, np.ones(len(batch), np.float32))
            back = np.zeros_like(nodes)
            back[tops] = drop(self._linear_backward("output", x, logits, gradients))
            return loss, back
        x = drop(nodes.copy()) if settings.dropout else nodes
        logits = self._linear("output", x)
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
        return loss, drop(self._linear_backward("output", x, logits, gradients))

    def _loss(self, logits: Floats, labels: Ids, weights: Floats) -> float:
        """Leaves its gradient in `logits`."""
        weights = weights * (labels != UNLABELLED)
        logprobs = softmax_loss(self.thread_pool, logits, np.maximum(labels, 0), None, weights)
        return -float((logprobs * weights).sum())
