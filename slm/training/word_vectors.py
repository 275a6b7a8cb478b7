"""Word vectors from counts, for a network to start from (Levy and Goldberg 2014).

They are the leading singular vectors of each word's positive pointwise mutual information with
its neighbours. Nothing here calls BLAS, whose sums depend on its threads.
"""

from typing import Any

import numpy as np

from slm._core.arrays import Floats, Ids

# The neighbours that are counted together, and their weight.
_CONTEXTS = (((1,), 1.0), ((-1,), 1.0), ((-5, -4, -3, -2, 2, 3, 4, 5), 0.5))
_SMOOTHING = 0.75  # the power of a neighbour's count, so that rare ones weigh less
_ITERATIONS = 3


def counted_vectors(text: Ids, words: int, width: int, random: np.random.Generator) -> Floats:
    """(words, width), from running text. A row has length 1, or 0 if its word is not there."""
    from scipy import sparse

    table = sparse.hstack([weight * _ppmi(text, words, at) for at, weight in _CONTEXTS]).tocsr()
    lengths = np.sqrt(table.power(2).sum(axis=1))
    table = table.multiply(1 / np.where(lengths, lengths, 1)[:, None]).tocsr().astype(np.float32)
    basis = random.standard_normal((words, width), np.float32)
    for _ in range(_ITERATIONS):
        basis = _orthonormal(table @ (table.T @ basis))
    return _unit_rows(basis)


def _ppmi(text: Ids, words: int, offsets: tuple[int, ...]) -> Any:
    from scipy import sparse

    ones, shape = np.ones(len(text), np.float32), (words, words)
    pairs = (sparse.csr_array((ones, (text, np.roll(text, at))), shape) for at in offsets)
    table = sum(pairs, sparse.csr_array(shape)).tocoo()
    totals = table.sum(axis=1)
    chances = totals**_SMOOTHING / np.sum(totals**_SMOOTHING)
    table.data = np.log(table.data / totals[table.row] / chances[table.col]).clip(0)
    table.eliminate_zeros()
    return table


def _orthonormal(columns: Floats) -> Floats:
    """By Gram-Schmidt."""
    rows = np.ascontiguousarray(columns.T)
    for at, row in enumerate(rows):
        row -= np.einsum("k,kw->w", np.einsum("kw,w->k", rows[:at], row), rows[:at])
        row[:] = _unit_rows(row)
    return rows.T


def _unit_rows(rows: Floats) -> Floats:
    lengths = np.sqrt(np.square(rows).sum(axis=-1, keepdims=True))
    return (rows / np.where(lengths, lengths, 1)).astype(np.float32)
