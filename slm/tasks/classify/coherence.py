"""A model of the order of sentences: a logistic regression on each window of their vectors."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from slm._core import nn
from slm._core.arrays import Doubles, Floats, Ids
from slm.io.errors import InputError
from slm.nn.parameters import Shapes
from slm.tasks.classify.examples import Examples
from slm.tasks.classify.model import Classifier, Metrics, linear_shapes
from slm.tasks.classify.settings import COHERENCE
from slm.training.settings import DEFAULT_SEED

DRAWN_ORDERS = 20  # for a document that comes with none


class CoherenceModel(Classifier):
    """An order's score is the mean log probability of its windows. Learned vectors pad the ends."""

    task = COHERENCE

    def shapes(self) -> Shapes:
        inputs, hidden = self.settings.window * self.width, self.settings.hidden
        return {
            **super().shapes(),
            "ends": (2, self.width),
            **(linear_shapes("hidden", inputs, hidden) if hidden else {}),
            **linear_shapes("output", hidden or inputs, 1),
        }

    def initialise(self, random: np.random.Generator) -> None:
        super().initialise(random)
        self.values["ends"][...] = random.uniform(-1, 1, (2, self.width)) / math.sqrt(3)
        if self.settings.hidden:
            self._initialise_linear("hidden", random)
        self._initialise_linear("output", random)

    def order_scores(self, examples: Examples, seed: int = DEFAULT_SEED) -> Iterator[Doubles]:
        """For each document, the score of its own order and then of each other one."""
        random = np.random.default_rng(seed)
        for batch, nodes in self._encoded_batches(examples):
            table = self._table(nodes, batch)
            for at, size in enumerate(batch.sizes):
                given = batch.permutations[at] if batch.permutations else None
                orders = _drawn(size, random) if given is None else given
                others = orders[(orders != np.arange(size)).any(axis=1)]
                windows = self._windows(batch.sentence_starts[at], others, len(table))
                # A few orders at a time, since a document may come with any number.
                parts = np.split(windows, range(1 + DRAWN_ORDERS, len(windows), 1 + DRAWN_ORDERS))
                yield np.concatenate([self._scores(table, part) for part in parts])

    def _scores(self, table: Floats, windows: Ids) -> Doubles:
        logits = self._forward(self._gathered(table, windows))[1].astype(np.float64)
        # Sorted, so that orders with the same windows tie exactly.
        logprobs = np.sort(-np.logaddexp(0, -logits).reshape(windows.shape[:2]), axis=1)
        scores: Doubles = logprobs.mean(axis=1)
        return scores

    def evaluate(self, examples: Examples, seed: int = DEFAULT_SEED) -> Metrics:
        """Of pairs: a document, and one permutation of it. A tie is no win."""
        margins = np.concatenate([each[0] - each[1:] for each in self.order_scores(examples, seed)])
        loss = float(np.logaddexp(0, -margins).sum())
        return Metrics(len(margins), int((margins > 0).sum()), loss, int((margins == 0).sum()))

    def figures(self, examples: Examples, name: str, seed: int) -> dict[str, Any]:
        metrics = self.evaluate(examples, seed)
        if not metrics.examples:
            raise no_orders(name)
        return {
            "examples": metrics.examples,
            "accuracy": metrics.accuracy,
            "ties": metrics.ties,
            "documents": len(examples),
        }

    def predict(self, examples: Examples, seed: int) -> list[dict[str, Any]]:
        scores = self.order_scores(examples, seed)
        return [
            {
                "sentences": size,
                "score": float(each[0]),
                "beats": float((each[0] > each[1:]).mean()) if len(each) > 1 else None,
            }
            for size, each in zip(examples.sizes.tolist(), scores, strict=True)
        ]

    def add_gradient(
        self,
        nodes: Floats,
        batch: Examples,
        gradients: Mapping[str, Floats],
        random: np.random.Generator,
    ) -> tuple[float, Floats]:
        table = self._table(nodes, batch)
        windows, signs, weights = self._training_windows(batch, len(table), random)
        drop = self.dropout(self.settings.dropout, random)
        x = drop(self._gathered(table, windows))
        units, logits = self._forward(x)
        losses = np.logaddexp(0, -signs * logits)
        back = (signs * weights * np.expm1(-losses))[:, None]
        back = self._linear_backward("output", units, back, gradients)
        if self.settings.hidden:
            nn.activate_backward(self.thread_pool, back, units, "relu", 0)
            back = self._linear_backward("hidden", x, back, gradients)
        table_back = np.zeros_like(table)
        nn.embed_backward(self.thread_pool, table_back, windows, drop(back))
        gradients["ends"][...] += table_back[-2:]
        node_gradients = np.zeros_like(nodes)
        node_gradients[batch.roots] = table_back[:-2]
        return float((losses * weights).sum()), node_gradients

    def _training_windows(
        self, batch: Examples, rows: int, random: np.random.Generator
    ) -> tuple[Ids, Floats, Floats]:
        """Windows, their signs and their weights. A document's two kinds weigh 1 each."""
        parts, signs, weights = [], [], []
        for first, size in zip(batch.sentence_starts, batch.sizes, strict=False):
            windows = self._windows(first, _drawn(size, random), rows)
            true, others = windows[0], windows[1:].reshape(-1, windows.shape[2])
            # A shuffle may leave a window as it was. Its middle tells which one it could be.
            middle = (windows.shape[2] - 1) // 2
            same = true[
                np.clip(others[:, middle] - first + self._padding - middle, 0, len(true) - 1)
            ]
            for sign, part in ((1, true), (-1, others[(others != same).any(axis=1)])):
                parts.append(part)
                signs.append(np.full(len(part), sign, np.float32))
                weights.append(np.full(len(part), 1 / max(1, len(part)), np.float32))
        return np.concatenate(parts), np.concatenate(signs), np.concatenate(weights)

    @property
    def _padding(self) -> int:
        """At each end."""
        return self.settings.window // 2

    def _table(self, nodes: Floats, batch: Examples) -> Floats:
        return np.concatenate([nodes[batch.roots], self.values["ends"]])

    def _windows(self, first: int, others: Ids, rows: int) -> Ids:
        """(1 + others, windows, window): rows of the table, for the true order and the others."""
        pad, size = self._padding, others.shape[1]
        padded = np.empty((1 + len(others), size + 2 * pad), np.int32)
        padded[:, :pad], padded[:, -pad:] = rows - 2, rows - 1
        padded[0, pad:-pad], padded[1:, pad:-pad] = first + np.arange(size), first + others
        return np.lib.stride_tricks.sliding_window_view(padded, self.settings.window, axis=1)

    def _gathered(self, table: Floats, windows: Ids) -> Floats:
        return table.take(windows, axis=0).reshape(-1, self.settings.window * self.width)

    def _forward(self, x: Floats) -> tuple[Floats, Floats]:
        """What the logistic regression reads, and its logits."""
        if self.settings.hidden:
            x = self._linear("hidden", x)
            nn.activate_forward(self.thread_pool, x, "relu", 0, 0)
        return x, self._linear("output", x)[:, 0]


def _drawn(size: int, random: np.random.Generator) -> Ids:
    return random.permuted(np.tile(np.arange(size, dtype=np.int32), (DRAWN_ORDERS, 1)), axis=1)


def no_orders(name: str) -> InputError:
    return InputError(
        "no document has two sentences to put in another order",
        "Give a whole document in each row",
        name,
    )
