"""Tree encoders, for the language model and the classifiers: a vector for each node of a forest.

A forest is its leaves' vectors and `children`, (parents, 2). Nodes are numbered leaves first, and
a parent after its children. Parents may share a child. A recurrence is a left-branching tree.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from slm._core import nn
from slm._core.arrays import Floats, Ids
from slm._core.kernels import ThreadPool
from slm._core.nn import Composer, ForestPass
from slm.nn.layers import Backward
from slm.nn.parameters import Parameters, Shapes

Cell = Literal["recursive", "wnn", "benn"]
CELLS: tuple[str, ...] = get_args(Cell)
ENCODERS = ("none", *CELLS)
_NOISE = 0.3  # of the usual range of first weights


@dataclass(frozen=True)
class EncoderShape:
    """Its parameters stand among a model's others, with names that start with `name`."""

    cell: str
    width: int
    gate_width: int
    name: str = "encoder"

    def __post_init__(self) -> None:
        if self.cell not in CELLS or min(self.width, self.gate_width) < 1:
            raise ValueError(f"no encoder has {self}")

    @property
    def is_gated(self) -> bool:
        return self.cell != "recursive"

    def of_parameters(self) -> Shapes:
        width, units = self.width, self.gate_width
        shapes: dict[str, tuple[int, ...]] = {"weights": (2 * width, width), "bias": (width,)}
        if self.is_gated:
            shapes |= {
                "gate_weights": (width, units),
                "gate_bias": (units,),
                "gate_vector": (units,),
            }
        return {f"{self.name}_{part}": shape for part, shape in shapes.items()}

    def among(self, parameters: Mapping[str, Floats]) -> list[Floats]:
        return [parameters[name] for name in self.of_parameters()]

    def initialise(self, parameters: Mapping[str, Floats], random: np.random.Generator) -> None:
        """A parent starts near the mean of its children, so that deep leaves get a gradient."""
        weights, _, *gate = self.among(parameters)
        weights[...] = _NOISE * math.sqrt(2 / self.width) * random.uniform(-1, 1, weights.shape)
        weights += np.tile(np.eye(self.width, dtype=np.float32), (2, 1)) * (1 if gate else 0.5)
        for values in gate[::2]:
            values[...] = random.uniform(-1, 1, values.shape) / math.sqrt(len(values))

    def composer(self, parameters: Mapping[str, Floats]) -> Composer:
        """With a copy of the parameters as they are now."""
        composer = Composer(self.cell, self.width, self.gate_width)
        composer.load(*self.among(parameters))
        return composer


class Encoder:
    """Remembers its latest `forward`, for `gates` and for one `backward`."""

    def __init__(
        self, shape: EncoderShape, parameters: Mapping[str, Floats], thread_pool: ThreadPool
    ) -> None:
        self.shape = shape
        self._values = shape.among(parameters)
        self._composer = shape.composer(parameters)
        self._pass = ForestPass(self._composer, thread_pool)

    def forward(self, leaves: Floats, children: Ids) -> Floats:
        """(nodes, width), from the parameters as they are now."""
        self._composer.load(*self._values)
        return self._pass.forward(leaves, children)

    def gates(self) -> Floats:
        """The gate of each of `children`. The recursive cell's are all 1."""
        return self._pass.gates()

    def backward(self, node_gradients: Floats, gradients: Mapping[str, Floats]) -> Floats:
        """Adds to `gradients`, which may be the parameters themselves. Returns the leaves'."""
        return self._pass.backward(node_gradients, *self.shape.among(gradients))


class PhraseInputs:
    """A phrase's symbol is its only word, or else -1 - its row in a table of children's symbols."""

    def __init__(
        self, shape: EncoderShape, parameters: Parameters, thread_pool: ThreadPool
    ) -> None:
        self._encoder = Encoder(shape, parameters, thread_pool)
        self._word_vectors = parameters["word_vectors"]
        self._thread_pool = thread_pool

    def embed(self, heads: Ids, children: Ids, x: Floats) -> Backward:
        """Fills the first columns of x.  heads: (events, heads); children: (phrases, 2)"""
        symbols = np.concatenate([heads.ravel(), children.ravel()])
        is_word = symbols >= 0
        # Each mention of a word is a leaf of its own, so that the trees stay apart.
        words, leaves = symbols[is_word], np.cumsum(is_word, dtype=np.int32) - 1
        nodes = np.where(is_word, leaves, len(words) - 1 - symbols)
        heads, children = nodes[: heads.size].reshape(heads.shape), nodes[heads.size :]
        vectors = self._encoder.forward(self._word_vectors[words], children.reshape(-1, 2))
        end = np.size(heads, 1) * vectors.shape[1]
        nn.embed_forward(self._thread_pool, vectors, heads, x[:, :end])

        def backward(back: Floats, gradients: Parameters) -> Floats:
            vectors.fill(0)  # to hold their gradient
            nn.embed_backward(self._thread_pool, vectors, heads, back[:, :end])
            leaves = self._encoder.backward(vectors, gradients)
            nn.embed_backward(self._thread_pool, gradients["word_vectors"], words[:, None], leaves)
            return back

        return backward
