"""A classifier: word vectors, a composition over each sentence's tree, and a task's head."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from slm._core.arrays import Doubles, Floats, Ids
from slm._core.kernels import ThreadPool
from slm.data.text.vocabulary import Vocabulary
from slm.lm.structured import StructuredModel
from slm.nn.encoder import EncoderShape
from slm.nn.parameters import Parameters
from slm.tasks.classify.coherence import Coherence, other_orders
from slm.tasks.classify.composition import Cells, Forest, MakeComposition, Sizes
from slm.tasks.classify.examples import Examples
from slm.tasks.classify.head import Head, Tally
from slm.tasks.classify.labelling import Labelling
from slm.tasks.classify.labels import POLES, poles
from slm.tasks.classify.lexicon import spelling
from slm.tasks.classify.settings import COHERENCE, LABELS, ClassifierSettings
from slm.train.settings import DEFAULT_SEED

WORDS = "word_vectors"
_LEAVES_IN_A_BLOCK = 4000


class Classifier:
    """With no classes, it is a coherence model. For one caller at a time."""

    def __init__(
        self,
        settings: ClassifierSettings,
        classes: tuple[str, ...],
        vocabulary: Vocabulary,
        word_vectors: Floats,
        threads: int,
        composition: MakeComposition | None = None,
        categories: int = 1,
    ) -> None:
        self.settings, self.classes, self.vocabulary = settings, classes, vocabulary
        self.parser: StructuredModel | None = None
        self.scale: tuple[str, ...] = ()  # the labels that were made into two poles
        self.training: dict[str, Any] = {}  # a record of how it was made
        self.thread_pool = thread_pool = ThreadPool(threads)
        words, width = word_vectors.shape
        self.composition = (
            composition(Sizes(width, words, categories), thread_pool)
            if composition
            else Cells(EncoderShape(settings.encoder, width, settings.gate_width), thread_pool)
        )
        self.head: Head = (
            Labelling(settings, width, len(classes), thread_pool)
            if classes
            else Coherence(settings, width, thread_pool)
        )
        self.parameters = Parameters({**self.composition.shapes(), **self.head.shapes()})
        shapes = self.composition.table_shapes()
        self.tables = {WORDS: word_vectors} | {
            name: np.zeros(shape, np.float32) for name, shape in shapes.items()
        }
        self.values = self.composition.values = self.head.values = self.parameters | self.tables
        self._known: tuple[Sequence[str], Ids] = (), np.zeros(0, np.int32)

    def make_binary(self) -> None:
        """From now on the classes are the two poles of the scale that they were."""
        assert isinstance(self.head, Labelling)
        self.head.sides = np.array(poles(self.classes, self.classes), np.int32)
        self.scale, self.classes = self.classes, POLES

    @property
    def task(self) -> str:
        return LABELS if self.classes else COHERENCE

    def forest(self, batch: Examples) -> Forest:
        # All that is selected from one corpus shares its list of words.
        if self._known[0] is not batch.words:
            spelled = (spelling(word, self.settings.keep_case) for word in batch.words)
            self._known = batch.words, np.array(self.vocabulary.ids(spelled), np.int32)
        return Forest(self._known[1].take(batch.tokens), batch.children, batch.categories)

    def encode(self, batch: Examples) -> Floats:
        """A vector for each node."""
        forest = self.forest(batch)
        return self.composition.forward(self.tables[WORDS].take(forest.words, axis=0), forest)

    def evaluate(self, examples: Examples, seed: int = DEFAULT_SEED) -> Tally:
        """The examples must have the model's classes. `seed` draws any missing permutations."""
        total, random = Tally(), np.random.default_rng(seed)
        for block in _blocks(examples):
            total = total.plus(self.head.tally(self.encode(block), block, random))
        return total

    def probabilities(self, examples: Examples) -> Doubles:
        """(examples, classes)."""
        head = self.head
        assert isinstance(head, Labelling)
        parts = [head.logits(head.documents(self.encode(b), b)) for b in _blocks(examples)]
        return softmax(np.concatenate(parts))

    def order_scores(self, examples: Examples, seed: int = DEFAULT_SEED) -> Iterator[Doubles]:
        """For each document, the score of its own order and then of each permutation."""
        assert isinstance(self.head, Coherence)
        random = np.random.default_rng(seed)
        for block in _blocks(examples):
            yield from self.head.scores(self.encode(block), block, other_orders(block, random))


def softmax(logits: Floats) -> Doubles:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=np.float64)
    shares: Doubles = weights / weights.sum(axis=1, keepdims=True)
    return shares


def _blocks(examples: Examples) -> Iterator[Examples]:
    cuts = np.flatnonzero(np.diff(examples.leaf_starts[:-1] // _LEAVES_IN_A_BLOCK)) + 1
    if len(examples):
        yield from map(examples.select, np.split(np.arange(len(examples)), cuts))
