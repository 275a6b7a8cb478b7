"""Moves some probability to the words that a sentence has already used.

Each of the last WINDOW words offers itself again, with a mass of exp(weights · features):

    P(w) = (the base model's P(w) + the offers of w) / (1 + all the offers)
"""

from libc.math cimport exp, expf, log, log1p, logf
from libcpp.vector cimport vector

from slm._native.arena cimport END_WORD, START
from slm._native.arrays cimport floats_of, ids_from

import numpy as np

cdef enum:
    UNKNOWN_WORD = 3
    WINDOW = 64
    LEAD = 2  # the tokens before an offer that its features read
    FEATURES = 13

# By feature. They suit several corpora roughly, and a fit starts from them.
USUAL_WEIGHTS = {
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


cdef inline int begin(Tokens& tokens) except -1 nogil:
    tokens.assign(LEAD, Token(START, 0, 0, False))
    return 0


cdef inline size_t first_offer(const Tokens& tokens) noexcept nogil:
    return max(tokens.size(), <size_t>(LEAD + WINDOW)) - WINDOW


cdef inline int append(Tokens& tokens, int word, double logprob) except -1 nogil:
    cdef bint is_a_repeat = False
    cdef size_t at
    if word == END_WORD:
        return begin(tokens)
    for at in range(first_offer(tokens), tokens.size()):
        is_a_repeat |= tokens[at].word == word
    tokens.push_back(Token(word, logf(word) - 6, min(-logprob, 30) - 5, is_a_repeat))
    return 0


cdef inline void describe(const Tokens& tokens, size_t at, float* features) noexcept nogil:
    cdef const Token* offer = &tokens[at]
    cdef const Token* last = &tokens[tokens.size() - 1]
    cdef bint after_last = offer[-1].word == last.word
    cdef bint after_other = offer[-2].word == last[-1].word
    features[:FEATURES] = [
        1, offer.rarity, offer.surprisal, offer.word == UNKNOWN_WORD, offer.is_a_repeat,
        offer == last, offer + 1 == last, after_last, after_last * last.rarity,
        after_last and after_other, after_other and not after_last, last.rarity, last.surprisal,
    ]


cdef class History:
    """The latest words of a sentence. It never changes."""

    cdef Tokens tokens

    def __cinit__(self):
        begin(self.tokens)

    def after(self, int word, double logprob):
        """`logprob` is the base model's."""
        cdef History longer = History.__new__(History)
        if word <= END_WORD:
            raise ValueError(f"no word has the id {word}")
        cdef size_t first = first_offer(self.tokens) - LEAD
        longer.tokens.assign(self.tokens.begin() + first, self.tokens.end())
        append(longer.tokens, word, logprob)
        return longer


cdef class Repeats:
    cdef float weights[FEATURES]

    def __cinit__(self, weights):
        self.weights = [weights[name] for name in USUAL_WEIGHTS]
        if len(weights) != FEATURES or not all([abs(each) <= 100 for each in self.weights]):
            raise ValueError("the weights of repeats are unknown or out of range")

    cdef inline double offer(self, const Tokens& tokens, size_t at) noexcept nogil:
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
        for at in range(first_offer(tokens), tokens.size()):
            mass = self.offer(tokens, at)
            total += mass
            own += mass if tokens[at].word == word else 0
        return (log(exp(logprob) + own) if own else logprob) - log1p(total)

    def logprob(self, History history not None, int word, double logprob):
        return self.adjusted(history.tokens, word, logprob)

    def distribution(self, History history not None, probabilities):
        """Both are by outcome."""
        cdef double total = 1, mass
        cdef size_t at
        probabilities = probabilities.copy()
        for at in range(first_offer(history.tokens), history.tokens.size()):
            mass = self.offer(history.tokens, at)
            probabilities[history.tokens[at].word - END_WORD] += mass
            total += mass
        return probabilities / total

    def score(self, const int[::1] text, const double[::1] logprobs):
        """`text` has END_WORD after each sentence."""
        cdef Tokens tokens
        cdef Py_ssize_t at
        if text.shape[0] != logprobs.shape[0]:
            raise ValueError("each token needs one score")
        adjusted = np.empty(text.shape[0])
        cdef double[::1] out = adjusted
        with nogil:
            begin(tokens)
            for at in range(text.shape[0]):
                out[at] = self.adjusted(tokens, text[at], logprobs[at])
                append(tokens, text[at], logprobs[at])
        return adjusted


def list_offers(const int[::1] text, const double[::1] logprobs):
    """For fitting. Each offer's position in the text, its word, and its features."""
    cdef Tokens tokens
    cdef vector[int] positions, words
    cdef vector[float] features
    cdef Py_ssize_t position
    cdef size_t at
    if text.shape[0] != logprobs.shape[0]:
        raise ValueError("each token needs one score")
    begin(tokens)
    for position in range(text.shape[0]):
        for at in range(first_offer(tokens), tokens.size()):
            positions.push_back(position)
            words.push_back(tokens[at].word)
            features.resize(features.size() + FEATURES)
            describe(tokens, at, &features[features.size() - FEATURES])
        append(tokens, text[position], logprobs[position])
    table = np.empty((positions.size(), FEATURES), np.float32)
    cdef float* out = floats_of(table, features.size())
    for at in range(features.size()):
        out[at] = features[at]
    return ids_from(positions), ids_from(words), table
