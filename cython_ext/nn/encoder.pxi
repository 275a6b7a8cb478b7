# The tree encoders' cells: a parent's vector from its two children's, and the way back.
#
#     gate       m = sigmoid(gate_vector · tanh(h gate_weights + gate_bias))
#     recursive  tanh([h_l; h_r] weights + bias)
#     wnn        tanh([m_l h_l; m_r h_r] weights + bias)
#     benn       the mean of the recursive parent, when each child is zeroed with chance 1 - m

# Some parents' working values, a row for each. All widths are padded.
cdef struct Pairs:
    Matrix children  # the left child's vector, then the right one's
    Matrix products  # W_l h_l, then W_r h_r
    Matrix units  # the hidden units of the left child's gate, then of the right one's
    Matrix gates

CELLS = {"recursive": RECURSIVE, "wnn": WNN, "benn": BENN}


cdef class Composer:
    """A cell with its weights packed. Threads may share it, except during `load`."""

    cdef readonly int width, gate_width
    cdef int span, gate_span  # the widths, padded
    cdef Cell cell
    cdef list memory
    cdef float* bias
    cdef float* gate_bias
    cdef float* gate_vector
    cdef float* packed[3]  # W_l, W_r and W_m
    cdef float* packed_transposes[3]

    def __cinit__(self, str cell, int width, int gate_width):
        if width < 1 or gate_width < 1:
            raise ValueError("an encoder needs some units")
        self.cell, self.memory = CELLS[cell], []
        self.width, self.gate_width = width, 0 if self.cell == RECURSIVE else gate_width
        self.span, self.gate_span = padded(width), padded(self.gate_width)
        self.bias = allocate(self.memory, self.span)
        self.gate_bias = allocate(self.memory, self.gate_span)
        self.gate_vector = allocate(self.memory, self.gate_span)
        cdef ptrdiff_t size = <ptrdiff_t>self.span * max(self.span, self.gate_span)
        for i in range(3):
            self.packed[i] = allocate(self.memory, size)
            self.packed_transposes[i] = allocate(self.memory, size)

    def load(self, weights, bias, gate_weights=None, gate_bias=None, gate_vector=None):
        """Copies the parameters."""
        cdef int width = self.width, units = self.gate_width, side
        cdef Matrix parts[3]
        for side in range(2):
            parts[side] = block(matrix_of(weights, 2 * width, width), side * width, width, 0, width)
        memcpy(self.bias, floats_of(bias, width), width * sizeof(float))
        if units:
            parts[2] = matrix_of(gate_weights, width, units)
            memcpy(self.gate_bias, floats_of(gate_bias, units), units * sizeof(float))
            memcpy(self.gate_vector, floats_of(gate_vector, units), units * sizeof(float))
        for side in range(3 if units else 2):
            active().exact.pack(parts[side], self.packed[side])
            active().exact.pack(transposed(parts[side]), self.packed_transposes[side])

    cdef size_t pair_floats(self) noexcept nogil:
        return 4 * self.span + 2 * self.gate_span + 2

    cdef Pairs pairs_in(self, float* memory, int rows) noexcept nogil:
        """`memory` has `pair_floats` for each row."""
        cdef int wide = 2 * self.span, units = 2 * self.gate_span
        cdef Pairs pairs
        pairs.children = dense(memory, rows, wide, wide)
        pairs.products = dense(row_of(pairs.children, rows), rows, wide, wide)
        pairs.units = dense(row_of(pairs.products, rows), rows, units, units)
        pairs.gates = dense(row_of(pairs.units, rows), rows, 2, 2)
        return pairs

    cdef void forward(self, Pairs pairs, Matrix parents) noexcept nogil:
        """Reads `pairs.children`, and fills the rest."""
        cdef int rows = parents.rows, side, row
        cdef Matrix units = halves(pairs.units)
        for side in range(2):
            active().exact.multiply(
                block(pairs.children, 0, rows, side * self.span, self.width), self.packed[side],
                NULL, 0, block(pairs.products, 0, rows, side * self.span, self.span),
            )
        if self.gate_width:
            active().exact.multiply(
                block(halves(pairs.children), 0, 2 * rows, 0, self.width), self.packed[2],
                self.gate_bias, 0, units,
            )
        for row in range(2 * rows):
            pairs.gates.data[row] = (
                active().gate_forward(row_of(units, row), self.gate_vector, self.gate_span)
                if self.gate_width else 1
            )
        for row in range(rows):
            active().compose_forward(
                self.cell, row_of(pairs.products, row), row_of(pairs.gates, row), self.bias,
                row_of(parents, row), self.span,
            )

    cdef void backward(
        self, Pairs pairs, Matrix parents, Matrix gradients, Matrix children_gradients,
        Matrix gate_vector_gradients,
    ) noexcept nogil:
        """Leaves gradients in `pairs.products` and `pairs.units`, and the bias's in `gradients`."""
        cdef int rows = parents.rows, side, row
        cdef Matrix units = halves(pairs.units), back = halves(children_gradients)
        cdef float slopes[2]
        cdef const float* gates
        for row in range(rows):
            gates = row_of(pairs.gates, row)
            slopes[0], slopes[1] = gates[0], gates[1]
            active().compose_backward(
                self.cell, row_of(pairs.products, row), slopes, self.bias, row_of(parents, row),
                row_of(gradients, row), self.span,
            )
            for side in range(2):
                active().gate_backward(
                    row_of(units, 2 * row + side), self.gate_vector,
                    slopes[side] * gates[side] * (1 - gates[side]),
                    row_of(gate_vector_gradients, row) + side * self.gate_span, self.gate_span,
                )
        for side in range(2):
            active().exact.multiply(
                block(pairs.products, 0, rows, side * self.span, self.width),
                self.packed_transposes[side], NULL, 0,
                block(children_gradients, 0, rows, side * self.span, self.span),
            )
        if self.gate_width:
            active().exact.multiply(
                block(units, 0, 2 * rows, 0, self.gate_width), self.packed_transposes[2],
                back.data, back.row_stride, back,
            )


