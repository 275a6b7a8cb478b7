"""The layers of the networks. Each gives its output together with its backward pass."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from slm._core import nn
from slm._core.arrays import Floats, Ids
from slm._core.kernels import ThreadPool
from slm.data.text.vocabulary import END_ID, closed_ids
from slm.nn.parameters import Buffers, Parameters

# From the gradient of a layer's output to that of its input. It adds to the parameters' gradients,
# which may be the parameters themselves: each is read before it is added to.
Backward = Callable[[Floats, Parameters], Floats]
Output = tuple[Floats, list[Backward]]  # with the passes of the layers so far, first to last


class Events(NamedTuple):
    """A batch."""

    contexts: Ids  # (events, items)
    outcomes: Ids
    legal: Ids | None  # (events, 2): the first and the end of the legal outcomes
    weights: Floats
    phrases: Ids = np.zeros((0, 2), np.int32)  # the children of those that the contexts read
    # For an LSTM beside the contexts: the sentences, and each event's latest word among them.
    text: Ids = np.zeros(0, np.int32)
    places: Ids = np.zeros(0, np.int32)

    def closed(self, outcomes: int) -> "Events":
        """A signature is read, but `<unk>` is what is predicted."""
        return self._replace(
            outcomes=closed_ids(self.outcomes + END_ID, outcomes + END_ID) - END_ID
        )


class Dropout(NamedTuple):
    """Rates, and the keys that decide which units drop."""

    inputs: float = 0.0
    hidden: float = 0.0
    input_key: int = 0
    hidden_key: int = 0
    weights: float = 0.0  # an LSTM's recurrent ones


def output_vectors(parameters: Parameters) -> Floats:
    """When tied, these are the input vectors of the words that can be predicted."""
    if "output_vectors" in parameters:
        return parameters["output_vectors"]
    return parameters["word_vectors"][END_ID : END_ID + len(parameters["output_bias"])]


class Layers:
    """Layers over one network's parameters. An output lasts until that layer is next called."""

    def __init__(self, parameters: Parameters, thread_pool: ThreadPool) -> None:
        self.parameters = parameters
        self.thread_pool = thread_pool
        self.buffers = Buffers()

    def dropout(self, x: Floats, rate: float, key: int) -> Backward:
        """In place."""
        nn.dropout(self.thread_pool, x, rate, key)

        def backward(back: Floats, gradients: Parameters) -> Floats:
            nn.dropout(self.thread_pool, back, rate, key)
            return back

        return backward

    def dense(self, x: Floats, weights: str) -> tuple[Floats, Backward]:
        def backward(back: Floats, gradients: Parameters) -> Floats:
            x_gradient = self.product(f"before {weights}", back, self.parameters[weights].T)
            self.thread_pool.matmul(x.T, back, gradients[weights], add=True)
            return x_gradient

        return self.product(weights, x, self.parameters[weights]), backward

    def activate(self, x: Floats, activation: str, dropout: Dropout) -> Backward:
        """In place, with dropout in the same pass."""
        nn.activate_forward(self.thread_pool, x, activation, dropout.hidden, dropout.hidden_key)

        def backward(back: Floats, gradients: Parameters) -> Floats:
            nn.activate_backward(self.thread_pool, back, x, activation, dropout.hidden)
            return back

        return backward

    def softmax(
        self,
        features: Floats,
        classes: nn.Classes | None,
        events: Events,
        gradients: Parameters | None,
    ) -> tuple[Floats, Floats]:
        """Each event's log probability and, with `gradients`, the gradient of the features.

        Forward and backward are one, since a softmax's gradient is a by-product of its loss.
        """
        values, thread_pool = self.parameters, self.thread_pool

        def top_layer(of: Parameters) -> tuple[Floats, Floats]:
            if classes:
                return of["class_vectors"], of["class_bias"]
            return output_vectors(of), of["output_bias"]

        vectors, bias = top_layer(values)
        targets = classes.class_of[events.outcomes] if classes else events.outcomes
        logits = self.product("logits", features, vectors.T, bias)
        logprobs = nn.softmax_loss(thread_pool, logits, targets, events.legal, events.weights)
        back, within = self.buffers.matrix("before logits", *features.shape), None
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
        return logprobs, back

    def product(self, name: str, a: Floats, b: Floats, bias: Floats | None = None) -> Floats:
        out = self.buffers.matrix(name, len(a), b.shape[1])
        self.thread_pool.matmul(a, b, out, bias)
        return out


class InputLayer:
    """The vectors of some symbols, and then any other inputs, times the weights, plus the bias."""

    def __init__(self, layers: Layers, tables: list[str], weights: str, bias: str) -> None:
        """`tables` names the vectors of each column of symbols."""
        self._layers, self._tables, self._weights, self._bias = layers, tables, weights, bias
        vectors = [layers.parameters[name] for name in tables]
        self._core = nn.InputLayer(layers.thread_pool, vectors, layers.parameters[weights])
        self._others = slice(sum(each.shape[1] for each in vectors), None)

    def forward(self, symbols: Ids, others: Floats, dropout: Dropout) -> tuple[Floats, Backward]:
        """Its backward pass gives the gradient of `others`, which may have no columns."""
        layers, pool, name = self._layers, self._layers.thread_pool, self._weights
        weights = layers.parameters[name][self._others]
        y = layers.product(name, others, weights, layers.parameters[self._bias])
        self._core.forward(symbols, y, dropout.inputs, dropout.input_key)

        def backward(back: Floats, gradients: Parameters) -> Floats:
            nn.bias_backward(pool, gradients[self._bias], back)
            self._core.backward(back, [gradients[each] for each in self._tables], gradients[name])
            of_others = layers.product(f"before {name}", back, weights.T)
            pool.matmul(others.T, back, gradients[name][self._others], add=True)
            return of_others

        return y, backward
