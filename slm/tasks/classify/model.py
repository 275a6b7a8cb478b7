"""What both tasks' models share: word vectors, and a composition over each sentence's tree."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from slm._core import nn
from slm._core.arrays import Floats, Ids
from slm._core.kernels import ThreadPool
from slm.data.text.characters import clean_spelling, lower_case, plain_spelling
from slm.data.text.conventions import ESCAPED
from slm.data.text.normaliser import Normaliser
from slm.data.text.vocabulary import UNKNOWN, Vocabulary
from slm.lm.structured import StructuredModel
from slm.nn.encoder import Encoder, EncoderShape
from slm.nn.parameters import Shapes
from slm.tasks.classify.examples import Examples
from slm.tasks.classify.settings import ClassifierSettings
from slm.training.settings import DEFAULT_SEED

WORDS = "word_vectors"
_LEAVES_IN_A_BATCH = 4000
_QUOTES = {"``": '"', "''": '"', "`": "'"}


def spelling(token: str, normaliser: Normaliser) -> str:
    """One form for a word, whether from a treebank, from raw text or from a file of vectors."""
    if normaliser.version == 1:
        word = ESCAPED.sub(r"\1", plain_spelling(token)) if not token.isalnum() else token
        lowered = word.lower()
    else:
        word = token if token.isascii() and token.isalnum() else clean_spelling(token) or UNKNOWN
        lowered = lower_case(word, normaliser.is_turkic)
    return _QUOTES.get(word) or (word if normaliser.keep_case else lowered)


def spelled_counts(examples: Examples, normaliser: Normaliser) -> Counter[str]:
    counts: Counter[str] = Counter()
    for word, count in examples.word_counts().items():
        counts[spelling(word, normaliser)] += count
    return counts


def new_normaliser(examples: Examples, keep_case: bool) -> Normaliser:
    normaliser = Normaliser(keep_punctuation=True, keep_case=keep_case, keep_numbers=True)
    return normaliser.learn(examples.word_counts())


class Forest(NamedTuple):
    """Nodes are numbered leaves first, and a parent after its children."""

    words: Ids  # of each leaf; frequent words have low ids
    children: Ids  # (parents, 2)
    categories: Ids  # of each node; 0 is none


class Gradients(NamedTuple):
    dense: Mapping[str, Floats]  # to add to
    rows: dict[str, tuple[Ids, Floats]]  # to fill: a table's rows, which may repeat, and theirs


class Composition(ABC):
    """Makes a vector for each node. Its parameters stand among its model's `values`."""

    def __init__(self, model: "Classifier") -> None:
        self.model, self.values, self.width = model, model.values, model.width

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


class CompiledComposition(Composition):
    """The recursive, WNN and BENN cells."""

    @property
    def shape(self) -> EncoderShape:
        return EncoderShape(self.model.settings.encoder, self.width, self.model.settings.gate_width)

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.shape, self.values, self.model.thread_pool)

    def shapes(self) -> Shapes:
        return self.shape.of_parameters()

    def initialise(self, random: np.random.Generator) -> None:
        self.shape.initialise(self.values, random)

    def forward(self, leaves: Floats, forest: Forest) -> Floats:
        return self.encoder.forward(leaves, forest.children)

    def backward(self, node_gradients: Floats, gradients: Gradients) -> Floats:
        return self.encoder.backward(node_gradients, gradients.dense)


class Metrics(NamedTuple):
    examples: int
    correct: int
    loss: float  # summed
    ties: int = 0

    @property
    def accuracy(self) -> float:
        return self.correct / self.examples if self.examples else math.nan


