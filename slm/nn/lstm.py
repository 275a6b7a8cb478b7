"""A one-layer LSTM over words, whose input and output vectors are tied."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from slm._core import nn
from slm._core.arrays import Ids
from slm.data.text.vocabulary import END_ID, START_ID
from slm.nn.backpropagation import HiddenLayer, SoftmaxNetwork, softmax_shapes, stored_classes
from slm.nn.layers import Dropout, Events, Layers, Output
from slm.nn.network import Count, Size
from slm.nn.parameters import Shapes
from slm.nn.recurrence import LstmLayer, LstmParameters

_PARAMETERS = LstmParameters("hidden_weights", "hidden_bias")


@dataclass(frozen=True)
class LstmShape:
    words: Size
    word_width: Size
    hidden: Size
    classes: Count
    signatures: Count = 0

    def of_parameters(self) -> Shapes:
        return {
            "word_vectors": (self.words + self.signatures, self.word_width),
            **_PARAMETERS.shapes(self.word_width, self.hidden),
            **softmax_shapes(self.hidden, self.words - END_ID, self.classes, self.word_width),
        }


class Lstm(SoftmaxNetwork):
    def __init__(self, shape: LstmShape, classes: nn.Classes | None) -> None:
        super().__init__(shape.of_parameters(), classes)
        self.shape = shape
        self.word_columns = [0]

    def events(self, text: Ids) -> Events:
        """A batch of whole sentences in order, each token with the one before as its context."""
        before, weights = np.roll(text, 1), np.ones(len(text), np.float32)
        before[before == END_ID] = START_ID
        return Events(before[:, None], text - END_ID, None, weights).closed(self.outcomes)

    def hidden_layer(self, layers: Layers) -> HiddenLayer:
        lstm = LstmLayer(layers, _PARAMETERS)

        def forward(events: Events, dropout: Dropout, learns: bool) -> Output:
            units, passes = lstm.read(events.contexts[:, 0], dropout, learns)
            return units, [*passes, layers.dropout(units, dropout.hidden, dropout.hidden_key)]

        return forward

    def compile(self) -> tuple[nn.CompiledRecurrence, nn.OutputLayers]:
        """For scoring, once training is over."""
        return _PARAMETERS.compile(self.parameters), self.output_layers(self.shape.hidden)

    @property
    def description(self) -> str:
        shape = self.shape
        return f"{shape.word_width}-wide words, {shape.hidden} units, {shape.classes} classes"

    @classmethod
    def restore(cls, stored_shape: Any, arrays: Mapping[str, NDArray[Any]]) -> "Lstm":
        shape = msgspec.convert(stored_shape, LstmShape)
        return cls(shape, stored_classes(shape.of_parameters(), arrays)).load(arrays)