cdef enum:
    PHRASE_BATCH = 12


cdef class PhraseVectors:
    """The encoder in search: a phrase's vector is computed once, when a context first reads it.

    One thread's. The caller keeps `word_vectors` alive.
    """

    cdef Phrases phrases
    cdef Composer composer
    cdef Matrix words
    cdef size_t generation, computed
    cdef vector[float] vectors, scratch

    def __cinit__(self, Composer composer not None, word_vectors):
        self.phrases, self.composer = Phrases(), composer
        self.words = matrix_of(word_vectors, -1, composer.width)
        self.scratch.resize(PHRASE_BATCH * composer.pair_floats())

    cdef int catch_up(self) except -1 nogil:
        """Computes the new phrases, in batches whose children are ready."""
        cdef size_t count = self.phrases.children.size() // 2
        cdef int span = self.composer.span, rows, row
        cdef const int* children
        cdef Pairs pairs
        cdef Matrix parents
        if self.generation != self.phrases.generation:
            self.generation, self.computed = self.phrases.generation, 0
        self.vectors.resize(max(self.vectors.size(), count * span))
        while self.computed < count:
            children, rows = &self.phrases.children[2 * self.computed], 1
            while (
                rows < PHRASE_BATCH
                and self.computed + rows < count
                and min(children[2 * rows], children[2 * rows + 1]) >= -<long>self.computed
            ):
                rows += 1
            pairs = self.composer.pairs_in(self.scratch.data(), rows)
            for row in range(2 * rows):
                self.copy(children[row], row_of(halves(pairs.children), row))
            parents = dense(&self.vectors[self.computed * span], rows, span, span)
            self.composer.forward(pairs, parents)
            self.computed += rows
        return 0

    cdef void copy(self, int symbol, float* to) noexcept nogil:
        cdef const float* vector = (
            row_of(self.words, symbol) if symbol >= 0
            else &self.vectors[<size_t>(-1 - symbol) * self.composer.span]
        )
        memcpy(to, vector, self.composer.width * sizeof(float))
