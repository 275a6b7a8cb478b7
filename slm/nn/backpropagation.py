"""A network's loss on weighted events, and its gradient."""

from typing import NamedTuple

import numpy as np

from slm._core import nn
from slm._core.arrays import Floats, Ids
from slm._core.kernels import ThreadPool
from slm._core.nn import softmax_loss
from slm.nn.encoder import PhraseInputs
from slm.nn.hidden_layers import Dropout, LstmUnits, PlainUnits
from slm.nn.network import Network, output_vectors
from slm.nn.parameters import Buffers, Parameters


class Events(NamedTuple):
    contexts: Ids  # (events, items)
    outcomes: Ids
    legal: Ids | None  # (events, 2): the first and the end of the legal outcomes
    weights: Floats
    phrases: Ids = np.zeros((0, 2), np.int32)  # the children of those that the contexts read


NO_DROPOUT = Dropout()


class Backpropagation:
    """The loss is -Σ weight · log p(outcome | context)."""

    def __init__(self, network: Network, thread_pool: ThreadPool) -> None:
        self.network = network
        self.thread_pool = thread_pool
        self._buffers = Buffers()
        self._units = (LstmUnits if network.shape.is_recurrent else PlainUnits)(
            network, thread_pool
        )
        self._word_columns = network.context.word_columns
        self._label_columns = network.context.label_columns
        cell = network.shape.cell
        self._phrases = PhraseInputs(cell, network.parameters, thread_pool) if cell else None
        self._symbols_width = len(network.parameters["hidden_weights"])
        self._symbols_width -= network.shape.encoded_heads * network.shape.word_width

    def loss(
        self,
        events: Events,
        gradients: Parameters | None = None,
        dropout: Dropout = NO_DROPOUT,
        scale: float = 1.0,
    ) -> float:
        """Adds `scale` times the gradient to `gradients`, if they are given.

        They may be the network's own parameters: each is read before it is added to.
        """
        logprobs = self.logprobs(events, gradients, dropout, scale)
        with np.errstate(all="ignore"):  # the trainer deals with a loss that is not finite
            return -float((logprobs * events.weights).sum(dtype=np.float64))

    def logprobs(
        self,
        events: Events,
        gradients: Parameters | None = None,
        dropout: Dropout = NO_DROPOUT,
        scale: float = 1.0,
    ) -> Floats:
        """As `loss`, but returns each event's log probability."""
        values, thread_pool = self.network.parameters, self.thread_pool
        x = self._embed_forward(events)  # (events, inputs)
        nn.dropout(thread_pool, x, dropout.inputs, dropout.input_key)
        logits = self._product("hidden", x, values["hidden_weights"], values["hidden_bias"])
        hidden = self._units.forward(logits, events.contexts, dropout, gradients is not None)
        tied = self.network.shape.tied
        features = self._product("features", hidden, values["projection"]) if tied else hidden
        back = self._buffers.matrix("features_gradient", *features.shape)
        scaled = events._replace(weights=events.weights * np.float32(scale))
        logprobs = self._output_logprobs(features, scaled, gradients, back)
        if gradients is not None:
            if tied:
                back = self._dense_backward("projection", hidden, back, gradients)
            back = self._units.backward(back, dropout, gradients)
            nn.bias_backward(thread_pool, gradients["hidden_bias"], back)
            back = self._dense_backward("hidden_weights", x, back, gradients)
            nn.dropout(thread_pool, back, dropout.inputs, dropout.input_key)
            self._embed_backward(events.contexts, back, gradients)
        return logprobs

    def _dense_backward(
        self, name: str, x: Floats, y_gradient: Floats, gradients: Parameters
    ) -> Floats:
        """For y = x weights. Returns the gradient of x."""
        x_gradient = self._product(f"before {name}", y_gradient, self.network.parameters[name].T)
        self.thread_pool.matmul(x.T, y_gradient, gradients[name], add=True)
        return x_gradient

    def _embed_forward(self, events: Events) -> Floats:
        values, contexts = self.network.parameters, events.contexts
        x = self._buffers.matrix("x", len(contexts), len(values["hidden_weights"]))
        for name, symbols, part in self._lookups(contexts, x):
            nn.embed_forward(self.thread_pool, values[name], symbols, part)
        if self._phrases:
            heads = contexts[:, self.network.phrase_columns]
            self._phrases.forward(heads, events.phrases, x[:, self._symbols_width :])
        return x

    def _embed_backward(self, contexts: Ids, x_gradient: Floats, gradients: Parameters) -> None:
        for name, symbols, part in self._lookups(contexts, x_gradient):
            nn.embed_backward(self.thread_pool, gradients[name], symbols, part)
        if self._phrases:
            self._phrases.backward(x_gradient[:, self._symbols_width :], gradients)

    def _lookups(self, contexts: Ids, x: Floats) -> list[tuple[str, Ids, Floats]]:
        split = len(self._word_columns) * self.network.shape.word_width
        x = x[:, : self._symbols_width]
        return [
            ("word_vectors", contexts.take(self._word_columns, axis=1), x[:, :split]),
            ("label_vectors", contexts.take(self._label_columns, axis=1), x[:, split:]),
        ]

    def _output_logprobs(
        self, features: Floats, events: Events, gradients: Parameters | None, back: Floats
    ) -> Floats:
        """Forward and backward in one, since a softmax's gradient is a by-product of its loss.

        With `gradients`, `back` receives the gradient of the features.
        """
        values, classes, thread_pool = (
            self.network.parameters,
            self.network.classes,
            self.thread_pool,
        )

        def top_layer(of: Parameters) -> tuple[Floats, Floats]:
            if classes:
                return of["class_vectors"], of["class_bias"]
            return output_vectors(of), of["output_bias"]

        vectors, bias = top_layer(values)
        targets = classes.class_of[events.outcomes] if classes else events.outcomes
        logits = self._product("logits", features, vectors.T, bias)
        logprobs = softmax_loss(thread_pool, logits, targets, events.legal, events.weights)
        within = None
        if gradients is not None:
            vectors_gradient, bias_gradient = top_layer(gradients)
            nn.bias_backward(thread_pool, bias_gradient, logits)
            thread_pool.matmul(logits, vectors, back)
            thread_pool.matmul(logits.T, features, vectors_gradient, add=True)
            within = back, output_vectors(gradients), gradients["output_bias"]
        if classes:
            vectors, bias = output_vectors(values), values["output_bias"]
            logprobs += classes.loss(
                thread_pool, features, vectors, bias, events.outcomes, events.weights, within
            )
        return logprobs

    def _product(self, name: str, a: Floats, b: Floats, bias: Floats | None = None) -> Floats:
        out = self._buffers.matrix(name, len(a), b.shape[1])
        self.thread_pool.matmul(a, b, out, bias)
        return out
