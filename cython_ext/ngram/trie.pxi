# A word n-gram model's back-off table, arranged for running text.
#
# Time goes in trips to memory. An n-gram that ends at one word is the next word's context, so one
# cell serves as both, and a word takes about two trips.

cdef enum:
    BUCKET = 4  # cells in a cache line; they are filled in order
    BUCKETS_AHEAD = 32  # buckets are fetched this many rows before they are needed
    TRIE_ROWS = 8192  # go through each order together

cdef float UNLISTED = 1  # the log probability of an n-gram that only starts longer ones
cdef double FULLEST_TRIE = 0.8

cdef struct Cell:
    uint64_t key  # 0 if the cell is empty
    float logprob, backoff

# The n-grams of one order, keyed by their context's cell and their last word.
cdef struct Table:
    Cell* cells
    size_t buckets, used

cdef struct Query:
    int row, context
    float backoff


class _TableFull(Exception):
    pass


cdef inline uint64_t key_of(int context, int word) noexcept nogil:
    return 1ULL << 63 | <uint64_t>context << 32 | <unsigned>word


cdef inline Cell* bucket_of(const Table* table, int context, int word) noexcept nogil:
    return table.cells + BUCKET * place_of(context, word, table.buckets)


cdef inline Cell* cell_of(const Table* table, int context, int word) noexcept nogil:
    """The n-gram's cell, or the empty last one of a bucket. It seldom takes a branch."""
    cdef uint64_t key = key_of(context, word)
    cdef Cell* at = bucket_of(table, context, word)
    cdef Cell* cell
    while True:
        cell = at + 3 - (3 * (at[0].key == key) + 2 * (at[1].key == key) + (at[2].key == key))
        if min(cell.key, cell.key ^ key) == 0:
            return cell
        at += BUCKET
        if at == table.cells + BUCKET * table.buckets:
            at = table.cells


cdef object cells_of(Table* table, contexts, words, logprobs=None):
    """Each n-gram's cell, which is made if need be."""
    cdef Py_ssize_t rows = len(words), row
    cdef const int* context = ids_of(contexts, rows, 0, INT_MAX)
    cdef const int* word = ids_of(words, rows, 0, INT_MAX)
    cdef const float* logprob = NULL
    cdef Cell* cell
    if logprobs is not None:
        logprob = floats_of(logprobs, rows)
    places = np.empty(rows, np.int32)
    cdef int* place = ints_of(places, rows)
    for row in range(rows):
        if row + BUCKETS_AHEAD < rows:
            prefetch(bucket_of(table, context[row + BUCKETS_AHEAD], word[row + BUCKETS_AHEAD]))
        cell = cell_of(table, context[row], word[row])
        if not cell.key:
            table.used += 1
            if table.used > FULLEST_TRIE * BUCKET * table.buckets:
                raise _TableFull
            cell -= BUCKET - 1
            cell += (cell[0].key != 0) + (cell[1].key != 0) + (cell[2].key != 0)
            cell[0] = Cell(key_of(context[row], word[row]), UNLISTED, 0)
        elif logprob:
            raise ValueError("the table lists something twice")
        if logprob:
            cell.logprob = min(logprob[row], 0)
        place[row] = cell - table.cells
    return places


