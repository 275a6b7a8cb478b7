"""A trained network, arranged for search: its first layer is tables and its weights are packed."""

from libcpp.vector cimport vector

from slm._native.arena cimport NEW_WORD, PHRASE, RECENT_LEAF, WORD, ContextReader, Item, Legal
from slm._native.arrays cimport allocate, floats_of, matrix_of, strided_of
from slm._native.cells cimport Composer
from slm._native.component cimport MAX_ROWS, Component, Scorer
from slm._native.kernels cimport (
    IDENTITY, PANEL, Activation, Matrix, activation_named, active, block, dense, padded, row_of,
)
from slm._native.phrase_vectors cimport PhraseVectors
from slm._native.softmax cimport Classes
from slm._native.team cimport Team

import numpy as np

cdef enum:
    CACHED_ROWS = 64  # for each input whose table is partial


# One context item's share of the first layer.
cdef struct Input:
    int item
    Matrix vectors  # (symbols, width)
    Matrix table  # (the most frequent symbols, hidden): vectors times weights
    const float* packed  # the weights, for the symbols that the table lacks

cdef struct Layer:
    const float* packed
    const float* bias  # padded; may be null
    int inputs, outputs


cdef Matrix padded_matrix(list owner, int rows, int columns) except *:
    return dense(allocate(owner, <ptrdiff_t>rows * padded(columns)), rows, columns, padded(columns))


cdef inline void forward(Layer layer, Matrix x, int first, int end, Matrix y) noexcept nogil:
    """Columns [first, end) of y = x W + b, and their neighbours up to whole panels."""
    first -= first % PANEL
    active().multiply(
        x,
        layer.packed + <ptrdiff_t>first * layer.inputs,
        layer.bias + first if layer.bias else NULL,
        0,
        block(y, 0, x.rows, first, padded(end) - first),
    )


cdef class CompiledNetwork(Component):
    """hidden = f(Σ vector · weights + bias); logits = hidden · projection · outputsᵀ + bias.

    `item_weights` has a (width, hidden) matrix for each context item. With `classes`, the softmax
    is factored. Only the first `tabled_words` words are precomputed. A `composer` encodes phrases.
    """

    cdef list memory
    cdef vector[Input] by_position  # inputs on which all hypotheses of one position agree
    cdef vector[Input] by_hypothesis
    cdef vector[Input] by_phrase  # these have no tables
    cdef Composer composer
    cdef object word_vectors
    cdef int hidden
    cdef float* bias
    cdef Activation activation
    cdef Layer projection  # null weights if there is none
    cdef Layer top  # over the classes if there are any, or else over the outcomes
    cdef vector[Layer] within  # by class
    cdef vector[int] class_of, rank, members

    def __init__(
        self, Team team not None, ContextReader reader not None, *, word_vectors, label_vectors,
        item_weights, hidden_bias, str activation, projection, output_vectors, output_bias,
        Classes classes, class_vectors, class_bias, int tabled_words, Composer composer=None,
    ):
        self.memory = [label_vectors]
        self.word_vectors, self.composer = word_vectors, composer
        self.reader, self.words, self.labels = reader, len(word_vectors), len(label_vectors)
        self.hidden, self.outcomes = len(hidden_bias), len(output_bias)
        self.bias, self.activation = self.padded_copy(hidden_bias), activation_named(activation)
        for item in range(reader.width):
            if reader.items[item].field == WORD:
                self.add_input(team, item, word_vectors, item_weights[item], tabled_words)
            elif reader.items[item].field == PHRASE:
                self.add_input(team, item, word_vectors, item_weights[item], 0)
            else:
                self.add_input(team, item, label_vectors, item_weights[item], self.labels)
        cdef int width = self.hidden
        if projection is not None:
            self.projection = self.layer(projection, None, width)
            width = self.projection.outputs
        if classes is None:
            self.top = self.layer(output_vectors.T, output_bias, width)
            return
        if classes.outcomes != self.outcomes or classes.count != len(class_bias):
            raise ValueError("the classes do not fit the output layer")
        self.top = self.layer(class_vectors.T, class_bias, width)
        self.class_of, self.rank = classes.class_of.tolist(), classes.rank.tolist()
        self.members = classes.members.tolist()
        for members in np.split(classes.members, classes.starts[1:classes.count]):
            weights, bias = output_vectors[members].T, output_bias[members]
            self.within.push_back(self.layer(weights, bias, width))

    cdef float* padded_copy(self, values) except NULL:
        cdef int i, count = len(values)
        cdef const float* source = floats_of(values, count)
        cdef float* copy = allocate(self.memory, padded(count))
        for i in range(count):
            copy[i] = source[i]
        return copy

    cdef Layer layer(self, weights, bias, int inputs) except *:
        cdef Matrix matrix = strided_of(weights)
        if matrix.rows != inputs or (bias is not None and len(bias) != matrix.columns):
            raise ValueError("a layer's weights do not fit its input or its bias")
        cdef float* packed = allocate(self.memory, <ptrdiff_t>inputs * padded(matrix.columns))
        active().pack(matrix, packed)
        cdef Layer layer = Layer(packed, NULL, inputs, matrix.columns)
        if bias is not None:
            layer.bias = self.padded_copy(bias)
        return layer

    cdef int add_input(self, Team team, int item, vectors, weights, int tabled) except -1:
        cdef Matrix symbols = matrix_of(vectors)
        cdef Matrix matrix = matrix_of(weights, symbols.columns, self.hidden)
        cdef int rows = max(0, min(tabled, symbols.rows))
        cdef Matrix table = padded_matrix(self.memory, rows, self.hidden)
        team.product(block(symbols, 0, rows, 0, symbols.columns), matrix, NULL, False, table)
        cdef Layer layer = self.layer(weights, None, symbols.columns)
        cdef Input entry = Input(item, symbols, table, layer.packed)
        cdef Item read = self.reader.items[item]
        if read.field == WORD and read.source in (RECENT_LEAF, NEW_WORD):
            self.by_position.push_back(entry)
        elif read.field == PHRASE:
            self.by_phrase.push_back(entry)
        else:
            self.by_hypothesis.push_back(entry)
        return 0

    cdef Scorer scorer(self):
        return NetworkScorer(self)


