# Trained layers with their weights packed, and a network's output layers made of them.
# What a function makes for an `owner` lives as long as that list.


cdef struct Layer:
    const Products* products
    const float* packed
    const float* bias  # padded; may be null
    int inputs, outputs


cdef inline void forward_range(Layer layer, Matrix x, int first, int end, Matrix y) noexcept nogil:
    """Columns [first, end) of y = x W + b, and their neighbours up to whole panels."""
    first -= first % PANEL
    layer.products.multiply(
        block(x, 0, x.rows, 0, layer.inputs),
        layer.packed + <ptrdiff_t>first * layer.inputs,
        layer.bias + first if layer.bias else NULL,
        0,
        block(y, 0, x.rows, first, padded(end) - first),
    )


cdef inline Matrix forward(Layer layer, Matrix x, Matrix y) noexcept nogil:
    """Returns the part of y that it filled."""
    forward_range(layer, x, 0, layer.outputs, y)
    return block(y, 0, x.rows, 0, layer.outputs)


cdef Matrix padded_matrix(list owner, int rows, int columns) except *:
    return dense(allocate(owner, <ptrdiff_t>rows * padded(columns)), rows, columns, padded(columns))


cdef float* padded_copy(list owner, values) except NULL:
    cdef int count = len(values)
    cdef float* copy = allocate(owner, padded(count))
    memcpy(copy, floats_of(values, count), count * sizeof(float))
    return copy


cdef Layer layer_of(list owner, weights, bias, int inputs) except *:
    cdef Matrix matrix = strided_of(weights)
    if matrix.rows != inputs or (bias is not None and len(bias) != matrix.columns):
        raise ValueError("a layer's weights do not fit its input or its bias")
    cdef float* packed = allocate(owner, <ptrdiff_t>inputs * padded(matrix.columns))
    cdef Layer layer = Layer(
        active().products(inputs, matrix.columns), packed, NULL, inputs, matrix.columns
    )
    layer.products.pack(matrix, packed)
    if bias is not None:
        layer.bias = padded_copy(owner, bias)
    return layer


cdef class OutputLayers:
    """logits = hidden · projection · vectorsᵀ + bias. With `classes`, the softmax is factored."""

    cdef readonly int inputs, outcomes
    cdef list memory
    cdef Layer projection  # null weights if there is none
    cdef Layer top  # over the classes if there are any, or else over the outcomes
    cdef vector[Layer] within  # by class
    cdef vector[int] class_of, rank, members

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

    cdef OutputLayers layers
    cdef list memory
    cdef Matrix projected, logits, within_logits
    cdef Matrix features  # of the rows that were read last
    cdef vector[float] totals  # their top layer's normalisers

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
