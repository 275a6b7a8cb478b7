"""From a hidden layer's logits to its units, and back: plain units, or an LSTM's."""

from typing import NamedTuple

import numpy as np

from slm._core import nn
from slm._core.arrays import Floats, Ids
from slm._core.kernels import ThreadPool
from slm._core.nn import Recurrence
from slm.data.text.vocabulary import START_ID
from slm.nn.network import Network
from slm.nn.parameters import Buffers, Parameters


class Dropout(NamedTuple):
    """Rates, and the keys that decide which units drop."""

    inputs: float = 0.0
    hidden: float = 0.0
    input_key: int = 0
    hidden_key: int = 0
    weights: float = 0.0  # an LSTM's recurrent ones


class PlainUnits:
    def __init__(self, network: Network, thread_pool: ThreadPool) -> None:
        self._activation, self._thread_pool = network.shape.activation, thread_pool

    def forward(self, logits: Floats, contexts: Ids, dropout: Dropout, learns: bool) -> Floats:
        nn.activate_forward(
            self._thread_pool, logits, self._activation, dropout.hidden, dropout.hidden_key
        )
        self._units = logits
        return logits

    def backward(self, back: Floats, dropout: Dropout, gradients: Parameters) -> Floats:
        nn.activate_backward(self._thread_pool, back, self._units, self._activation, dropout.hidden)
        return back


class LstmUnits:
    """The events are whole sentences in order, each with the word before it as its context."""

    def __init__(self, network: Network, thread_pool: ThreadPool) -> None:
        self._weights, self._thread_pool = network.parameters["recurrent_weights"], thread_pool
        self._recurrence = Recurrence(thread_pool, network.shape.hidden)
        self._buffers = Buffers()

    def forward(self, logits: Floats, contexts: Ids, dropout: Dropout, learns: bool) -> Floats:
        starts = np.flatnonzero(contexts[:, 0] == START_ID)
        lengths = np.diff(starts, append=len(logits)).astype(np.int32)
        weights = self._buffers.matrix("weights", *self._weights.shape)
        weights[...] = self._weights
        self._drop_weights(weights, dropout)
        units = self._buffers.matrix("units", len(logits), len(weights))
        self._recurrence.forward(logits, lengths, weights, units, learns)
        self._logits, self._before = logits, self._buffers.matrix("before", *units.shape)
        self._before[1:] = units[:-1]
        self._before[starts] = 0
        nn.dropout(self._thread_pool, units, dropout.hidden, dropout.hidden_key)
        return units

    def backward(self, back: Floats, dropout: Dropout, gradients: Parameters) -> Floats:
        nn.dropout(self._thread_pool, back, dropout.hidden, dropout.hidden_key)
        self._recurrence.backward(back)
        of_weights = self._buffers.matrix("weights", *self._weights.shape)
        self._thread_pool.matmul(self._before.T, self._logits, of_weights)
        self._drop_weights(of_weights, dropout)
        gradients["recurrent_weights"] += of_weights
        return self._logits

    def _drop_weights(self, weights: Floats, dropout: Dropout) -> None:
        """One mask for the whole batch, as in Merity, Keskar and Socher's AWD-LSTM."""
        nn.dropout(
            self._thread_pool, weights, dropout.weights, dropout.hidden_key ^ dropout.input_key
        )