cdef class NgramTrie:
    """`levels` are as for BackoffTable, over word ids. A word is its own unigram's cell."""

    cdef list memory
    cdef vector[Table] tables  # from the bigrams up
    cdef vector[Cell] unigrams

    def __cinit__(self, unigrams, levels):
        cdef const float* logprob = floats_of(unigrams, len(unigrams))
        cdef size_t word
        self.unigrams.resize(END_WORD + len(unigrams))
        for word in range(END_WORD, self.unigrams.size()):
            self.unigrams[word].logprob = logprob[word - END_WORD]
        # A pruned model may need any number of cells for the n-grams that it does not list.
        sizes = [len(level.outcomes) for level in levels]
        while not self.build(levels, sizes):
            sizes = [max(size, 2 * self.tables[at].used) for at, size in enumerate(sizes)]

    cdef bint build(self, levels, sizes) except -1:
        self.memory = []
        self.tables.clear()
        for size in sizes:
            buckets = 2 * size // BUCKET + 1
            if BUCKET * buckets > INT_MAX:
                raise MemoryError
            floats = buckets * BUCKET * sizeof(Cell) // sizeof(float)
            self.tables.push_back(Table(<Cell*>allocate(self.memory, floats), buckets, 0))
        try:
            for length in range(1, len(levels) + 1):
                self.add_level(levels[:length])
        except _TableFull:
            return False
        return True

    cdef int add_level(self, levels) except -1:
        """Adds the last of them."""
        cdef Py_ssize_t length = len(levels), at
        level = levels[length - 1]
        cdef Py_ssize_t count = len(level.parents), size = len(level.outcomes)
        ids_of(level.parents, count, 0, len(levels[length - 2].parents) if length > 1 else 1)
        ids_of(level.symbols, count, START, self.unigrams.size())
        ids_of(level.starts, count + 1, 0, size + 1)
        ids_of(level.outcomes, size, 0, self.unigrams.size() - END_WORD)
        contexts, rest = level.symbols, level.parents
        for at in range(length - 1):
            shorter = levels[length - 2 - at]
            contexts = cells_of(&self.tables[at], contexts, shorter.symbols.take(rest))
            rest = shorter.parents.take(rest)
        cdef Cell* cells = self.tables[length - 2].cells if length > 1 else self.unigrams.data()
        cdef const float* backoff = floats_of(level.backoffs, count)
        cdef const int* context = ints_of(contexts, count)
        for at in range(count):
            cells[context[at]].backoff = backoff[at]
        is_context = np.zeros(contexts.max(initial=0) + 1, bool)
        is_context[contexts] = True
        if np.count_nonzero(is_context) < count:
            raise ValueError("the table lists something twice")
        owners = np.repeat(contexts, np.diff(level.starts))
        cells_of(&self.tables[length - 1], owners, level.outcomes + <int>END_WORD, level.logprobs)
        return 0

    def score(self, words):
        """For running text with </s> after each sentence: log probabilities, and their orders."""
        cdef Py_ssize_t rows = len(words), first = 0, end
        cdef const int* word = ids_of(words, rows, END_WORD, self.unigrams.size())
        logprobs, orders = np.empty(rows), np.empty(rows, np.int32)
        cdef double* out = doubles_of(logprobs, rows)
        cdef int* order = ints_of(orders, rows)
        cdef vector[Query] queries
        while first < rows:
            end = min(first + TRIE_ROWS, rows)
            while end < rows and word[end - 1] != END_WORD:
                end += 1
            queries.resize(max(queries.size(), <size_t>(end - first)))
            with nogil:
                self.look_up(word + first, end - first, queries.data(), &out[first], &order[first])
            first = end
        return logprobs, orders

    cdef void look_up(
        self, const int* word, int rows, Query* queries, double* out, int* orders
    ) noexcept nogil:
        """From the shortest contexts up: a listed n-gram replaces the score so far."""
        cdef int count = rows, kept, at, row, before, order
        cdef const Table* table
        cdef const Cell* cell
        cdef Query query
        cdef bint is_listed
        for row in range(rows):
            before = word[row - 1] if row and word[row - 1] != END_WORD else START
            queries[row] = Query(row, before, self.unigrams[before].backoff)
            out[row], orders[row] = self.unigrams[word[row]].logprob, 1
        for order in range(2, self.tables.size() + 2):
            table, kept = &self.tables[order - 2], 0
            for at in range(count):
                query = queries[min(at + BUCKETS_AHEAD, count - 1)]
                prefetch(bucket_of(table, query.context, word[query.row]))
                query = queries[at]
                row = query.row
                cell = cell_of(table, query.context, word[row])
                is_listed = (cell.key != 0) & (cell.logprob != UNLISTED)
                out[row] = is_listed * cell.logprob + (1 - is_listed) * (out[row] + query.backoff)
                orders[row] = max(orders[row], is_listed * order)
                queries[kept] = Query(row + 1, cell - table.cells, cell.backoff)
                kept += (cell.key != 0) & (word[row] != END_WORD) & (row + 1 < rows)
            count = kept
