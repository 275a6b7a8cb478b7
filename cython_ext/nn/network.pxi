# A trained network, arranged for search: its first layer is tables and its weights are packed.

cdef enum:
    CACHED_ROWS = 64  # for each input whose table is full
    TABLED_AT_ONCE = 240

cdef extern from * nogil:
    enum: ACQUIRE "__ATOMIC_ACQUIRE", RELEASE "__ATOMIC_RELEASE", RELAXED "__ATOMIC_RELAXED"
    int atomic_load "__atomic_load_n"(int* place, int order)
    void atomic_store "__atomic_store_n"(int* place, int value, int order)
    int atomic_add "__atomic_fetch_add"(int* place, int value, int order)


# One context item's share of the first layer.
cdef struct Input:
    int item
    Matrix vectors  # (symbols, width)
    Matrix table  # (rows, hidden): vectors times weights
    Layer layer  # the weights
    # The first symbols have their rows from the start. Another gets one when a thread first reads
    # it, so that a model opens quickly and a short text takes little memory.
    int first_symbols
    int* later_rows  # by symbol; 0 until then
    int* rows_used


cdef void fill_table(void* job, int task, int worker) noexcept nogil:
    cdef Input* entry = <Input*>job
    cdef int first = task * TABLED_AT_ONCE, rows = min(TABLED_AT_ONCE, entry.first_symbols - first)
    forward(entry.layer, rows_from(entry.vectors, first, rows), rows_from(entry.table, first, rows))


