"""A one-layer LSTM over words, whose input and output vectors are tied.

gates = the last word's vector hidden_weights + the last output recurrent_weights + hidden_bias
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from slm._core import nn
from slm._core.arrays import Floats, Ids
from slm.data.text.vocabulary import END_ID, START_ID
from slm.nn.backpropagation import HiddenLayer, SoftmaxNetwork, softmax_shapes, stored_classes
from slm.nn.layers import Backward, Dropout, Events, Layers, Output
from slm.nn.network import Count, Size
from slm.nn.parameters import Parameters, Shapes


@dataclass(frozen=True)
class LstmShape:
    words: Size
    word_width: Size
    hidden: Size
    classes: Count

    def of_parameters(self) -> Shapes:
        gates = 4 * self.hidden
        return {
            "word_vectors": (self.words, self.word_width),
            "hidden_weights": (self.word_width, gates),
            "hidden_bias": (gates,),
            "recurrent_weights": (self.hidden, gates),
            **softmax_shapes(self.hidden, self.words - END_ID, self.classes, self.word_width),
        }


def next_word_events(text: Ids) -> Events:
    """An LSTM's batch: whole sentences in order, each token with the one before as its context."""
    before = np.roll(text, 1)
    before[before == END_ID] = START_ID
    return Events(before[:, None], text - END_ID, None, np.ones(len(text), np.float32))


class Lstm(SoftmaxNetwork):
    def __init__(self, shape: LstmShape, classes: nn.Classes | None) -> None:
        super().__init__(shape.of_parameters(), classes)
        self.shape = shape
        self.word_columns = [0]

    def hidden_layer(self, layers: Layers) -> HiddenLayer:
        recurrence = nn.Recurrence(layers.thread_pool, self.shape.hidden)

        def forward(events: Events, dropout: Dropout, learns: bool) -> Output:
            x = layers.buffers.matrix("x", len(events.contexts), self.shape.word_width)
            passes = [
                layers.embed("word_vectors", events.contexts, x),
                layers.dropout(x, dropout.inputs, dropout.input_key),
            ]
            gates, of_gates = layers.dense(x, "hidden_weights", "hidden_bias")
            starts = np.flatnonzero(events.contexts[:, 0] == START_ID)
            units, of_units = _recurrent_layer(layers, recurrence, gates, starts, dropout, learns)
            passes += of_gates, of_units, layers.dropout(units, dropout.hidden, dropout.hidden_key)
            return units, passes

        return forward

    def compile(self) -> nn.CompiledLstm:
        """For scoring, once training is over."""
        return nn.CompiledLstm(
            self.output_layers(self.shape.hidden),
            word_vectors=self.parameters["word_vectors"],
            input_weights=self.parameters["hidden_weights"],
            recurrent_weights=self.parameters["recurrent_weights"],
            bias=self.parameters["hidden_bias"],
        )

    @property
    def description(self) -> str:
        shape = self.shape
        return f"{shape.word_width}-wide words, {shape.hidden} units, {shape.classes} classes"

    @classmethod
    def restore(cls, stored_shape: Any, arrays: Mapping[str, NDArray[Any]]) -> "Lstm":
        shape = msgspec.convert(stored_shape, LstmShape)
        return cls(shape, stored_classes(shape.of_parameters(), arrays)).load(arrays)


def _recurrent_layer(
    layers: Layers,
    recurrence: nn.Recurrence,
    gates: Floats,
    starts: NDArray[np.intp],
    dropout: Dropout,
    learns: bool,
) -> tuple[Floats, Backward]:
    """gates: (tokens, 4 × units), the inputs' share; starts: each sentence's first token"""
    thread_pool, buffers = layers.thread_pool, layers.buffers
    # One mask of the weights for the whole batch, as in Merity, Keskar and Socher's AWD-LSTM.
    weights = buffers.matrix("weights", *layers.parameters["recurrent_weights"].shape)
    weights[...] = layers.parameters["recurrent_weights"]
    of_mask = layers.dropout(weights, dropout.weights, dropout.hidden_key ^ dropout.input_key)
    units, before = (buffers.matrix(name, len(gates), len(weights)) for name in ("units", "before"))
    lengths = np.diff(starts, append=len(gates)).astype(np.int32)
    recurrence.forward(gates, lengths, weights, units, learns)
    before[1:] = units[:-1]
    before[starts] = 0

    def backward(back: Floats, gradients: Parameters) -> Floats:
        recurrence.backward(back)  # which turns `gates` into their gradient
        thread_pool.matmul(before.T, gates, weights)
        gradients["recurrent_weights"] += of_mask(weights, gradients)
        return gates

    return units, backward
