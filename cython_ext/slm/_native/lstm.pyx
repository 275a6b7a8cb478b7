"""A trained LSTM as a language model: many sentences in step, or one word at a time."""

from libc.string cimport memcpy
from libcpp.vector cimport vector

from slm._native.arena cimport END_WORD, START, Legal
from slm._native.arrays cimport floats_of, ids_of, matrix_of
from slm._native.dense cimport Layer, forward, layer_of, padded_matrix
from slm._native.kernels cimport Matrix, active, dense, row_of, rows_from
from slm._native.outputs cimport OutputLayers, Softmaxes

import numpy as np

cdef enum:
    BATCH = 24
    ROWS_BETWEEN_POLLS = 1000

# A sentence that is being read.
cdef struct Reading:
    const int* words  # with END_WORD last
    double* logprobs
    int length
    int shared  # the words that it starts with alike with the one before it
    int row  # of its state


cdef class CompiledLstm:
    """Read-only. A state is a float32 array: the output, and then the cell."""

    cdef list memory
    cdef Matrix word_vectors
    cdef Layer of_input, of_state
    cdef OutputLayers outputs

    def __cinit__(
        self, OutputLayers outputs not None, *, word_vectors, input_weights, recurrent_weights, bias
    ):
        self.memory, self.outputs = [word_vectors], outputs
        self.word_vectors = matrix_of(word_vectors, outputs.outcomes + END_WORD)
        self.of_input = layer_of(self.memory, input_weights, bias, self.word_vectors.columns)
        self.of_state = layer_of(self.memory, recurrent_weights, None, outputs.inputs)
        if not self.of_input.outputs == self.of_state.outputs == 4 * outputs.inputs:
            raise ValueError("an LSTM has four gates for each unit")


cdef class LstmReader:
    """One thread's scratch space. Long work calls `poll` now and then, which may raise."""

    cdef CompiledLstm lstm
    cdef Softmaxes softmaxes
    cdef int width
    cdef list memory
    cdef Matrix inputs, gates, recurrent
    cdef object poll

    def __cinit__(self, CompiledLstm lstm not None, poll not None):
        self.lstm, self.width, self.memory, self.poll = lstm, lstm.outputs.inputs, [], poll
        self.softmaxes = Softmaxes(lstm.outputs, BATCH)
        self.inputs = padded_matrix(self.memory, BATCH, lstm.word_vectors.columns)
        self.gates = padded_matrix(self.memory, BATCH, 4 * self.width)
        self.recurrent = padded_matrix(self.memory, BATCH, 4 * self.width)

    cdef void step(self, Matrix states, const int* words) noexcept nogil:
        """In place, for at most BATCH rows."""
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

    cdef Matrix one_row(self, state) except *:
        return dense(floats_of(state, 2 * self.width), 1, 2 * self.width, 2 * self.width)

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
        self.softmaxes.logprobs(0, 1, word - END_WORD, &logprob)
        return logprob

    def logprobs(self, state):
        """Of every outcome."""
        cdef Legal every_word = Legal(0, self.lstm.outputs.outcomes)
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
        cdef double[::1] place
        for words, place in zip(sentences, places, strict=True):
            reading.length = len(words)
            reading.words = ids_of(words, place.shape[0], END_WORD, self.lstm.word_vectors.rows)
            if not reading.length:
                raise ValueError("a sentence has no end")
            reading.logprobs, reading.row, reading.shared = &place[0], 0, 0
            while (
                not readings.empty()
                and reading.shared + 1 < min(reading.length, readings.back().length)
                and reading.words[reading.shared] == readings.back().words[reading.shared]
            ):
                reading.shared += 1
            readings.push_back(reading)
        with nogil:
            self.read_in_step(readings)

    cdef int read_in_step(self, vector[Reading]& readings) except -1 nogil:
        cdef size_t size = 2 * self.width, at, kept, unpolled = 0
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
            unpolled += words.size()
            if unpolled >= ROWS_BETWEEN_POLLS:
                unpolled = 0
                with gil:
                    self.poll()
        return 0

    cdef void predict(
        self, vector[Reading]& readings, int position, Matrix states, vector[int]& words
    ) noexcept nogil:
        cdef int first = 0
        cdef size_t at = 0
        cdef float logprob
        cdef Matrix some
        while first < states.rows:
            some = rows_from(states, first, min(BATCH, states.rows - first))
            self.step(some, &words[first])
            self.softmaxes.read(some)
            while at < readings.size() and readings[at].row < first + some.rows:
                self.softmaxes.logprobs(
                    readings[at].row - first, 1, readings[at].words[position] - END_WORD, &logprob
                )
                readings[at].logprobs[position] = logprob
                at += 1
            first += some.rows
