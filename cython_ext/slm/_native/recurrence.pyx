"""Training's LSTM: runs through a batch of sentences in step, forwards and backwards.

Rows are tokens, sentence after sentence. Each thread takes whole sentences.
"""

from libc.limits cimport INT_MAX
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

from slm._native.arrays cimport allocate, ids_of, matrix_of
from slm._native.kernels cimport Matrix, Products, active, block, dense, padded, row_of, transposed
from slm._native.team cimport Team

import numpy as np

cdef struct Sentence:
    int first, length


cdef void forward_task(void* job, int task, int worker) noexcept nogil:
    (<Recurrence>job).forward_share(task)


cdef void backward_task(void* job, int task, int worker) noexcept nogil:
    (<Recurrence>job).backward_share(task)


cdef void pack_task(void* job, int task, int worker) noexcept nogil:
    (<Recurrence>job).pack(task)


cdef class Recurrence:
    """Keeps the latest forward pass for the backward one. For one caller at a time."""

    cdef Team team
    cdef int width
    cdef list memory
    cdef object arrays  # behind the matrices of a pending pass
    cdef float* packed[2]  # the weights, and their transpose
    cdef const Products* products[2]
    cdef float* zeros
    cdef Matrix weights, gates, outputs, cells
    cdef vector[float] cell_memory
    cdef vector[vector[Sentence]] shares  # by thread, longest first
    cdef vector[vector[float]] scratch

    def __cinit__(self, Team team not None, int width):
        if not 0 < width < INT_MAX // 8:
            raise ValueError("an LSTM needs some units")
        self.team, self.width, self.memory = team, width, []
        for side in range(2):
            self.packed[side] = allocate(self.memory, 4 * <ptrdiff_t>padded(width) * padded(width))
        self.zeros = allocate(self.memory, width)
        self.scratch.resize(team.size)

    cdef int deal(self, lengths, int tokens) except -1:
        cdef const int* sizes = ids_of(lengths, len(lengths), 1, tokens + 1)
        if lengths.sum() != tokens:
            raise ValueError("the sentences do not fill the rows")
        firsts = np.cumsum(lengths) - lengths
        cdef int tasks = max(1, min(self.team.size, len(lengths))), turn, at, task
        self.shares.assign(tasks, vector[Sentence]())
        for turn, at in enumerate(np.argsort(-lengths, kind="stable")):
            task = min(turn % (2 * tasks), 2 * tasks - 1 - turn % (2 * tasks))  # to and fro
            self.shares[task].push_back(Sentence(firsts[at], sizes[at]))
        for task in range(tasks):
            self.scratch[task].resize(6 * self.shares[task].size() * self.width)
        return 0

    cdef void pack(self, int side) noexcept nogil:
        cdef Matrix weights = transposed(self.weights) if side else self.weights
        self.products[side] = active().products(weights.rows, weights.columns)
        self.products[side].pack(weights, self.packed[side])

    def forward(self, gates, lengths, weights, outputs, bint for_backward):
        """gates: (tokens, 4 width), the inputs' share of the logits; weights: (width, 4 width)"""
        self.arrays = None
        self.gates = matrix_of(gates, -1, 4 * self.width)
        self.outputs = matrix_of(outputs, self.gates.rows, self.width)
        self.weights = matrix_of(weights, self.width, 4 * self.width)
        self.deal(lengths, self.gates.rows)
        self.cell_memory.resize(<size_t>self.gates.rows * self.width)
        self.cells = dense(self.cell_memory.data(), self.gates.rows, self.width, self.width)
        self.team.run(pack_task, <void*>self, 1 + for_backward)
        self.team.run(forward_task, <void*>self, self.shares.size())
        if for_backward:
            self.arrays = gates

    cdef void forward_share(self, int task) noexcept nogil:
        cdef const Sentence* sentences = self.shares[task].data()
        cdef int width = self.width, rows = self.shares[task].size(), step = 0, row, token
        cdef Matrix before = dense(self.scratch[task].data(), rows, width, width)
        cdef Matrix recurrent = dense(row_of(before, rows), rows, 4 * width, 4 * width)
        memset(recurrent.data, 0, <size_t>rows * 4 * width * sizeof(float))
        while rows:
            for row in range(rows):
                token = sentences[row].first + step
                active().lstm_forward(
                    row_of(self.gates, token), row_of(recurrent, row),
                    row_of(self.cells, token - 1) if step else self.zeros,
                    row_of(self.cells, token), row_of(before, row), width,
                )
                memcpy(row_of(self.outputs, token), row_of(before, row), width * sizeof(float))
            step += 1
            while rows and sentences[rows - 1].length == step:
                rows -= 1
            self.products[0].multiply(
                block(before, 0, rows, 0, width), self.packed[0], NULL, 0,
                block(recurrent, 0, rows, 0, 4 * width),
            )

    def backward(self, output_gradients):
        """Turns `gates` into the gradients of their logits."""
        if self.arrays is None:
            raise ValueError("there is no forward pass")
        self.outputs = matrix_of(output_gradients, self.gates.rows, self.width)
        self.team.run(backward_task, <void*>self, self.shares.size())
        self.arrays = None

    cdef void backward_share(self, int task) noexcept nogil:
        cdef const Sentence* sentences = self.shares[task].data()
        cdef int width = self.width, count = self.shares[task].size(), rows = 0, step, row, token
        cdef Matrix of_outputs = dense(self.scratch[task].data(), count, width, width)
        cdef Matrix of_cells = dense(row_of(of_outputs, count), count, width, width)
        cdef Matrix of_gates = dense(row_of(of_cells, count), count, 4 * width, 4 * width)
        memset(of_outputs.data, 0, <size_t>count * 2 * width * sizeof(float))
        for step in reversed(range(sentences[0].length if count else 0)):
            self.products[1].multiply(
                block(of_gates, 0, rows, 0, 4 * width), self.packed[1], NULL, 0,
                block(of_outputs, 0, rows, 0, width),
            )
            while rows < count and sentences[rows].length > step:
                rows += 1
            for row in range(rows):
                token = sentences[row].first + step
                active().blend(row_of(of_outputs, row), 1, row_of(self.outputs, token), 1, width)
                active().lstm_backward(
                    row_of(self.gates, token),
                    row_of(self.cells, token - 1) if step else self.zeros,
                    row_of(self.cells, token), row_of(of_outputs, row), row_of(of_cells, row),
                    width,
                )
                memcpy(row_of(of_gates, row), row_of(self.gates, token), 4 * width * sizeof(float))
