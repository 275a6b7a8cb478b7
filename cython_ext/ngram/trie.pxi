# The trie of trie.hpp, for Python. Its scores are natural logarithms.

cdef extern from "trie.hpp" namespace "slm" nogil:
    enum: NO_WORD, UNKNOWN_WORD, HIGHEST_ORDER, BLOCK_BYTES, OVERLAP_BYTES, SAMPLE_EVERY

    uint64_t block_sum(const unsigned char* block, uint64_t number)
    uint32_t first_slot(const char* word, size_t length, uint32_t slots)
    void hash_children(const uint32_t* words, uint32_t children, unsigned short* slots)

    cppclass TrieLevel:
        uint32_t count
        int word_bits, logprob_bits, backoff_bits, pointer_bits
        size_t bits, records, slots, unary, unary_words, samples
        const float* logprobs
        const float* backoffs

    struct TrieNode "slm::Node":
        uint32_t begin, end
        float backoff

    cppclass Trie:
        vector[TrieLevel] levels
        size_t slots, word_starts, spellings
        uint32_t slot_count, spelling_bytes
        bint is_fast, is_damaged
        void attach(const unsigned char* table, const uint64_t* sums, size_t blocks) except +
        void check(size_t place, size_t size)
        const char* spelling(uint32_t word, size_t* length)
        uint32_t word_id(const char* word, size_t length)
        int width()
        void start(bint after_start_word, TrieNode* context)
        double step(const TrieNode* before, uint32_t word, TrieNode* after, int* order)
        void score(const uint32_t* words, size_t count, double* logprobs, int* orders)
        void distribution(const TrieNode* context, double* logprobs)
        void list(int level, uint32_t first, uint32_t rows, uint32_t*, float*, float*) except +

TABLE_BLOCK, TABLE_OVERLAP, UNARY_SAMPLE = BLOCK_BYTES, OVERLAP_BYTES, SAMPLE_EVERY

cdef enum:
    INLINE_NODES = 6


cdef class NgramState:
    """What a trie knows of the last words. Two are equal if no later score could differ."""

    cdef NgramTrie owner
    cdef TrieNode few[INLINE_NODES]
    cdef vector[TrieNode] many

    cdef inline TrieNode* nodes(self) noexcept:
        return &self.few[0] if self.many.empty() else self.many.data()

    cdef inline TrieNode* nodes_for(self, NgramTrie owner) except NULL:
        """To be written."""
        if self.owner is not owner:
            self.owner = owner
            self.many.resize(owner.width if owner.width > INLINE_NODES else 0)
        return self.nodes()

    cdef object key(self):
        cdef const TrieNode* nodes = self.nodes()
        cdef int at
        return tuple([
            (at, nodes[at].begin if nodes[at].begin < nodes[at].end else -1, nodes[at].backoff)
            for at in range(0 if self.owner is None else self.owner.width)
            if nodes[at].begin < nodes[at].end or nodes[at].backoff
        ])

    def __eq__(self, other):
        return isinstance(other, NgramState) and self.key() == (<NgramState>other).key()

    def __hash__(self):
        return hash(self.key())


cdef const float* codebook_of(values, int bits) except? NULL:
    if not 0 <= bits <= 16 and bits != 32:
        raise ValueError("a value has too many bits")
    if bits == 32:
        return NULL
    return floats_of(values, 1 << bits)


