# A back-off table, arranged by context: for search as a component, and for distributions.

cdef enum:
    WIDEST = 64
    # Rows go through each level together, so that their trips to memory overlap.
    ROWS = 64

cdef struct Level:
    void* contexts  # a PairIndex of (context at the level before, symbol)
    void* entries  # a PairIndex of (context, outcome)
    const float* backoffs  # by context
    const int* starts  # by context: its first entry
    const int* outcomes  # by entry
    const float* logprobs  # by entry


cdef class BackoffTable:
    """`levels` are those of slm.lm.ngram.backoff. A context is `width` symbols, or ends at a -1."""

    cdef list memory
    cdef vector[Level] levels
    cdef const float* unigrams
    cdef readonly int width, outcomes

    def __cinit__(self, unigrams, levels):
        self.memory = [unigrams, levels]
        self.outcomes, self.width = len(unigrams), len(levels)
        self.unigrams = floats_of(unigrams, self.outcomes)
        if self.width > WIDEST:
            raise ValueError("the table has too many levels")
        parents = 1
        for level in levels:
            self.add_level(level, parents)
            parents = len(level.parents)

    cdef int add_level(self, level, int parents) except -1:
        cdef Py_ssize_t count = len(level.parents), size = len(level.outcomes)
        cdef Level entry
        ids_of(level.parents, count, 0, parents)
        entry.backoffs = floats_of(level.backoffs, count)
        entry.starts = ids_of(level.starts, count + 1, 0, size + 1)
        entry.outcomes = ids_of(level.outcomes, size, 0, self.outcomes)
        entry.logprobs = floats_of(level.logprobs, size)
        contexts, entries = PairIndex(count), PairIndex(size)
        contexts.insert(level.parents, level.symbols)
        owners = np.repeat(np.arange(count, dtype=np.int32), np.diff(level.starts))
        entries.insert(owners, level.outcomes)
        if (len(contexts), len(entries)) != (count, size):
            raise ValueError("the table lists something twice")
        self.memory += [contexts, entries]
        entry.contexts, entry.entries = <void*>contexts, <void*>entries
        self.levels.push_back(entry)
        return 0

    cdef void look_up(
        self, const int* contexts, const int* outcomes, int rows, float* out, int* matched
    ) noexcept nogil:
        """For up to ROWS rows: log P(outcome | context), and how much of the context it has."""
        cdef int nodes[WIDEST + 1][ROWS]
        cdef int reaching[WIDEST + 1][ROWS]  # the rows whose context is known this far
        cdef int reached[WIDEST + 1]
        cdef Slot* homes[ROWS]
        cdef const float* found[ROWS]
        cdef const Level* level
        cdef int depth, i, row, symbol, node, count
        reached[0] = rows
        for row in range(rows):
            nodes[0][row], reaching[0][row], matched[row], out[row] = 0, row, 0, 0
            found[row] = self.unigrams + outcomes[row]
        for depth in range(self.width):
            level, count = &self.levels[depth], 0
            for i in range(reached[depth]):
                symbol = contexts[reaching[depth][i] * self.width + depth]
                homes[i] = home_of(<PairIndex>level.contexts, nodes[depth][i], symbol)
                prefetch(homes[i])
            for i in range(reached[depth]):
                row = reaching[depth][i]
                symbol = contexts[row * self.width + depth]
                node = probe(<PairIndex>level.contexts, homes[i], nodes[depth][i], symbol).number
                nodes[depth + 1][count], reaching[depth + 1][count] = node - 1, row
                count += node > 0
            reached[depth + 1] = count
        for depth in range(self.width, 0, -1):
            level, count = &self.levels[depth - 1], 0
            for i in range(reached[depth]):
                row, node = reaching[depth][i], nodes[depth][i]
                reaching[depth][count], nodes[depth][count] = row, node
                count += not matched[row]
            for i in range(count):
                row, node = reaching[depth][i], nodes[depth][i]
                homes[i] = home_of(<PairIndex>level.entries, node, outcomes[row])
                prefetch(homes[i])
                prefetch(level.backoffs + node)
            for i in range(count):
                row, node = reaching[depth][i], nodes[depth][i]
                symbol = probe(<PairIndex>level.entries, homes[i], node, outcomes[row]).number
                if symbol:
                    found[row], matched[row] = level.logprobs + symbol - 1, depth
                    prefetch(found[row])
                else:
                    out[row] += level.backoffs[node]
        for row in range(rows):
            out[row] += found[row][0]

    cdef void fill(self, const int* context, Legal legal, float* out) noexcept nogil:
        """out[y] = log P(y | context), for the legal y and perhaps others."""
        cdef int nodes[WIDEST + 1]
        cdef float beyond[WIDEST + 1]  # the backoffs of the longer contexts
        cdef const Level* level
        cdef Slot* slot
        cdef int depth = 0, d, i
        nodes[0] = 0
        while depth < self.width:
            level = &self.levels[depth]
            slot = home_of(<PairIndex>level.contexts, nodes[depth], context[depth])
            slot = probe(<PairIndex>level.contexts, slot, nodes[depth], context[depth])
            if not slot.number:
                break
            depth += 1
            nodes[depth] = slot.number - 1
            prefetch(level.starts + nodes[depth])
            prefetch(level.backoffs + nodes[depth])
        beyond[depth] = 0
        for d in range(depth, 0, -1):
            beyond[d - 1] = beyond[d] + self.levels[d - 1].backoffs[nodes[d]]
        for i in range(legal.first, legal.end):
            out[i] = beyond[0] + self.unigrams[i]
        for d in range(1, depth + 1):
            level = &self.levels[d - 1]
            for i in range(level.starts[nodes[d]], level.starts[nodes[d] + 1]):
                out[level.outcomes[i]] = beyond[d] + level.logprobs[i]

    def logprobs(self, contexts, outcomes):
        """Each row's log probability, and the number of context symbols in its listed entry."""
        cdef Py_ssize_t rows = len(outcomes), first = 0
        cdef const int* context = ids_of(contexts, rows * self.width, -1, INT_MAX)
        cdef const int* outcome = ids_of(outcomes, rows, 0, self.outcomes)
        logprobs, lengths = np.empty(rows, np.float32), np.empty(rows, np.int32)
        cdef float* out = floats_of(logprobs, rows)
        cdef int* matched = ints_of(lengths, rows)
        with nogil:
            while first < rows:
                self.look_up(
                    context + first * self.width, outcome + first, min(ROWS, rows - first),
                    &out[first], &matched[first],
                )
                first += ROWS
        return logprobs, lengths

    def distribution(self, context):
        """The log probability of every outcome."""
        logprobs = np.empty(self.outcomes, np.float32)
        cdef float* out = floats_of(logprobs, self.outcomes)
        self.fill(ids_of(context, self.width, -1, INT_MAX), Legal(0, self.outcomes), out)
        return logprobs


