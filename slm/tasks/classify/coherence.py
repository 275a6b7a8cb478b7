"""The head that judges order: each window of sentence vectors goes into a logistic regression."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from slm._core import nn
from slm._core.arrays import Doubles, Floats, Ids
from slm._core.kernels import ThreadPool
from slm.nn.parameters import Shapes
from slm.tasks.classify.examples import Examples
from slm.tasks.classify.head import Dropout, Head, Linear, Tally
from slm.tasks.classify.settings import ClassifierSettings

DRAWN_ORDERS = 20  # for a document that comes with none


def other_orders(batch: Examples, random: np.random.Generator) -> list[Ids]:
    """For each document, its given permutations or some drawn ones, less any that move nothing."""
    orders = []
    for size, given in zip(batch.sizes, batch.permutations or [None] * len(batch), strict=True):
        each = _drawn(size, random) if given is None else given
        orders.append(each[(each != np.arange(size)).any(axis=1)])
    return orders


def _drawn(size: int, random: np.random.Generator) -> Ids:
    return random.permuted(np.tile(np.arange(size, dtype=np.int32), (DRAWN_ORDERS, 1)), axis=1)


class Coherence(Head):
    """An order's score is the mean log probability of its windows. Learned vectors pad the ends."""

    def __init__(self, settings: ClassifierSettings, width: int, thread_pool: ThreadPool) -> None:
        self._settings, self._width, self._thread_pool = settings, width, thread_pool
        inputs = settings.window * width
        self._hidden = (
            Linear("hidden", inputs, settings.hidden, thread_pool) if settings.hidden else None
        )
        self._output = Linear("output", settings.hidden or inputs, 1, thread_pool)
        self._layers = list(filter(None, [self._hidden, self._output]))

    def shapes(self) -> Shapes:
        shapes = {name: shape for layer in self._layers for name, shape in layer.shapes.items()}
        return {"ends": (2, self._width), **shapes}

    def initialise(self, random: np.random.Generator) -> None:
        self.values["ends"][...] = random.uniform(-1, 1, (2, self._width)) / math.sqrt(3)
        for layer in self._layers:
            layer.initialise(self.values, random)

    def scores(self, nodes: Floats, batch: Examples, others: Sequence[Ids]) -> list[Doubles]:
        """For each document, the score of its own order and then of each other one."""
        table, scores = self._table(nodes, batch), []
        for first, orders in zip(batch.sentence_starts, others, strict=False):
            windows = self._windows(first, orders, len(table))
            logits = self._forward(self._gathered(table, windows))[1].astype(np.float64)
            # Sorted, so that orders with the same windows tie exactly.
            logprobs = np.sort(-np.logaddexp(0, -logits).reshape(windows.shape[:2]), axis=1)
            scores.append(logprobs.mean(axis=1))
        return scores

    def tally(self, nodes: Floats, batch: Examples, random: np.random.Generator) -> Tally:
        scores = self.scores(nodes, batch, other_orders(batch, random))
        margins = np.concatenate([each[0] - each[1:] for each in scores])
        loss = float(np.logaddexp(0, -margins).sum())
        return Tally(len(margins), int((margins > 0).sum()), loss, int((margins == 0).sum()))

    def learn(
        self,
        nodes: Floats,
        batch: Examples,
        gradients: Mapping[str, Floats],
        random: np.random.Generator,
    ) -> tuple[float, Floats]:
        table = self._table(nodes, batch)
        windows, signs, weights = self._lessons(batch, len(table), random)
        drop = Dropout(self._settings.dropout, random, self._thread_pool)
        x = drop(self._gathered(table, windows))
        units, logits = self._forward(x)
        losses = np.logaddexp(0, -signs * logits)
        back = (signs * weights * np.expm1(-losses))[:, None]
        back = self._output.backward(self.values, units, back, gradients)
        if self._hidden:
            nn.activate_backward(self._thread_pool, back, units, "relu", 0)
            back = self._hidden.backward(self.values, x, back, gradients)
        table_back = np.zeros_like(table)
        nn.embed_backward(self._thread_pool, table_back, windows, drop(back))
        gradients["ends"][...] += table_back[-2:]
        node_gradients = np.zeros_like(nodes)
        node_gradients[batch.roots] = table_back[:-2]
        return float((losses * weights).sum()), node_gradients

    def _lessons(
        self, batch: Examples, rows: int, random: np.random.Generator
    ) -> tuple[Ids, Floats, Floats]:
        """Windows, their signs and their weights. A document's two kinds weigh 1 each."""
        parts, signs, weights = [], [], []
        for first, size in zip(batch.sentence_starts, batch.sizes, strict=False):
            windows = self._windows(first, _drawn(size, random), rows)
            true, others = windows[0], windows[1:].reshape(-1, windows.shape[2])
            # A shuffle may leave a window as it was. Its middle tells which one it could be.
            middle = (windows.shape[2] - 1) // 2
            same = true[np.clip(others[:, middle] - first + self._lead - middle, 0, len(true) - 1)]
            for sign, part in ((1, true), (-1, others[(others != same).any(axis=1)])):
                parts.append(part)
                signs.append(np.full(len(part), sign, np.float32))
                weights.append(np.full(len(part), 1 / max(1, len(part)), np.float32))
        return np.concatenate(parts), np.concatenate(signs), np.concatenate(weights)

    @property
    def _lead(self) -> int:
        """The padding at each end."""
        return self._settings.window // 2

    def _table(self, nodes: Floats, batch: Examples) -> Floats:
        return np.concatenate([nodes[batch.roots], self.values["ends"]])

    def _windows(self, first: int, others: Ids, rows: int) -> Ids:
        """(1 + others, windows, window): rows of the table, for the true order and the others."""
        lead, size = self._lead, others.shape[1]
        padded = np.empty((1 + len(others), size + 2 * lead), np.int32)
        padded[:, :lead], padded[:, -lead:] = rows - 2, rows - 1
        padded[0, lead:-lead], padded[1:, lead:-lead] = first + np.arange(size), first + others
        return np.lib.stride_tricks.sliding_window_view(padded, self._settings.window, axis=1)

    def _gathered(self, table: Floats, windows: Ids) -> Floats:
        return table.take(windows, axis=0).reshape(-1, self._settings.window * self._width)

    def _forward(self, x: Floats) -> tuple[Floats, Floats]:
        """What the logistic regression reads, and its logits."""
        if self._hidden:
            x = self._hidden.forward(self.values, x)
            nn.activate_forward(self._thread_pool, x, "relu", 0, 0)
        return x, self._output.forward(self.values, x)[:, 0]
