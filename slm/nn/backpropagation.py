"""What the feed-forward network and the LSTM share: a softmax on top, and back-propagation.

    features = hidden projection if the word vectors are tied, or else hidden
    p = softmax(features output_vectorsᵀ + output_bias)

With classes, p is a softmax over the classes times one within the outcome's class.
"""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from slm._core.arrays import Doubles, Floats
from slm._core.kernels import ThreadPool
from slm._core.nn import Classes, OutputLayers
from slm.nn.layers import Dropout, Events, Layers, Output, output_vectors
from slm.nn.parameters import Parameters, Shapes

Self = TypeVar("Self", bound="SoftmaxNetwork")
# Its last argument says whether the backward passes will be run.
HiddenLayer = Callable[[Events, Dropout, bool], Output]

NO_DROPOUT = Dropout()


def softmax_shapes(hidden: int, outcomes: int, classes: int, tied_width: int | None) -> Shapes:
    features = tied_width or hidden
    shapes: dict[str, tuple[int, ...]] = {"output_bias": (outcomes,)}
    if tied_width:
        shapes["projection"] = (hidden, features)
    else:
        shapes["output_vectors"] = (outcomes, features)
    if classes:
        shapes |= {"class_vectors": (classes, features), "class_bias": (classes,)}
    return shapes


class SoftmaxNetwork(ABC):
    """A subclass gives the layers under the softmax."""

    word_columns: list[int]  # of an event's context

    def __init__(self, shapes: Shapes, classes: Classes | None) -> None:
        (self.outcomes,), (count,) = shapes["output_bias"], shapes.get("class_bias", [0])
        if (count or classes) and not (
            classes and (classes.count, classes.outcomes) == (count, self.outcomes)
        ):
            raise ValueError("the classes do not fit the network")
        self.parameters = Parameters(shapes)
        self.classes = classes

    @abstractmethod
    def hidden_layer(self, layers: Layers) -> HiddenLayer:
        """The function from a batch to the units that the softmax reads."""

    @property
    def size(self) -> int:
        return sum(values.size for values in self.parameters.values())

    def copy(self: Self) -> Self:
        network = copy.copy(self)
        network.parameters = Parameters(self.parameters.shapes)
        network.parameters.flat[:] = self.parameters.flat
        return network

    def initialise(
        self, frequencies: Doubles, random: np.random.Generator, vector_range: float = 0.1
    ) -> None:
        """Uniform weights, and output biases that make the untrained network a unigram model."""
        for name, values in self.parameters.items():
            if name in ("word_vectors", "label_vectors"):
                reach = vector_range
            elif name in ("hidden_weights", "lstm_weights", "recurrent_weights", "projection"):
                reach = math.sqrt(6 / sum(values.shape))
            elif name in ("output_vectors", "class_vectors"):
                reach = 1 / math.sqrt(values.shape[1])
            else:
                continue
            values[...] = random.uniform(-reach, reach, values.shape)
        smoothed = frequencies + 1
        self.parameters["output_bias"][...] = np.log(smoothed / smoothed.sum())
        if self.classes:
            of_class = np.bincount(self.classes.class_of, smoothed)
            self.parameters["class_bias"][...] = np.log(of_class / of_class.sum())

    def output_layers(self, hidden: int) -> OutputLayers:
        """For scoring."""
        return OutputLayers(
            hidden,
            projection=self.parameters.get("projection"),
            vectors=output_vectors(self.parameters),
            bias=self.parameters["output_bias"],
            classes=self.classes,
            class_vectors=self.parameters.get("class_vectors"),
            class_bias=self.parameters.get("class_bias"),
        )

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {**self.parameters, **({"class_of": self.classes.class_of} if self.classes else {})}

    def load(self: Self, arrays: Mapping[str, NDArray[Any]]) -> Self:
        for name, values in self.parameters.items():
            values[...] = arrays[name]
        return self


def stored_classes(shapes: Shapes, arrays: Mapping[str, NDArray[Any]]) -> Classes | None:
    """Checks a network's stored arrays, before any memory is set aside for their `shapes`."""
    for name, size in shapes.items():
        if arrays[name].shape != size or not np.isfinite(arrays[name]).all():
            raise ValueError(f"a network's {name} are the wrong shape or not finite")
    return Classes(arrays["class_of"]) if "class_bias" in shapes else None


class Backpropagation:
    """The loss is -Σ weight · log p(outcome | context)."""

    def __init__(self, network: SoftmaxNetwork, thread_pool: ThreadPool) -> None:
        self._classes = network.classes
        self._layers = Layers(network.parameters, thread_pool)
        self._hidden_layer = network.hidden_layer(self._layers)

    def loss(
        self,
        events: Events,
        gradients: Parameters | None = None,
        dropout: Dropout = NO_DROPOUT,
        scale: float = 1.0,
    ) -> float:
        """Adds `scale` times the gradient to `gradients`, if they are given."""
        scaled = events._replace(weights=events.weights * np.float32(scale))
        logprobs = self.logprobs(scaled, gradients, dropout)
        with np.errstate(all="ignore"):  # the training loop deals with a loss that is not finite
            return -float((logprobs * events.weights).sum(dtype=np.float64))

    def logprobs(
        self, events: Events, gradients: Parameters | None = None, dropout: Dropout = NO_DROPOUT
    ) -> Floats:
        features, passes = self._hidden_layer(events, dropout, gradients is not None)
        if "projection" in self._layers.parameters:
            features, backward = self._layers.dense(features, "projection")
            passes.append(backward)
        logprobs, back = self._layers.softmax(features, self._classes, events, gradients)
        if gradients is not None:
            for backward in reversed(passes):
                back = backward(back, gradients)
        return logprobs
