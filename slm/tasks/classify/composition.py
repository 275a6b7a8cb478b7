"""What makes a vector for each node of a sentence: a tree encoder, or a baseline in its place."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from slm._core.arrays import Floats, Ids
from slm._core.kernels import ThreadPool
from slm.nn.encoder import Encoder, EncoderShape
from slm.nn.parameters import Shapes


class Forest(NamedTuple):
    """Nodes are numbered leaves first, and a parent after its children."""

    words: Ids  # of each leaf; frequent words have low ids
    children: Ids  # (parents, 2)
    categories: Ids  # of each node; 0 is none


class Sizes(NamedTuple):
    width: int
    words: int
    categories: int


class Gradients(NamedTuple):
    dense: Mapping[str, Floats]  # to add to
    rows: dict[str, tuple[Ids, Floats]]  # to fill: a table's rows, which may repeat, and theirs


class Composition(ABC):
    values: Mapping[str, Floats]  # its parameters and tables, among others, once it is in a network

    @abstractmethod
    def shapes(self) -> Shapes:
        """The parameters that every step updates."""

    def table_shapes(self) -> Shapes:
        """The parameters of which a step updates only some rows."""
        return {}

    @abstractmethod
    def initialise(self, random: np.random.Generator) -> None:
        """Its `values` are zero until then."""

    @abstractmethod
    def forward(self, leaves: Floats, forest: Forest) -> Floats:
        """(nodes, width)."""

    @abstractmethod
    def backward(self, node_gradients: Floats, gradients: Gradients) -> Floats:
        """For the latest `forward`. Returns the leaves' gradients."""


MakeComposition = Callable[[Sizes, ThreadPool], Composition]


class Cells(Composition):
    """The compiled recursive, WNN and BENN cells."""

    def __init__(self, shape: EncoderShape, thread_pool: ThreadPool) -> None:
        self.shape = shape
        self._thread_pool = thread_pool

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.shape, self.values, self._thread_pool)

    def shapes(self) -> Shapes:
        return self.shape.of_parameters()

    def initialise(self, random: np.random.Generator) -> None:
        self.shape.initialise(self.values, random)

    def forward(self, leaves: Floats, forest: Forest) -> Floats:
        return self.encoder.forward(leaves, forest.children)

    def backward(self, node_gradients: Floats, gradients: Gradients) -> Floats:
        return self.encoder.backward(node_gradients, gradients.dense)
