# The LSTM, over many sentences in step: `Recurrence` trains it, and `LstmReader` scores with it.

cdef struct Sentence:
    int first, length


cdef void lstm_forward_task(void* job, int task, int worker) noexcept nogil:
    (<Recurrence>job).forward_share(task)


cdef void lstm_backward_task(void* job, int task, int worker) noexcept nogil:
    (<Recurrence>job).backward_share(task)


cdef void pack_task(void* job, int task, int worker) noexcept nogil:
    (<Recurrence>job).pack(task)


cdef class Recurrence:
    """Keeps the latest forward pass for the backward one. For one caller at a time.

    Rows are tokens, sentence after sentence. Each thread takes whole sentences.
    """

    cdef ThreadPool threads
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

    def __cinit__(self, ThreadPool threads not None, int width):
        if not 0 < width < INT_MAX // 8:
            raise ValueError("an LSTM needs some units")
        self.threads, self.width, self.memory = threads, width, []
        for side in range(2):
            self.packed[side] = allocate(self.memory, 4 * <ptrdiff_t>padded(width) * padded(width))
        self.zeros = allocate(self.memory, width)
        self.scratch.resize(threads.size)

    cdef int deal(self, lengths, int tokens) except -1:
        cdef const int* sizes = ids_of(lengths, len(lengths), 1, tokens + 1)
        if lengths.sum() != tokens:
            raise ValueError("the sentences do not fill the rows")
        firsts = np.cumsum(lengths) - lengths
        cdef int tasks = max(1, min(self.threads.size, len(lengths))), turn, at, task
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
        self.threads.run(pack_task, <void*>self, 1 + for_backward)
        self.threads.run(lstm_forward_task, <void*>self, self.shares.size())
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
        self.threads.run(lstm_backward_task, <void*>self, self.shares.size())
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


cdef enum:
    LSTM_BATCH = 24

# A sentence that is being read.
cdef struct Reading:
    const int* words  # with END_WORD last
    double* logprobs
    int length
    int shared  # the words that it starts with alike with the one before it
    int row  # of its state


cdef class CompiledRecurrence:
    """Read-only. A state is a float32 array: the output, and then the cell."""

    cdef list memory
    cdef Matrix word_vectors
    cdef Layer of_input, of_state
    cdef int width

    def __cinit__(self, *, word_vectors, input_weights, recurrent_weights, bias):
        self.memory, self.width = [word_vectors], len(recurrent_weights)
        self.word_vectors = matrix_of(word_vectors)
        self.of_input = layer_of(self.memory, input_weights, bias, self.word_vectors.columns)
        self.of_state = layer_of(self.memory, recurrent_weights, None, self.width)
        if not self.of_input.outputs == self.of_state.outputs == 4 * self.width:
            raise ValueError("an LSTM has four gates for each unit")


cdef class Stepper:
    """One thread's scratch space for an LSTM's steps."""

    cdef CompiledRecurrence lstm
    cdef int width
    cdef list memory
    cdef Matrix inputs, gates, recurrent

    def __init__(self, CompiledRecurrence lstm not None):
        self.lstm, self.width, self.memory = lstm, lstm.width, []
        self.inputs = padded_matrix(self.memory, LSTM_BATCH, lstm.word_vectors.columns)
        self.gates = padded_matrix(self.memory, LSTM_BATCH, 4 * self.width)
        self.recurrent = padded_matrix(self.memory, LSTM_BATCH, 4 * self.width)

    cdef void step(self, Matrix states, const int* words) noexcept nogil:
        """In place, for at most LSTM_BATCH rows."""
        cdef int row, width = self.width
        cdef float* state
        for row in range(states.rows):
            memcpy(
                row_of(self.inputs, row), row_of(self.lstm.word_vectors, words[row]),
                self.inputs.columns * sizeof(float),
            )
        forward(self.lstm.of_input, rows_from(self.inputs, 0, states.rows), self.gates)
        forward(self.lstm.of_state, states, self.recurrent)
        for row in range(states.rows):
            state = row_of(states, row)
            active().lstm_forward(
                row_of(self.gates, row), row_of(self.recurrent, row), state + width, state + width,
                state, width,
            )


