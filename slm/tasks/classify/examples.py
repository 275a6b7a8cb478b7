"""Documents of binary trees, as flat arrays. A corpus, a fold and a batch are all `Examples`."""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from slm._core.arrays import Ids

UNLABELLED = -1
Numbers = NDArray[np.integer[Any]]


class Document(NamedTuple):
    """A forest with a tree for each sentence. Nodes are numbered leaves first, as an encoder's."""

    tokens: list[str]
    lengths: Ids  # of the sentences
    children: Ids  # (parents, 2), sentence by sentence, each root last
    categories: Ids  # of each node; 0 is none


class DocumentBuilder:
    """Makes the trees by shifts and joins, so that depth is no limit."""

    def __init__(self) -> None:
        self._tokens: list[str] = []
        self._lengths: list[int] = []
        self._children: list[int] = []  # parent n is ~n, until the leaves are counted
        self._leaf_categories: list[int] = []
        self._parent_categories: list[int] = []
        self._stack: list[int] = []
        self._sentence_start = 0

    def shift(self, token: str, category: int = 0) -> None:
        self._stack.append(len(self._tokens))
        self._tokens.append(token)
        self._leaf_categories.append(category)

    def join(self, category: int = 0) -> None:
        """Gives the two latest trees a parent."""
        self._children += self._stack[-2:]
        self._stack[-2:] = [~len(self._parent_categories)]
        self._parent_categories.append(category)

    def rename(self, category: int) -> None:
        """Sets the category of the latest tree."""
        top = self._stack[-1]
        if top < 0:
            self._parent_categories[~top] = category
        else:
            self._leaf_categories[top] = category

    def add_balanced(self, tokens: list[str]) -> None:
        """One tree, in which each parent halves its words."""
        waiting: list[tuple[int, int] | None] = [(0, len(tokens))]
        while waiting:
            span = waiting.pop()
            if span is None:
                self.join()
            elif span[1] - span[0] == 1:
                self.shift(tokens[span[0]])
            else:
                middle = (span[0] + span[1]) // 2
                waiting += [None, (middle, span[1]), (span[0], middle)]

    def end_sentence(self) -> None:
        """Joins whatever trees are left, from the right."""
        while len(self._stack) > 1:
            self.join()
        self._stack.clear()
        self._lengths.append(len(self._tokens) - self._sentence_start)
        self._sentence_start = len(self._tokens)

    def document(self) -> Document:
        children: Ids = np.array(self._children, np.int32).reshape(-1, 2)
        return Document(
            self._tokens,
            np.array(self._lengths, np.int32),
            np.where(children < 0, ~children + np.int32(len(self._tokens)), children),
            np.array(self._leaf_categories + self._parent_categories, np.int32),
        )


def _ranges(starts: Numbers, counts: Numbers) -> Numbers:
    """`arange(start, start + count)` for each, end to end."""
    ends = counts.cumsum()
    offsets: Numbers = (starts - ends + counts).repeat(counts)
    return offsets + np.arange(len(offsets))


def _starts(counts: Numbers) -> Numbers:
    starts = np.zeros(len(counts) + 1, np.intp)
    counts.cumsum(out=starts[1:])
    return starts