@cython.final
cdef class NgramTrie:
    """`layout` is that of slm.lm.ngram.table. `damaged` makes the error for a damaged block."""

    cdef Trie trie
    cdef object arrays, damaged
    cdef size_t size
    cdef readonly int width

    def __cinit__(self, table, sums, layout, codebooks, damaged):
        if (
            (table.dtype, sums.dtype) != (np.uint8, np.uint64)
            or not table.flags.c_contiguous
            or table.shape != (sums.size * BLOCK_BYTES + OVERLAP_BYTES,)
            or not 1 <= len(layout.levels) <= HIGHEST_ORDER
        ):
            raise ValueError("the table does not fit its checksums or its layout")
        sums = np.array(sums)
        self.arrays, self.damaged = (table, sums, codebooks), damaged
        self.size, self.width = sums.size * BLOCK_BYTES, len(layout.levels) - 1
        self.trie.attach(
            <const unsigned char*><size_t>table.ctypes.data,
            <const uint64_t*><size_t>sums.ctypes.data, sums.size,
        )
        self.trie.levels.resize(len(layout.levels))
        self.trie.is_fast = layout.levels[0].word_bits == 32
        for at, level in enumerate(layout.levels):
            self.set_level(&self.trie.levels[at], level, codebooks[at], at < self.width)
            if at and level.count and not layout.levels[at - 1].count:
                raise ValueError("some n-grams have no contexts")
        words = layout.levels[0].count
        if words <= UNKNOWN_WORD or not layout.slot_count:
            raise ValueError("the table has no words")
        self.trie.slot_count, self.trie.spelling_bytes = layout.slot_count, layout.spelling_bytes
        self.trie.slots = self.within(layout.slots, 4 * layout.slot_count)
        self.trie.word_starts = self.within(layout.word_starts, 4 * (words + 1))
        self.trie.spellings = self.within(layout.spellings, layout.spelling_bytes)

    cdef size_t within(self, place, size) except? 0:
        if not 0 <= place <= place + size < self.size:
            raise ValueError("a part lies outside the table")
        return place

    cdef int set_level(self, TrieLevel* own, level, codebooks, bint has_children) except -1:
        if not (
            0 <= level.count < INT_MAX and 0 <= level.word_bits <= 32
            and 0 <= level.pointer_bits <= 32
        ):
            raise ValueError("a level is too large")
        own.count, own.word_bits = level.count, level.word_bits
        own.pointer_bits = level.pointer_bits
        own.logprob_bits, own.backoff_bits = level.logprob_bits, level.backoff_bits
        own.logprobs = codebook_of(codebooks[0], own.logprob_bits)
        own.backoffs = codebook_of(codebooks[1], own.backoff_bits)
        own.bits = own.word_bits + own.logprob_bits + own.backoff_bits + own.pointer_bits
        own.records = self.within(level.records, (level.count + 1) * own.bits // 8)
        own.slots = self.within(level.slots, 4 * level.count * self.trie.is_fast)
        if self.trie.is_fast and (own.bits, own.pointer_bits) != (
            (128, 32) if has_children else (64, 0)
        ):
            raise ValueError("a level does not fit the fast layout")
        if has_children and not own.pointer_bits:
            own.unary_words = max(1, level.unary_words)
            own.unary = self.within(level.unary, 8 * max(1, level.unary_words))
            own.samples = self.within(level.samples, 4 * (level.count // SAMPLE_EVERY + 1))
        return 0

    cdef inline double sound(self, double total) except? 1:
        """Every result passes through here."""
        if self.trie.is_damaged or not isfinite(total):
            raise self.damaged()
        return total

    def check(self):
        """All blocks, now."""
        with nogil:
            self.trie.check(0, self.size)
        self.sound(0)

    def words(self):
        """The ordinary ones."""
        cdef size_t length
        cdef const char* spelled
        words = []
        for word in range(UNKNOWN_WORD + 1, self.trie.levels[0].count):
            spelled = self.trie.spelling(word, &length)
            words.append(PyUnicode_DecodeUTF8(spelled, length, "replace"))
        self.sound(0)
        return words

    cdef uint32_t id_of(self, str word) except 0:
        """As `Vocabulary.ids`."""
        cdef Py_ssize_t length
        cdef const char* spelled = PyUnicode_AsUTF8AndSize(word, &length)
        cdef uint32_t number = self.trie.word_id(spelled, length)
        if number == UNKNOWN_WORD and length != len(word) and not is_normalized("NFC", word):
            return self.id_of(normalize("NFC", word))
        return number

    def word_id(self, str word not None):
        number = self.id_of(word)
        self.sound(0)
        return number

    def ids(self, list words not None):
        numbers = np.empty(len(words), np.int32)
        cdef int* out = ints_of(numbers, len(words))
        for at in range(len(words)):
            out[at] = self.id_of(<str?>words[at])
        self.sound(0)
        return numbers

    def start(self, bint bos=True):
        cdef NgramState state = NgramState.__new__(NgramState)
        self.trie.start(bos, state.nodes_for(self))
        self.sound(0)
        return state

    cdef inline const TrieNode* nodes_of(self, NgramState state) except NULL:
        if state.owner is not self:
            raise ValueError("this state belongs to another model")
        return state.nodes()

    def advance(self, NgramState state not None, word):
        """The next state, and the log probability. None ends the sentence."""
        cdef NgramState after = NgramState.__new__(NgramState)
        cdef uint32_t number = END_WORD if word is None else self.id_of(<str?>word)
        cdef int order
        cdef double logprob = self.trie.step(
            self.nodes_of(state), number, after.nodes_for(self), &order
        )
        return after, self.sound(logprob)

    def distribution(self, NgramState state not None):
        """Log probabilities, by word id."""
        logprobs = np.empty(self.trie.levels[0].count)
        self.trie.distribution(self.nodes_of(state), doubles_of(logprobs, len(logprobs)))
        self.sound(logprobs.sum())
        return logprobs

    def score(self, words):
        """Log probabilities and orders, of running text. After the id 0 there is no context."""
        cdef Py_ssize_t rows = len(words)
        cdef const int* word = ids_of(words, rows, 0, self.trie.levels[0].count)
        logprobs, orders = np.empty(rows), np.empty(rows, np.int32)
        cdef double* out = doubles_of(logprobs, rows)
        cdef int* order = ints_of(orders, rows)
        with nogil:
            self.trie.score(<const uint32_t*>word, rows, out, order)
        self.sound(logprobs.sum())
        return logprobs, orders

    def ngrams(self, size_t level, uint32_t first, uint32_t rows):
        """Some of a level's words, (rows, level + 1), with their log probabilities and backoffs."""
        if <size_t>first + rows > self.trie.levels.at(level).count:
            raise ValueError("the level has fewer n-grams")
        words, values = np.empty((rows, level + 1), np.int32), np.empty((2, rows), np.float32)
        cdef uint32_t* word = <uint32_t*>ints_of(words, words.size)
        cdef float* value = floats_of(values, values.size)
        with nogil:
            self.trie.list(level, first, rows, word, value, value + rows)
        self.sound(values.sum(dtype=np.float64))
        return words, values[0], values[1]