def histories(words, int width):
    """For running text with </s> after each sentence: the words before each, latest first.

    A history stops at one <s>, and is padded with -1.
    """
    cdef Py_ssize_t rows = len(words), row, start = 0
    cdef const int* word = ids_of(words, rows, 0, INT_MAX)
    cdef int back
    contexts = np.empty((rows, width), np.int32)
    cdef int* out = ints_of(contexts, rows * width)
    with nogil:
        for row in range(rows):
            for back in range(width):
                if back < row - start:
                    out[row * width + back] = word[row - 1 - back]
                else:
                    out[row * width + back] = START if back == row - start else -1
            if word[row] == END_WORD:
                start = row + 1
    return contexts


cdef class CompiledCounts(Component):
    cdef BackoffTable table

    def __init__(self, BackoffTable table not None, ContextReader reader not None):
        if table.width != reader.width:
            raise ValueError("the table was made for another context")
        self.table, self.reader, self.outcomes = table, reader, table.outcomes
        self.words = self.labels = INT_MAX

    cdef Scorer scorer(self):
        return CountScorer(self.table)


cdef class CountScorer(Scorer):
    cdef BackoffTable table

    def __cinit__(self, BackoffTable table not None):
        self.table = table

    cdef int logprobs(self, const int* contexts, int rows, int outcome, float* out) except -1 nogil:
        cdef int outcomes[ROWS]
        cdef int matched[ROWS]
        cdef int row
        for row in range(rows):
            outcomes[row] = outcome
        self.table.look_up(contexts, outcomes, rows, out, matched)
        return 0

    cdef int distributions(
        self, const int* contexts, int rows, const Legal* legal, float* out
    ) except -1 nogil:
        cdef int row, y, first, end
        cdef float total
        for row in range(rows):
            first, end = legal[row].first, legal[row].end
            self.table.fill(contexts + row * self.table.width, legal[row], out)
            if end - first < self.table.outcomes:
                total = active().log_sum_exp(out + first, end - first)
                for y in range(first, end):
                    out[y] -= total
            out += self.table.outcomes
        return 0
