# The LSTM of a network that reads one: its states after the prefixes that were last searched.

cdef enum:
    KEPT_PREFIXES = 2048


cdef class PrefixStates(Stepper):
    """For one thread. A state that is no longer kept is computed again, to the same bits."""

    cdef Layer to_hidden
    cdef Matrix kept_states, kept_terms  # the oldest row is overwritten next
    cdef unordered_map[uint64_t, int] row_of_prefix
    cdef vector[uint64_t] prefix_of_row
    cdef int next_row
    cdef Matrix states, terms  # of the steps that are waiting
    cdef vector[uint64_t] prefixes
    cdef vector[int] words, leaves

    cdef int feed(self, Layer to_hidden) except -1:
        self.to_hidden = to_hidden
        self.kept_states = padded_matrix(self.memory, KEPT_PREFIXES, 2 * self.width)
        self.kept_terms = padded_matrix(self.memory, KEPT_PREFIXES, to_hidden.outputs)
        self.states = padded_matrix(self.memory, LSTM_BATCH, 2 * self.width)
        self.terms = padded_matrix(self.memory, LSTM_BATCH, to_hidden.outputs)
        self.prefix_of_row.resize(KEPT_PREFIXES)
        return 0

    cdef int queue(self, uint64_t before, int word) except -1 nogil:
        """A step that is not needed, or whose start is not kept, is left out."""
        cdef uint64_t prefix = extended(before, word)
        cdef float* state = row_of(self.states, self.words.size())
        cdef size_t size = 2 * self.width * sizeof(float)
        if (
            self.row_of_prefix.count(prefix)
            or occurrences(self.prefixes.begin(), self.prefixes.end(), prefix)
            or (before and not self.row_of_prefix.count(before))
        ):
            return 0
        if before:
            memcpy(state, row_of(self.kept_states, self.row_of_prefix[before]), size)
        else:
            memset(state, 0, size)
        self.prefixes.push_back(prefix)
        self.words.push_back(word)
        return self.take_steps() if self.words.size() == LSTM_BATCH else 0

    cdef int take_steps(self) except -1 nogil:
        cdef Matrix states = rows_from(self.states, 0, self.words.size())
        cdef int i, row
        self.step(states, self.words.data())
        forward(self.to_hidden, states, self.terms)
        for i in range(states.rows):
            row, self.next_row = self.next_row, (self.next_row + 1) % KEPT_PREFIXES
            self.row_of_prefix.erase(self.prefix_of_row[row])
            self.prefix_of_row[row], self.row_of_prefix[self.prefixes[i]] = self.prefixes[i], row
            memcpy(row_of(self.kept_states, row), row_of(states, i), states.columns * sizeof(float))
            memcpy(
                row_of(self.kept_terms, row), row_of(self.terms, i),
                self.terms.row_stride * sizeof(float),
            )
        self.prefixes.clear()
        self.words.clear()
        return 0

    cdef int read_in_step(self, const vector[Words]& sentences) except -1 nogil:
        """Several times as fast as a word at a time, since the weights are fetched less often."""
        cdef vector[uint64_t] before
        cdef Py_ssize_t position, longest = -1
        cdef size_t i
        cdef int word
        before.resize(sentences.size())
        for i in range(sentences.size()):
            longest = max(longest, sentences[i].length)
        for position in range(longest + 1):
            for i in range(sentences.size()):
                if position <= sentences[i].length:
                    word = sentences[i].ids[position - 1] if position else START
                    self.queue(before[i], word)
                    before[i] = extended(before[i], word)
            self.take_steps()
        return 0

    cdef const float* term(self, const Nodes& nodes, int top) except NULL nogil:
        """The LSTM's share of the hidden layer after a parse's words, with that layer's bias."""
        cdef int at = top
        while at != NOTHING and not self.row_of_prefix.count(nodes[at].prefix):
            self.leaves.push_back(nodes[at].last_leaf)
            at = nodes[self.leaves.back()].below
        while not self.leaves.empty():
            at = self.leaves.back()
            self.leaves.pop_back()
            self.queue(nodes[nodes[at].below].prefix, nodes[at].word)
            self.take_steps()
        return row_of(self.kept_terms, self.row_of_prefix[nodes[top].prefix])
