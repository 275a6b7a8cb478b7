"""A trained network from its hidden layer on: perhaps a projection, and then its softmaxes."""

from slm._native.dense cimport forward, forward_range, layer_of, padded_matrix
from slm._native.kernels cimport active, block, row_of
from slm._native.softmax cimport Classes

import numpy as np


cdef class OutputLayers:
    """logits = hidden · projection · vectorsᵀ + bias. With `classes`, the softmax is factored."""

    def __cinit__(
        self, int inputs, *, projection, vectors, bias, Classes classes, class_vectors, class_bias
    ):
        cdef int width = inputs
        self.memory, self.inputs, self.outcomes = [], inputs, len(bias)
        if projection is not None:
            self.projection = layer_of(self.memory, projection, None, width)
            width = self.projection.outputs
        if classes is None:
            self.top = layer_of(self.memory, vectors.T, bias, width)
            return
        if classes.outcomes != self.outcomes or classes.count != len(class_bias):
            raise ValueError("the classes do not fit the output layer")
        self.top = layer_of(self.memory, class_vectors.T, class_bias, width)
        self.class_of, self.rank = classes.class_of.tolist(), classes.rank.tolist()
        self.members = classes.members.tolist()
        for members in np.split(classes.members, classes.starts[1:classes.count]):
            self.within.push_back(layer_of(self.memory, vectors[members].T, bias[members], width))


cdef class Softmaxes:
    """One thread's use of some output layers, on at most `rows` rows at a time."""

    def __cinit__(self, OutputLayers layers not None, int rows):
        cdef int largest = 0
        cdef Layer layer
        for layer in layers.within:
            largest = max(largest, layer.outputs)
        self.layers, self.memory = layers, []
        self.projected = padded_matrix(self.memory, rows, layers.projection.outputs)
        self.logits = padded_matrix(self.memory, rows, layers.top.outputs)
        self.within_logits = padded_matrix(self.memory, rows, largest)
        self.totals.resize(rows)

    cdef void project(self, Matrix hidden) noexcept nogil:
        self.features = hidden
        if self.layers.projection.packed:
            self.features = forward(self.layers.projection, hidden, self.projected)

    cdef void read(self, Matrix hidden) noexcept nogil:
        """Does all that does not depend on the outcome."""
        cdef int row
        self.project(hidden)
        cdef Matrix logits = forward(self.layers.top, self.features, self.logits)
        for row in range(hidden.rows):
            self.totals[row] = active().log_sum_exp(row_of(logits, row), logits.columns)

    cdef void logprobs(self, int first, int rows, int outcome, float* out) noexcept nogil:
        """One outcome's, after some of the rows that were read."""
        cdef bint is_factored = not self.layers.within.empty()
        cdef int row, top = self.layers.class_of[outcome] if is_factored else outcome
        for row in range(rows):
            out[row] = row_of(self.logits, first + row)[top] - self.totals[first + row]
        if not is_factored:
            return
        cdef Matrix features = block(self.features, first, rows, 0, self.features.columns)
        cdef Matrix logits = forward(self.layers.within[top], features, self.within_logits)
        cdef const float* scores
        for row in range(rows):
            scores = row_of(logits, row)
            out[row] += (
                scores[self.layers.rank[outcome]] - active().log_sum_exp(scores, logits.columns)
            )

    cdef void distributions(self, Matrix hidden, const Legal* legal, float* out) noexcept nogil:
        """Normalised over each row's legal outcomes.  out: (rows, outcomes)"""
        cdef int row, y, first = legal[0].first, end = legal[0].end
        cdef float total
        cdef const float* logits
        if not self.layers.within.empty():
            self.read(hidden)
            self.factored_distributions(out)
            return
        for row in range(1, hidden.rows):
            first, end = min(first, legal[row].first), max(end, legal[row].end)
        self.project(hidden)
        forward_range(self.layers.top, self.features, first, end, self.logits)
        for row in range(hidden.rows):
            first, end, logits = legal[row].first, legal[row].end, row_of(self.logits, row)
            total = active().log_sum_exp(logits + first, end - first)
            for y in range(first, end):
                out[y] = logits[y] - total
            out += self.layers.outcomes

    cdef void factored_distributions(self, float* out) noexcept nogil:
        """Only words have classes, and every word is legal."""
        cdef const int* members = self.layers.members.data()
        cdef const float* logits
        cdef int row, group, size, i
        cdef float of_class, total
        cdef float* words
        for group in range(self.layers.top.outputs):
            size = forward(self.layers.within[group], self.features, self.within_logits).columns
            for row in range(self.features.rows):
                of_class = row_of(self.logits, row)[group] - self.totals[row]
                logits = row_of(self.within_logits, row)
                total = active().log_sum_exp(logits, size)
                words = out + <ptrdiff_t>row * self.layers.outcomes
                for i in range(size):
                    words[members[i]] = of_class + (logits[i] - total)
            members += size