@dataclass(frozen=True, eq=False)
class Examples:
    """One forest: the leaves of all the documents, and then their parents."""

    words: Sequence[str]  # as typed
    category_names: Sequence[str]
    tokens: Ids  # of each leaf, a position in `words`
    children: Ids
    categories: Ids
    lengths: Ids  # of each sentence
    sizes: Ids  # the sentences of each document
    classes: tuple[str, ...]
    labels: Ids  # of each document, a position in `classes`, or UNLABELLED
    phrase_labels: Ids | None = None  # likewise, of each node
    permutations: Sequence[Ids | None] | None = None  # of each document, (orders, sentences)
    # Where a scale was made into two classes, training still learns from all its grades.
    scale: tuple[str, ...] = ()
    grades: Ids | None = None  # of each document: in `scale`, as then are `phrase_labels`

    @classmethod
    def of(cls, documents: Iterable[Document], category_names: Sequence[str]) -> "Examples":
        """With no labels."""
        known: dict[str, int] = {}
        tokens, lengths, sizes, counts = (array("i") for _ in range(4))
        children, leaf_categories, parent_categories = (array("i") for _ in range(3))
        for document in documents:
            count = len(document.tokens)
            tokens.extend([known.setdefault(token, len(known)) for token in document.tokens])
            lengths.frombytes(document.lengths.tobytes())
            children.frombytes(document.children.tobytes())
            leaf_categories.frombytes(document.categories[:count].tobytes())
            parent_categories.frombytes(document.categories[count:].tobytes())
            sizes.append(len(document.lengths))
            counts.append(count)
        leaves = np.array(counts, np.int32)
        parents = leaves - np.array(sizes, np.int32)
        pairs = np.array(children, np.int32).reshape(-1, 2)
        return cls(
            list(known),
            category_names,
            np.array(tokens, np.int32),
            _renumbered(pairs, np.zeros_like(leaves), leaves, leaves, parents),
            np.array(leaf_categories + parent_categories, np.int32),
            np.array(lengths, np.int32),
            np.array(sizes, np.int32),
            (),
            np.full(len(sizes), UNLABELLED, np.int32),
        )

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def sentence_starts(self) -> Numbers:
        """Each document's first sentence, and then the number of sentences."""
        return _starts(self.sizes)

    @cached_property
    def leaf_starts(self) -> Numbers:
        """Each document's first leaf, and then the number of leaves."""
        return _starts(self.lengths)[self.sentence_starts]

    @cached_property
    def roots(self) -> Numbers:
        """The top node of each sentence."""
        ends = self.lengths.cumsum()
        last_parents = len(self.tokens) + ends - np.arange(2, len(ends) + 2)
        roots: Numbers = np.where(self.lengths > 1, last_parents, ends - 1)
        return roots

    @cached_property
    def owners(self) -> Numbers:
        """The document of each node."""
        numbers, leaves = np.arange(len(self)), np.diff(self.leaf_starts)
        return np.concatenate([numbers.repeat(leaves), numbers.repeat(leaves - self.sizes)])

    def select(self, documents: Numbers) -> "Examples":
        """These documents, in this order."""
        first_sentences, first_leaves = self.sentence_starts[documents], self.leaf_starts[documents]
        sizes = self.sizes[documents]
        leaf_counts = self.leaf_starts[documents + 1] - first_leaves
        parent_counts = leaf_counts - sizes
        first_parents = first_leaves - first_sentences
        leaves, parents = _ranges(first_leaves, leaf_counts), _ranges(first_parents, parent_counts)
        nodes = np.concatenate([leaves, parents + len(self.tokens)])
        return Examples(
            self.words,
            self.category_names,
            self.tokens.take(leaves),
            _renumbered(
                self.children.take(parents, axis=0),
                first_leaves,
                first_parents + len(self.tokens),
                leaf_counts,
                parent_counts,
            ),
            self.categories.take(nodes),
            self.lengths.take(_ranges(first_sentences, sizes)),
            sizes,
            self.classes,
            self.labels[documents],
            None if self.phrase_labels is None else self.phrase_labels.take(nodes),
            self.permutations and [self.permutations[at] for at in documents],
            self.scale,
            None if self.grades is None else self.grades[documents],
        )

    def word_counts(self) -> dict[str, int]:
        counts = zip(self.words, np.bincount(self.tokens).tolist(), strict=False)
        return {word: count for word, count in counts if count}

    def sentences(self, document: int) -> list[list[str]]:
        first, end = self.sentence_starts[document : document + 2]
        starts = (self.leaf_starts[document] + _starts(self.lengths[first:end])).tolist()
        return [
            [self.words[token] for token in self.tokens[start:stop].tolist()]
            for start, stop in pairwise(starts)
        ]

    def relabelled(self, classes: tuple[str, ...], numbers: Sequence[int]) -> "Examples":
        """`numbers` has the new label for each old class. The phrases' labels stay as they are."""
        new = np.array([*numbers, UNLABELLED], np.int32)
        return replace(self, classes=classes, labels=new[self.labels])


def _renumbered(
    children: Ids, first_leaves: Numbers, first_parents: Numbers, leaves: Numbers, parents: Numbers
) -> Ids:
    """For documents put end to end. The arrays have each one's old first nodes, and its counts."""
    leaf_ends = leaves.cumsum()
    leaf_shifts = leaf_ends - leaves - first_leaves
    parent_shifts = leaves.sum() + parents.cumsum() - parents - first_parents
    bounds, for_leaves, for_parents = np.array(
        [first_parents, leaf_shifts, parent_shifts], np.int32
    ).repeat(parents, axis=1)[:, :, None]
    shifted: Ids = children + np.where(children < bounds, for_leaves, for_parents)
    return shifted