cdef class NetworkScorer(Scorer):
    cdef CompiledNetwork network
    cdef list memory
    cdef Matrix hidden, projected, logits, within_logits
    cdef Matrix cache  # CACHED_ROWS rows for each item
    cdef vector[int] cached_symbols
    cdef float* position_sum  # the bias and the inputs `by_position`
    cdef vector[int] position_symbols
    cdef vector[const float*] terms
    cdef PhraseVectors encoder
    cdef Matrix distinct_phrases, phrase_terms
    cdef vector[const float*] terms_by_row  # (MAX_ROWS, inputs `by_phrase`)

    def __cinit__(self, CompiledNetwork network not None):
        cdef int items = network.reader.width, largest = 0
        cdef Layer layer
        for layer in network.within:
            largest = max(largest, layer.outputs)
        self.network, self.memory = network, []
        self.hidden = padded_matrix(self.memory, MAX_ROWS, network.hidden)
        self.projected = padded_matrix(self.memory, MAX_ROWS, network.projection.outputs)
        self.logits = padded_matrix(self.memory, MAX_ROWS, network.top.outputs)
        self.within_logits = padded_matrix(self.memory, MAX_ROWS, largest)
        self.cache = padded_matrix(self.memory, items * CACHED_ROWS, network.hidden)
        self.cached_symbols.assign(items * CACHED_ROWS, -1)
        self.position_symbols.assign(network.by_position.size(), -1)
        self.position_sum = network.bias
        if not network.by_position.empty():
            self.position_sum = allocate(self.memory, padded(network.hidden))
        self.terms.resize(items + 1)
        cdef int heads = network.by_phrase.size()
        if heads:
            self.encoder = PhraseVectors(network.composer, network.word_vectors)
            self.phrases = self.encoder.phrases
            self.distinct_phrases = padded_matrix(self.memory, MAX_ROWS, network.composer.width)
            self.phrase_terms = padded_matrix(self.memory, heads * MAX_ROWS, network.hidden)
            self.terms_by_row.resize(heads * MAX_ROWS)

    cdef inline const float* term(self, const Input* entry, const int* context) noexcept nogil:
        cdef int symbol = context[entry.item], slot
        if symbol < entry.table.rows:
            return row_of(entry.table, symbol)
        slot = entry.item * CACHED_ROWS + symbol % CACHED_ROWS
        if self.cached_symbols[slot] != symbol:
            self.cached_symbols[slot] = symbol
            active().multiply(
                block(entry.vectors, symbol, 1, 0, entry.vectors.columns),
                entry.packed,
                NULL,
                0,
                block(self.cache, slot, 1, 0, self.cache.columns),
            )
        return row_of(self.cache, slot)

    cdef int find_phrase_terms(self, const int* contexts, int rows) except -1 nogil:
        """One product for each head, over the distinct phrases that stand there."""
        cdef int symbols[MAX_ROWS]
        cdef int heads = self.network.by_phrase.size(), head, row, at, count
        cdef const Input* entry
        self.encoder.catch_up()
        for head in range(heads):
            entry, count = &self.network.by_phrase[head], 0
            for row in range(rows):
                symbols[count], at = contexts[row * self.network.reader.width + entry.item], 0
                while symbols[at] != symbols[count]:
                    at += 1
                if at == count:
                    self.encoder.copy(symbols[at], row_of(self.distinct_phrases, at))
                    count += 1
                self.terms_by_row[row * heads + head] = row_of(
                    self.phrase_terms, head * MAX_ROWS + at
                )
            active().multiply(
                block(self.distinct_phrases, 0, count, 0, entry.vectors.columns), entry.packed,
                NULL, 0, block(self.phrase_terms, head * MAX_ROWS, count, 0, self.hidden.columns),
            )
        return 0

    cdef void add_terms(
        self, size_t given, vector[Input]& inputs, const int* context, Activation activation,
        float* out,
    ) noexcept nogil:
        """Sums the first `given` of `terms`, and the inputs'."""
        cdef size_t i
        for i in range(inputs.size()):
            self.terms[given + i] = self.term(&inputs[i], context)
        active().sum_rows(
            self.terms.data(), given + inputs.size(), self.hidden.row_stride, activation, out
        )

    cdef void move_to_position(self, const int* context) noexcept nogil:
        cdef bint moved = False
        cdef size_t i
        cdef int symbol
        for i in range(self.position_symbols.size()):
            symbol = context[self.network.by_position[i].item]
            moved |= symbol != self.position_symbols[i]
            self.position_symbols[i] = symbol
        if moved:
            self.terms[0] = self.network.bias
            self.add_terms(1, self.network.by_position, context, IDENTITY, self.position_sum)

    cdef Matrix features(self, const int* contexts, int rows) noexcept nogil:
        """What the output layers read."""
        cdef Matrix hidden = block(self.hidden, 0, rows, 0, self.hidden.columns)
        cdef int row, head, heads = self.network.by_phrase.size()
        for row in range(rows):
            self.move_to_position(contexts)
            self.terms[0] = self.position_sum
            for head in range(heads):
                self.terms[1 + head] = self.terms_by_row[row * heads + head]
            self.add_terms(
                1 + heads, self.network.by_hypothesis, contexts, self.network.activation,
                row_of(hidden, row),
            )
            contexts += self.network.reader.width
        if not self.network.projection.packed:
            return hidden
        forward(self.network.projection, hidden, 0, self.projected.columns, self.projected)
        return block(self.projected, 0, rows, 0, self.projected.columns)

    cdef int logprobs(self, const int* contexts, int rows, int outcome, float* out) except -1 nogil:
        return self.several_logprobs(contexts, rows, &outcome, 1, out)

    cdef int several_logprobs(
        self, const int* contexts, int rows, const int* outcomes, size_t count, float* out
    ) except -1 nogil:
        if self.encoder is not None:
            self.find_phrase_terms(contexts, rows)
        cdef Matrix features = self.features(contexts, rows)
        cdef float totals[MAX_ROWS]
        cdef bint factored = not self.network.within.empty()
        cdef int row, top, classes = self.network.top.outputs
        cdef size_t i
        forward(self.network.top, features, 0, classes, self.logits)
        for row in range(rows):
            totals[row] = active().log_sum_exp(row_of(self.logits, row), classes)
        for i in range(count):
            top = self.network.class_of[outcomes[i]] if factored else outcomes[i]
            for row in range(rows):
                out[row] = row_of(self.logits, row)[top] - totals[row]
            if factored:
                add_logprob(
                    self.network.within[top], features, self.network.rank[outcomes[i]],
                    self.within_logits, out,
                )
            out += rows
        return 0

    cdef int distributions(
        self, const int* contexts, int rows, const Legal* legal, float* out
    ) except -1 nogil:
        if self.encoder is not None:
            self.find_phrase_terms(contexts, rows)
        cdef Matrix features = self.features(contexts, rows)
        cdef int row, y, first = legal[0].first, end = legal[0].end
        cdef float total
        cdef const float* logits
        if not self.network.within.empty():
            self.factored_distributions(features, out)
            return 0
        for row in range(1, rows):
            first, end = min(first, legal[row].first), max(end, legal[row].end)
        forward(self.network.top, features, first, end, self.logits)
        for row in range(rows):
            first, end, logits = legal[row].first, legal[row].end, row_of(self.logits, row)
            total = active().log_sum_exp(logits + first, end - first)
            for y in range(first, end):
                out[y] = logits[y] - total
            out += self.network.outcomes
        return 0

    cdef void factored_distributions(self, Matrix features, float* out) noexcept nogil:
        """Only a predictor has classes, and every word is legal."""
        cdef float totals[MAX_ROWS]
        cdef const int* members = self.network.members.data()
        cdef const float* logits
        cdef int row, group, size, i, classes = self.network.top.outputs
        cdef float of_class, total
        cdef float* words
        forward(self.network.top, features, 0, classes, self.logits)
        for row in range(features.rows):
            totals[row] = active().log_sum_exp(row_of(self.logits, row), classes)
        for group in range(classes):
            size = self.network.within[group].outputs
            forward(self.network.within[group], features, 0, size, self.within_logits)
            for row in range(features.rows):
                of_class = row_of(self.logits, row)[group] - totals[row]
                logits = row_of(self.within_logits, row)
                total = active().log_sum_exp(logits, size)
                words = out + <ptrdiff_t>row * self.network.outcomes
                for i in range(size):
                    words[members[i]] = of_class + (logits[i] - total)
            members += size


cdef void add_logprob(Layer layer, Matrix x, int target, Matrix logits, float* out) noexcept nogil:
    cdef int row
    cdef const float* scores
    forward(layer, x, 0, layer.outputs, logits)
    for row in range(x.rows):
        scores = row_of(logits, row)
        out[row] += scores[target] - active().log_sum_exp(scores, layer.outputs)