class Classifier(ABC):
    """A subclass adds its task's layers. Training or a file fills `values`. Not thread-safe."""

    task: ClassVar[str]

    def __init__(
        self,
        settings: ClassifierSettings,
        classes: tuple[str, ...],
        normaliser: Normaliser,
        vocabulary: Vocabulary,
        width: int,
        threads: int,
        composition: type[Composition] = CompiledComposition,
        categories: int = 1,
    ) -> None:
        self.settings, self.classes = settings, classes
        self.normaliser, self.vocabulary = normaliser, vocabulary
        self.width, self.categories = width, categories
        self.thread_pool = ThreadPool(threads)
        self.values: dict[str, Floats] = {}
        self.composition = composition(self)
        self.parser: StructuredModel | None = None
        self.scale: tuple[str, ...] = ()  # the labels that were made into two poles
        self.training: dict[str, Any] = {}  # a record of how it was made
        self._known: tuple[Sequence[str], Ids] = (), np.zeros(0, np.int32)

    def shapes(self) -> Shapes:
        """Of the parameters that every step updates: all but the tables."""
        return self.composition.shapes()

    def initialise(self, random: np.random.Generator) -> None:
        self.composition.initialise(random)

    @abstractmethod
    def add_gradient(
        self,
        nodes: Floats,
        batch: Examples,
        gradients: Mapping[str, Floats],
        random: np.random.Generator,
    ) -> tuple[float, Floats]:
        """Of the task's layers. Returns the summed loss, and the gradients of `nodes`."""

    @abstractmethod
    def evaluate(self, examples: Examples, seed: int = DEFAULT_SEED) -> Metrics:
        """The examples must have the model's classes. `seed` draws any missing permutations."""

    @abstractmethod
    def figures(self, examples: Examples, name: str, seed: int) -> dict[str, Any]:
        """What `slm classify eval` prints, for examples as they were read from `name`."""

    @abstractmethod
    def predict(self, examples: Examples, seed: int) -> list[dict[str, Any]]:
        """A row for each example."""

    def forest(self, batch: Examples) -> Forest:
        # All that is selected from one corpus shares its list of words.
        if self._known[0] is not batch.words:
            spelled = (spelling(word, self.normaliser) for word in batch.words)
            self._known = batch.words, np.array(self.vocabulary.ids(spelled), np.int32)
        return Forest(self._known[1].take(batch.tokens), batch.children, batch.categories)

    def encode(self, batch: Examples) -> Floats:
        """A vector for each node."""
        forest = self.forest(batch)
        return self.composition.forward(self.values[WORDS].take(forest.words, axis=0), forest)

    def dropout(self, rate: float, random: np.random.Generator) -> Callable[[Floats], Floats]:
        """One draw of the units to drop, which is also its own backward step. It works in place."""
        key = int(random.integers(1 << 32)) if rate else 0

        def drop(x: Floats) -> Floats:
            nn.dropout(self.thread_pool, x, rate, key)
            return x

        return drop

    def _encoded_batches(self, examples: Examples) -> Iterator[tuple[Examples, Floats]]:
        cuts = np.flatnonzero(np.diff(examples.leaf_starts[:-1] // _LEAVES_IN_A_BATCH)) + 1
        for batch in map(examples.select, np.split(np.arange(len(examples)), cuts)):
            yield batch, self.encode(batch)

    def _initialise_linear(self, name: str, random: np.random.Generator) -> None:
        weights = self.values[f"{name}_weights"]
        weights[...] = random.uniform(-1, 1, weights.shape) * math.sqrt(3 / len(weights))

    def _linear(self, name: str, x: Floats) -> Floats:
        bias = self.values[f"{name}_bias"]
        y = np.empty((len(x), len(bias)), np.float32)
        self.thread_pool.matmul(x, self.values[f"{name}_weights"], y, bias)
        return y

    def _linear_backward(
        self, name: str, x: Floats, back: Floats, gradients: Mapping[str, Floats]
    ) -> Floats:
        self.thread_pool.matmul(x.T, back, gradients[f"{name}_weights"], add=True)
        nn.bias_backward(self.thread_pool, gradients[f"{name}_bias"], back)
        x_gradient = np.empty_like(x)
        self.thread_pool.matmul(back, self.values[f"{name}_weights"].T, x_gradient)
        return x_gradient


def linear_shapes(name: str, inputs: int, outputs: int) -> Shapes:
    return {f"{name}_weights": (inputs, outputs), f"{name}_bias": (outputs,)}