cdef class CompiledNetwork(Component):
    """hidden = f(Σ vector · weights + bias), which goes to the `outputs`.

    `item_weights` has a (width, hidden) matrix for each context item. Its products with at most
    `tabled_words` words are kept. A `composer` encodes phrases. The output of an `lstm`
    over the words so far is multiplied by `lstm_weights`.
    """

    cdef list memory
    cdef vector[Input] by_position  # inputs on which all hypotheses of one position agree
    cdef vector[Input] by_hypothesis
    cdef vector[Input] by_phrase  # these have no tables
    cdef Composer composer
    cdef CompiledRecurrence lstm
    cdef Layer of_lstm
    cdef object word_vectors
    cdef int hidden
    cdef float* bias
    cdef Activation activation
    cdef OutputLayers outputs

    def __init__(
        self, ThreadPool threads not None, ContextReader reader not None,
        OutputLayers outputs not None, *, word_vectors, label_vectors, item_weights, hidden_bias,
        str activation, int tabled_words, Composer composer=None, CompiledRecurrence lstm=None,
        lstm_weights=None,
    ):
        if len(hidden_bias) != outputs.inputs:
            raise ValueError("the hidden layer does not fit the output layers")
        self.memory, self.word_vectors, self.composer = [label_vectors], word_vectors, composer
        self.reader, self.words, self.labels = reader, len(word_vectors), len(label_vectors)
        self.outputs, self.hidden, self.outcomes = outputs, outputs.inputs, outputs.outcomes
        self.classes, self.bias = outputs.within.size(), padded_copy(self.memory, hidden_bias)
        self.activation = activation_named(activation)
        if lstm is not None:
            if lstm.word_vectors.rows != self.words:
                raise ValueError("the LSTM was made for other words")
            self.lstm = lstm
            self.of_lstm = layer_of(self.memory, lstm_weights, hidden_bias, lstm.width)
        for item in range(reader.width):
            if reader.items[item].field == WORD:
                self.add_input(threads, item, word_vectors, item_weights[item], tabled_words)
            elif reader.items[item].field == PHRASE:
                self.add_input(threads, item, word_vectors, item_weights[item], 0)
            else:
                self.add_input(threads, item, label_vectors, item_weights[item], self.labels)

    cdef int add_input(self, ThreadPool threads, int item, vectors, weights, int tabled) except -1:
        cdef Matrix symbols = matrix_of(vectors)
        matrix_of(weights, symbols.columns, self.hidden)
        cdef Item read = self.reader.items[item]
        cdef int rows = max(0, min(tabled, symbols.rows))
        cdef int first = min(rows, TABLED_AT_ONCE) if read.field == WORD else rows
        cdef int* places = <int*>allocate(self.memory, 1 + symbols.rows)
        places[0] = first
        cdef Input entry = Input(
            item, symbols, padded_matrix(self.memory, rows, self.hidden),
            layer_of(self.memory, weights, None, symbols.columns), first, places + 1, places,
        )
        threads.run(fill_table, &entry, (first + TABLED_AT_ONCE - 1) // TABLED_AT_ONCE)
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
    cdef Softmaxes softmaxes
    cdef list memory
    cdef Matrix hidden
    cdef Matrix cache  # CACHED_ROWS rows for each item
    cdef vector[int] cached_symbols
    cdef PrefixStates prefixes
    cdef const float* bias  # with the LSTM's share, if there is one
    cdef float* position_sum  # that, and the inputs `by_position`
    cdef bint has_moved
    cdef vector[int] position_symbols
    cdef vector[const float*] terms
    cdef PhraseVectors encoder
    cdef Matrix distinct_phrases, phrase_terms
    cdef vector[const float*] terms_by_row  # (MAX_ROWS, inputs `by_phrase`)

    def __cinit__(self, CompiledNetwork network not None):
        cdef int items = network.reader.width, heads = network.by_phrase.size()
        self.network, self.memory = network, []
        self.softmaxes = Softmaxes(network.outputs, MAX_ROWS)
        self.hidden = padded_matrix(self.memory, MAX_ROWS, network.hidden)
        self.cache = padded_matrix(self.memory, items * CACHED_ROWS, network.hidden)
        self.cached_symbols.assign(items * CACHED_ROWS, -1)
        self.position_symbols.assign(network.by_position.size(), -1)
        self.bias, self.has_moved = network.bias, True
        self.position_sum = allocate(self.memory, padded(network.hidden))
        if network.lstm is not None:
            self.prefixes, self.reads_prefix = PrefixStates(network.lstm), True
            self.prefixes.feed(network.of_lstm)
        self.terms.resize(items + 1)
        if heads:
            self.encoder = PhraseVectors(network.composer, network.word_vectors)
            self.phrases = self.encoder.phrases
            self.distinct_phrases = padded_matrix(self.memory, MAX_ROWS, network.composer.width)
            self.phrase_terms = padded_matrix(self.memory, heads * MAX_ROWS, network.hidden)
            self.terms_by_row.resize(heads * MAX_ROWS)

    cdef int expect(self, const vector[Words]& sentences) except -1 nogil:
        return self.prefixes.read_in_step(sentences) if self.reads_prefix else 0

    cdef int follow(self, const Nodes& nodes, int top) except -1 nogil:
        if self.reads_prefix:
            self.bias, self.has_moved = self.prefixes.term(nodes, top), True
        return 0

    cdef inline const float* term(self, const Input* entry, const int* context) noexcept nogil:
        cdef int symbol = context[entry.item], slot
        if symbol < entry.first_symbols:
            return row_of(entry.table, symbol)
        slot = atomic_load(&entry.later_rows[symbol], ACQUIRE)
        if slot:
            return row_of(entry.table, slot)
        return self.new_term(entry, symbol)

    cdef const float* new_term(self, const Input* entry, int symbol) noexcept nogil:
        """Two threads may each give one symbol a row. Both rows have the same bits."""
        cdef int slot = entry.table.rows
        if atomic_load(entry.rows_used, RELAXED) < entry.table.rows:
            slot = atomic_add(entry.rows_used, 1, RELAXED)
        if slot < entry.table.rows:
            forward(
                entry.layer, rows_from(entry.vectors, symbol, 1), rows_from(entry.table, slot, 1)
            )
            atomic_store(&entry.later_rows[symbol], slot, RELEASE)
            return row_of(entry.table, slot)
        slot = entry.item * CACHED_ROWS + symbol % CACHED_ROWS
        if self.cached_symbols[slot] != symbol:
            self.cached_symbols[slot] = symbol
            forward(
                entry.layer, rows_from(entry.vectors, symbol, 1), rows_from(self.cache, slot, 1)
            )
        return row_of(self.cache, slot)

    cdef int find_phrase_terms(self, const int* contexts, int rows) except -1 nogil:
        """One product for each head, over the distinct phrases that stand there."""
        cdef int symbols[MAX_ROWS]
        cdef int heads = self.network.by_phrase.size(), head, row, at, count
        cdef const Input* entry
        cdef Matrix terms
        self.encoder.catch_up()
        for head in range(heads):
            entry, count = &self.network.by_phrase[head], 0
            terms = rows_from(self.phrase_terms, head * MAX_ROWS, MAX_ROWS)
            for row in range(rows):
                symbols[count], at = contexts[row * self.network.reader.width + entry.item], 0
                while symbols[at] != symbols[count]:
                    at += 1
                if at == count:
                    self.encoder.copy(symbols[at], row_of(self.distinct_phrases, at))
                    count += 1
                self.terms_by_row[row * heads + head] = row_of(terms, at)
            forward(entry.layer, rows_from(self.distinct_phrases, 0, count), terms)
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
        cdef size_t i
        cdef int symbol
        for i in range(self.position_symbols.size()):
            symbol = context[self.network.by_position[i].item]
            self.has_moved |= symbol != self.position_symbols[i]
            self.position_symbols[i] = symbol
        if self.has_moved:
            self.terms[0], self.has_moved = self.bias, False
            self.add_terms(1, self.network.by_position, context, IDENTITY, self.position_sum)

    cdef int fill_hidden(self, const int* contexts, int rows) except -1 nogil:
        cdef int row, head, heads = self.network.by_phrase.size()
        if heads:
            self.find_phrase_terms(contexts, rows)
        self.hidden.rows = rows
        for row in range(rows):
            self.move_to_position(contexts)
            self.terms[0] = self.position_sum
            for head in range(heads):
                self.terms[1 + head] = self.terms_by_row[row * heads + head]
            self.add_terms(
                1 + heads, self.network.by_hypothesis, contexts, self.network.activation,
                row_of(self.hidden, row),
            )
            contexts += self.network.reader.width
        return 0

    cdef int logprobs(self, const int* contexts, int rows, int outcome, float* out) except -1 nogil:
        return self.several_logprobs(contexts, rows, &outcome, 1, out)

    cdef int several_logprobs(
        self, const int* contexts, int rows, const int* outcomes, size_t count, float* out
    ) except -1 nogil:
        cdef size_t i
        self.fill_hidden(contexts, rows)
        self.softmaxes.read(self.hidden)
        for i in range(count):
            self.softmaxes.logprobs(0, rows, outcomes[i], out + i * rows)
        return 0

    cdef void class_logprobs(self, int rows, float* out) noexcept nogil:
        cdef int row, y, classes = self.network.classes
        for row in range(rows):
            for y in range(classes):
                out[y] = row_of(self.softmaxes.logits, row)[y] - self.softmaxes.totals[row]
            out += classes

    cdef int distributions(
        self, const int* contexts, int rows, const Legal* legal, float* out
    ) except -1 nogil:
        self.fill_hidden(contexts, rows)
        self.softmaxes.distributions(self.hidden, legal, out)
        return 0
