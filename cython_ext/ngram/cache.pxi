# A cache model: moves some probability to the words that a sentence has already used.
#
# Each of the last WINDOW words is an entry, with a mass of exp(weights · features):
#
#     P(w) = (the base model's P(w) + the mass of w's entries) / (1 + the mass of all entries)

cdef enum:
    WINDOW = 64
    LEAD = 2  # the tokens before an entry that its features read
    FEATURES = 13

# By feature. They suit several corpora roughly, and a fit starts from them.
DEFAULT_CACHE_WEIGHTS = {
    "bias": -6.6,
    "rarity": -0.1,
    "surprisal": 0.1,
    "is_unknown": 0.4,
    "is_a_repeat": 0.5,
    "is_last": -2.0,
    "is_last_but_one": -1.0,
    "followed_last_word": 4.0,
    "followed_last_word_by_rarity": 0.3,
    "followed_last_two_words": 2.0,
    "followed_word_before_last": 1.5,
    "last_rarity": -0.1,
    "last_surprisal": 0.1,
}

cdef struct Token:
    int word
    float rarity  # from its id, since words are numbered from the most frequent
    float surprisal  # by the base model
    bint is_a_repeat

ctypedef vector[Token] Tokens


cdef inline int start_sentence(Tokens& tokens) except -1 nogil:
    tokens.assign(LEAD, Token(START, 0, 0, False))
    return 0


cdef inline size_t first_entry(const Tokens& tokens) noexcept nogil:
    return max(tokens.size(), <size_t>(LEAD + WINDOW)) - WINDOW


cdef inline int add_token(Tokens& tokens, int word, double logprob) except -1 nogil:
    cdef bint is_a_repeat = False
    cdef size_t at
    if word == END_WORD:
        return start_sentence(tokens)
    for at in range(first_entry(tokens), tokens.size()):
        is_a_repeat |= tokens[at].word == word
    tokens.push_back(Token(word, logf(word) - 6, min(-logprob, 30) - 5, is_a_repeat))
    return 0


cdef inline void describe(const Tokens& tokens, size_t at, float* features) noexcept nogil:
    cdef const Token* entry = &tokens[at]
    cdef const Token* last = &tokens[tokens.size() - 1]
    cdef bint after_last = entry[-1].word == last.word
    cdef bint after_other = entry[-2].word == last[-1].word
    features[:FEATURES] = [
        1, entry.rarity, entry.surprisal, entry.word == UNKNOWN_WORD, entry.is_a_repeat,
        entry == last, entry + 1 == last, after_last, after_last * last.rarity,
        after_last and after_other, after_other and not after_last, last.rarity, last.surprisal,
    ]


cdef class CacheState:
    """The latest words of a sentence. It never changes."""

    cdef Tokens tokens

    def __cinit__(self):
        start_sentence(self.tokens)

    def after(self, int word, double logprob):
        """`logprob` is the base model's."""
        cdef CacheState longer = CacheState.__new__(CacheState)
        if word <= END_WORD:
            raise ValueError(f"no word has the id {word}")
        cdef size_t first = first_entry(self.tokens) - LEAD
        longer.tokens.assign(self.tokens.begin() + first, self.tokens.end())
        add_token(longer.tokens, word, logprob)
        return longer


cdef class Cache:
    cdef float weights[FEATURES]

    def __cinit__(self, weights):
        self.weights = [weights[name] for name in DEFAULT_CACHE_WEIGHTS]
        if len(weights) != FEATURES or not all([abs(each) <= 100 for each in self.weights]):
            raise ValueError("the weights of the cache are unknown or out of range")

    cdef inline double mass(self, const Tokens& tokens, size_t at) noexcept nogil:
        cdef float features[FEATURES]
        cdef float total = 0
        cdef int i
        describe(tokens, at, features)
        for i in range(FEATURES):
            total += self.weights[i] * features[i]
        return expf(min(total, 50))

    cdef double adjusted(self, const Tokens& tokens, int word, double logprob) noexcept nogil:
        cdef double own = 0, total = 0, mass
        cdef size_t at
        for at in range(first_entry(tokens), tokens.size()):
            mass = self.mass(tokens, at)
            total += mass
            own += mass if tokens[at].word == word else 0
        return (log(exp(logprob) + own) if own else logprob) - log1p(total)

    def logprob(self, CacheState state not None, int word, double logprob):
        return self.adjusted(state.tokens, word, logprob)

    def distribution(self, CacheState state not None, probabilities):
        """Both are by outcome."""
        cdef double total = 1, mass
        cdef size_t at
        probabilities = probabilities.copy()
        for at in range(first_entry(state.tokens), state.tokens.size()):
            mass = self.mass(state.tokens, at)
            probabilities[state.tokens[at].word - END_WORD] += mass
            total += mass
        return probabilities / total

    def score(self, text, logprobs):
        """`text` has END_WORD after each sentence."""
        cdef Tokens tokens
        cdef Py_ssize_t length = len(text), at
        cdef const int* word = ints_of(text, length)
        cdef const double* logprob = doubles_of(logprobs, length)
        adjusted = np.empty(length)
        cdef double* out = doubles_of(adjusted, length)
        with nogil:
            start_sentence(tokens)
            for at in range(length):
                out[at] = self.adjusted(tokens, word[at], logprob[at])
                add_token(tokens, word[at], logprob[at])
        return adjusted


def cache_entries(text, logprobs):
    """For fitting. Each entry's position in the text, its word, and its features."""
    cdef Tokens tokens
    cdef vector[int] positions, words
    cdef vector[float] features
    cdef Py_ssize_t length = len(text), position
    cdef const int* word = ints_of(text, length)
    cdef const double* logprob = doubles_of(logprobs, length)
    cdef size_t at
    start_sentence(tokens)
    for position in range(length):
        for at in range(first_entry(tokens), tokens.size()):
            positions.push_back(position)
            words.push_back(tokens[at].word)
            features.resize(features.size() + FEATURES)
            describe(tokens, at, &features[features.size() - FEATURES])
        add_token(tokens, word[position], logprob[position])
    table = np.empty((positions.size(), FEATURES), np.float32)
    cdef float* out = floats_of(table, features.size())
    for at in range(features.size()):
        out[at] = features[at]
    return ids_from(positions), ids_from(words), table
