# From a Python string to its score in one call, for a model that takes text as typed. As in the
# kenlm package, scores are log10. What needs more than splitting at spaces is left to Python.

cdef double LOG10_E = 0.4342944819032518, NEVER_LOG10 = -99

cdef struct Text:
    const char* start  # null if it is not text
    Py_ssize_t length


cdef inline Text text_of(text) noexcept:
    cdef Text found = Text(NULL, 0)
    if isinstance(text, str):
        try:
            found.start = PyUnicode_AsUTF8AndSize(text, &found.length)
        except UnicodeError:
            pass
    elif isinstance(text, bytes):
        found = Text(<bytes>text, len(<bytes>text))
    return found


cdef inline bint is_space(char byte) noexcept nogil:
    return byte == 32 or 9 <= byte <= 13


cdef inline uint32_t plain_id(Trie* trie, const char* word, Py_ssize_t length) noexcept nogil:
    """NO_WORD if it may be a sentence's mark, several words, or another spelling of a known one."""
    cdef uint32_t number = trie.word_id(word, length)
    cdef Py_ssize_t at
    if number != UNKNOWN_WORD:
        return number
    for at in range(length):
        if word[at] & 128 or is_space(word[at]):
            return NO_WORD
    return number if length and (word[0] != c"<" or length > 4) else NO_WORD


@cython.final
cdef class LineScorer:
    """For one thread."""

    cdef NgramTrie owner
    cdef vector[uint32_t] words
    cdef vector[double] logprobs
    cdef vector[int] orders

    def __cinit__(self, NgramTrie trie not None):
        self.owner = trie

    cdef bint add(self, Text line) except -1 nogil:
        """Whether all its words are plain. If not, it adds an empty sentence."""
        cdef const char* at = line.start
        cdef const char* end = at + line.length
        cdef const char* word
        cdef size_t first = self.words.size()
        cdef bint is_plain = at != NULL
        while at < end and is_plain:
            word = at
            while at < end and not is_space(at[0]):
                at += 1
            if at > word:
                self.words.push_back(plain_id(&self.owner.trie, word, at - word))
                is_plain = self.words.back() != NO_WORD
            at += 1
        if not is_plain:
            self.words.resize(first)
        self.words.push_back(END_WORD)
        return is_plain

    cdef int score_added(self) except -1 nogil:
        if self.logprobs.size() < self.words.size():
            self.logprobs.resize(self.words.size())
            self.orders.resize(self.words.size())
        self.owner.trie.score(
            self.words.data(), self.words.size(), self.logprobs.data(), self.orders.data()
        )
        return 0

    cpdef score(self, line, bint bos, bint eos):
        """None if the line is not plain. It keeps the GIL, so threads may share this call."""
        cdef double total = 0
        cdef size_t at
        cdef Text text = text_of(line)
        self.words.assign(not bos, NO_WORD)
        if not self.add(text):
            return None
        self.score_added()
        for at in range(not bos, self.words.size() - (not eos)):
            total += self.logprobs[at]
        return self.owner.sound(total) * LOG10_E

    def score_many(self, list lines not None):
        cdef vector[Text] texts = vector[Text](len(lines))
        cdef vector[double] totals = vector[double](len(lines))
        cdef size_t line, at
        for line in range(texts.size()):
            texts[line] = text_of(lines[line])
        self.words.clear()
        with nogil:
            for line in range(texts.size()):
                if not self.add(texts[line]):
                    texts[line].start = NULL
            self.score_added()
            line = 0
            for at in range(self.words.size()):
                totals[line] += self.logprobs[at]
                line += self.words[at] == END_WORD
        return [
            self.owner.sound(totals[line]) * LOG10_E if texts[line].start else None
            for line in range(texts.size())
        ]

    def advance(self, NgramState state not None, word):
        """The next state and the score; or None, if the word is not plain."""
        cdef NgramState after = NgramState.__new__(NgramState)
        cdef int order
        cdef uint32_t number = self.id_of(word)
        if number == NO_WORD:
            return None
        return after, self.step(state, number, after, &order)

    cdef inline uint32_t id_of(self, word) noexcept:
        cdef Text text = text_of(word)
        return plain_id(&self.owner.trie, text.start, text.length) if text.start else NO_WORD

    cdef inline double step(
        self, NgramState state, uint32_t word, NgramState after, int* order
    ) except? 1:
        cdef const TrieNode* before = self.owner.nodes_of(state)
        cdef double logprob = self.owner.trie.step(before, word, after.nodes_for(self.owner), order)
        return self.owner.sound(logprob) * LOG10_E


cdef class KenlmState(NgramState):
    """The kenlm package's State, which a call writes into. A new one has no context."""

    cdef public object _other  # the state of a model that is no trie

    cdef object key(self):
        return NgramState.key(self) if self._other is None else self._other

    def __copy__(self):
        cdef KenlmState state = type(self)()
        state.owner, state.few, state.many = self.owner, self.few, self.many
        state._other = self._other
        return state

    def __deepcopy__(self, memo=None):
        return self.__copy__()


cdef class KenlmCalls:
    """The kenlm package's busiest methods. A subclass has `_score` and `_step`, for all else."""

    cdef LineScorer lines

    def _attach(self, NgramTrie trie not None):
        self.lines = LineScorer(trie)

    def score(self, sentence, bos=True, eos=True):
        total = None if self.lines is None else self.lines.score(sentence, bos, eos)
        return self._score(sentence, bos, eos) if total is None else total

    def BeginSentenceWrite(self, KenlmState state not None):
        self.begin(state, True)

    def NullContextWrite(self, KenlmState state not None):
        self.begin(state, False)

    cdef begin(self, KenlmState state, bint bos):
        if self.lines is None:
            state._other = self._start(bos)
        else:
            self.lines.owner.trie.start(bos, state.nodes_for(self.lines.owner))
            state._other = None

    def BaseScore(self, KenlmState in_state not None, word, KenlmState out_state not None):
        cdef int order
        if self.lines is None:
            return self._step(in_state, word, out_state)[0]
        return self.step(in_state, self.id_of(word), out_state, &order)

    def _full_step(self, KenlmState in_state not None, word, KenlmState out_state not None):
        """The score, the n-gram's length, and whether the word is unknown."""
        cdef int order
        if self.lines is None:
            return self._step(in_state, word, out_state)
        cdef uint32_t number = self.id_of(word)
        return self.step(in_state, number, out_state, &order), order, number == UNKNOWN_WORD

    cdef inline uint32_t id_of(self, word) except 0:
        return self.lines.id_of(word) or <uint32_t>self._id_of(word)

    cdef inline double step(
        self, KenlmState state, uint32_t word, KenlmState after, int* order
    ) except? 1:
        if word >= self.lines.owner.trie.levels[0].count:
            raise ValueError(f"no word has the id {word}")
        if state.owner is None:
            state = KenlmState()
            self.begin(state, False)
        cdef double logprob10 = self.lines.step(state, word, after, order)
        return logprob10 - NEVER_LOG10 if word == START else logprob10  # lmplz writes 0 for it
