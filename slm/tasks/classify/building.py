"""Makes a document's binary trees by shifts and joins, so that depth is no limit."""

import numpy as np

from slm._core.arrays import Ids
from slm.tasks.classify.examples import Document


class Builder:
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