cdef class LstmReader(Stepper):
    """One thread's scratch space. Long work calls `poll` now and then, which may raise."""

    cdef Softmaxes softmaxes
    cdef Poller poller

    def __init__(self, CompiledRecurrence lstm not None, OutputLayers outputs not None, poll):
        if outputs.inputs != lstm.width or outputs.outcomes + END_WORD > lstm.word_vectors.rows:
            raise ValueError("the LSTM does not fit the output layers")
        Stepper.__init__(self, lstm)
        self.poller = Poller(poll)
        self.softmaxes = Softmaxes(outputs, LSTM_BATCH)

    cdef Matrix one_row(self, state) except *:
        return dense(floats_of(state, 2 * self.width), 1, 2 * self.width, 2 * self.width)

    cdef inline int outcome(self, int word) noexcept nogil:
        return known_outcome(word - END_WORD, self.softmaxes.layers.outcomes)

    def start(self):
        return self.after(np.zeros(2 * self.width, np.float32), START)

    def after(self, state, int word):
        if not 0 <= word < self.lstm.word_vectors.rows:
            raise ValueError(f"no word has the id {word}")
        following = state.copy()
        cdef Matrix row = self.one_row(following)
        with nogil:
            self.step(row, &word)
        return following

    def logprob(self, state, int word):
        cdef float logprob
        if not END_WORD <= word < self.lstm.word_vectors.rows:
            raise ValueError(f"no word has the id {word}")
        self.softmaxes.read(self.one_row(state))
        self.softmaxes.logprobs(0, 1, self.outcome(word), &logprob)
        return logprob

    def logprobs(self, state):
        """Of every outcome."""
        cdef Legal every_word = Legal(0, self.softmaxes.layers.outcomes)
        logprobs = np.empty(every_word.end, np.float32)
        self.softmaxes.distributions(
            self.one_row(state), &every_word, floats_of(logprobs, every_word.end)
        )
        return logprobs

    def score(self, list sentences not None, list places not None):
        """Fills each sentence's place with its tokens' log probabilities. They end with END_WORD.

        What one shares with the start of the one before is read once.
        """
        cdef vector[Reading] readings
        cdef Reading reading
        cdef int shared, last_length = 0
        for words, place, shared in zip(
            sentences, places, shared_lengths(sentences).tolist(), strict=True
        ):
            reading.length = len(words)
            reading.words = ids_of(words, reading.length, END_WORD, self.lstm.word_vectors.rows)
            if not reading.length:
                raise ValueError("a sentence has no end")
            reading.logprobs, reading.row = doubles_of(place, reading.length), 0
            reading.shared = min(shared, reading.length - 1, last_length - 1)
            last_length = reading.length
            readings.push_back(reading)
        with nogil:
            self.read_in_step(readings)

    cdef int read_in_step(self, vector[Reading]& readings) except -1 nogil:
        cdef size_t size = 2 * self.width, at, kept
        cdef vector[float] before, states
        cdef vector[int] words  # by row: the one that it reads
        cdef int position = 0
        cdef Reading reading
        before.resize(size)
        while not readings.empty():
            words.clear()
            states.clear()
            for at in range(readings.size()):
                reading = readings[at]
                if not at or reading.shared < position:
                    words.push_back(reading.words[position - 1] if position else START)
                    states.insert(
                        states.end(), before.begin() + reading.row * size,
                        before.begin() + (reading.row + 1) * size,
                    )
                readings[at].row = words.size() - 1
            self.predict(readings, position, dense(states.data(), words.size(), size, size), words)
            before.swap(states)
            position, kept = position + 1, 0
            for at in range(readings.size()):
                if readings[at].length > position:
                    readings[kept] = readings[at]
                    kept += 1
            readings.resize(kept)
            count_work(self.poller, words.size())
        return 0

    cdef void predict(
        self, vector[Reading]& readings, int position, Matrix states, vector[int]& words
    ) noexcept nogil:
        cdef int first = 0, outcome
        cdef size_t at = 0
        cdef float logprob
        cdef Matrix some
        while first < states.rows:
            some = rows_from(states, first, min(LSTM_BATCH, states.rows - first))
            self.step(some, &words[first])
            self.softmaxes.read(some)
            while at < readings.size() and readings[at].row < first + some.rows:
                outcome = self.outcome(readings[at].words[position])
                self.softmaxes.logprobs(readings[at].row - first, 1, outcome, &logprob)
                readings[at].logprobs[position] = logprob
                at += 1
            first += some.rows
