"""An LSTM layer over the words of sentences.

gates = the word's vector input_weights + the last output recurrent_weights + bias
"""

from typing import NamedTuple

import numpy as np

from slm._core import nn
from slm._core.arrays import Floats, Ids
from slm.data.text.vocabulary import START_ID
from slm.nn.layers import Backward, Dropout, InputLayer, Layers, Output
from slm.nn.parameters import Parameters, Shapes


class LstmParameters(NamedTuple):
    """The names of two of them. It also reads `word_vectors` and `recurrent_weights`."""

    input_weights: str
    bias: str

    def shapes(self, word_width: int, units: int) -> Shapes:
        return {
            self.input_weights: (word_width, 4 * units),
            self.bias: (4 * units,),
            "recurrent_weights": (units, 4 * units),
        }

    def compile(self, parameters: Parameters) -> nn.CompiledRecurrence:
        return nn.CompiledRecurrence(
            word_vectors=parameters["word_vectors"],
            input_weights=parameters[self.input_weights],
            recurrent_weights=parameters["recurrent_weights"],
            bias=parameters[self.bias],
        )


class LstmLayer:
    def __init__(self, layers: Layers, names: LstmParameters) -> None:
        self._layers, self._input = layers, InputLayer(layers, ["word_vectors"], *names)
        self._units = len(layers.parameters["recurrent_weights"])
        self._recurrence = nn.Recurrence(layers.thread_pool, self._units)

    def read(self, text: Ids, dropout: Dropout, learns: bool) -> Output:
        """The output after each token. START_ID begins each sentence."""
        nothing = np.zeros((len(text), 0), np.float32)
        gates, of_gates = self._input.forward(np.ascontiguousarray(text), nothing, dropout)
        units, of_units = self._run(gates, text, dropout, learns)
        return units, [of_gates, of_units]

    def embed(self, text: Ids, places: Ids, x: Floats, dropout: Dropout, learns: bool) -> Backward:
        """Fills the last columns of x with the outputs after those places."""
        thread_pool, rows, first = self._layers.thread_pool, places[:, None], -self._units
        # With the same key, the words here would lose the same elements as x does.
        units, passes = self.read(text, dropout._replace(input_key=dropout.input_key ^ 1), learns)
        nn.embed_forward(thread_pool, units, rows, x[:, first:])

        def backward(back: Floats, gradients: Parameters) -> Floats:
            own = self._layers.buffers.matrix("before places", *units.shape)
            own[...] = 0
            nn.embed_backward(thread_pool, own, rows, back[:, first:])
            for each in reversed(passes):
                own = each(own, gradients)
            return back

        return backward

    def _run(
        self, gates: Floats, text: Ids, dropout: Dropout, learns: bool
    ) -> tuple[Floats, Backward]:
        """gates: (tokens, 4 × units), the inputs' share"""
        layers, buffers = self._layers, self._layers.buffers
        starts = np.flatnonzero(text == START_ID)
        # One mask of the weights for the whole batch, as in Merity, Keskar and Socher's AWD-LSTM.
        weights = buffers.matrix("weights", *layers.parameters["recurrent_weights"].shape)
        weights[...] = layers.parameters["recurrent_weights"]
        of_mask = layers.dropout(weights, dropout.weights, dropout.hidden_key ^ dropout.input_key)
        units, before = (
            buffers.matrix(name, len(text), self._units) for name in ("units", "before")
        )
        lengths = np.diff(starts, append=len(text)).astype(np.int32)
        self._recurrence.forward(gates, lengths, weights, units, learns)
        before[1:] = units[:-1]
        before[starts] = 0

        def backward(back: Floats, gradients: Parameters) -> Floats:
            self._recurrence.backward(back)  # which turns `gates` into their gradient
            layers.thread_pool.matmul(before.T, gates, weights)
            gradients["recurrent_weights"] += of_mask(weights, gradients)
            return gates

        return units, backward
