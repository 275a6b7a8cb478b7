# Counts of what a document's last DOCUMENT_WINDOW tokens say of the next one.
#
# There are ESTIMATES relative frequencies, each among some of those tokens:
#
#   ranges:  the words among the latest so many
#   matches: those that followed the same last words as the next one does, the nearer the more
#
# Each sum is of integers, or in an order that the window fixes, so no bit depends on where a text
# was cut. slm/lm/documents.py turns the counts into probabilities.

cdef enum:
    REACH = 8192
    RANGES = 3
    MATCHES = 4
    ESTIMATES = RANGES + MATCHES
    LONGEST_MATCH = 5
    RECENT = 200  # tokens, over which the rate of repeats is taken
    NEAR = 200  # tokens away, a match has half its weight

DOCUMENT_WINDOW = REACH
cdef int[RANGES] RANGE_TOKENS = [100, 800, REACH]
cdef int[MATCHES] MATCH_WORDS = [1, 2, 3, LONGEST_MATCH]

# An estimate's count of the word in question, of all words, and of the unknown ones. A match's
# `steady` is its count of its latest word; a range's is its total times the recent rate of repeats.
cdef struct Tallies:
    double own[ESTIMATES]
    double total[ESTIMATES]
    double unknown[ESTIMATES]
    double steady[ESTIMATES]


cdef class DocumentCounts:
    """Tokens in order, with 0 for a sentence's end. `starts` has each one's document's first."""

    cdef object arrays
    cdef const int* words
    cdef const int* unknown
    cdef const int* starts
    cdef int size
    cdef vector[int] previous  # by token: the last one before it with the same word, or -1
    cdef vector[int] of_all, of_unknown, of_repeats  # running counts of words

    def __cinit__(self, words, int distinct, unknown, starts):
        cdef int at, word, size = len(words)
        cdef vector[int] latest = vector[int](distinct, -1)
        cdef bint is_a_repeat
        self.arrays, self.size = (words, unknown, starts), size
        self.words = ids_of(words, size, 0, distinct)
        self.unknown, self.starts = ids_of(unknown, size, 0, 2), ids_of(starts, size, 0, size)
        self.of_all = self.of_unknown = self.of_repeats = vector[int](size + 1, 0)
        for at in range(size):
            if self.starts[at] > at:
                raise ValueError("a document starts after one of its tokens")
            word = self.words[at]
            self.previous.push_back(latest[word])
            is_a_repeat = word and latest[word] >= max(self.starts[at], at - (REACH - RECENT))
            latest[word] = at
            self.of_all[at + 1] = self.of_all[at] + (word != 0)
            self.of_unknown[at + 1] = self.of_unknown[at] + self.unknown[at]
            self.of_repeats[at + 1] = self.of_repeats[at] + is_a_repeat

    def tally(self, positions, candidates):
        """Tallies (questions, 4, ESTIMATES) of the tokens before each position.

        The word in question is that of the candidate: the position itself, or the word's last token
        before it.
        """
        cdef Py_ssize_t count = len(positions), at
        cdef const int* places = ids_of(positions, count, 0, self.size)
        cdef const int* asked = ids_of(candidates, count, 0, self.size)
        tallies = np.zeros((count, 4, ESTIMATES))
        cdef Tallies* out = <Tallies*>doubles_of(tallies, tallies.size)
        with nogil:
            for at in range(count):
                self.tally_ranges(places[at], asked[at], out[at])
                self.tally_matches(places[at], self.words[asked[at]], out[at])
        return tallies

    cdef void tally_ranges(self, int now, int candidate, Tallies& out) noexcept nogil:
        cdef int at = self.previous[now] if candidate >= now else candidate, number, first
        cdef int recent = max(self.starts[now], now - RECENT)
        cdef double own = 0, rate = self.of_repeats[now] - self.of_repeats[recent]
        rate /= max(1, self.of_all[now] - self.of_all[recent])
        for number in range(RANGES):
            first = max(self.starts[now], now - RANGE_TOKENS[number])
            while at >= first and self.words[at]:
                own += 1
                at = self.previous[at]
            out.own[number] = own
            out.total[number] = self.of_all[now] - self.of_all[first]
            out.unknown[number] = self.of_unknown[now] - self.of_unknown[first]
            out.steady[number] = rate * out.total[number]

    cdef void tally_matches(self, int now, int word, Tallies& out) noexcept nogil:
        cdef int first = max(self.starts[now], now - REACH), length, follower, number
        cdef int at = self.previous[now - 1] if now > first else -1
        cdef int latest[ESTIMATES]
        cdef double weight
        while at >= first:
            length, follower = 1, self.words[at + 1]
            while (
                length < LONGEST_MATCH
                and at - length >= first
                and self.words[at - length] == self.words[now - 1 - length]
            ):
                length += 1
            weight = NEAR / <double>(NEAR + now - at)
            for number in range(RANGES, ESTIMATES):
                if length < MATCH_WORDS[number - RANGES]:
                    break
                if not out.total[number]:
                    latest[number] = follower
                out.own[number] += weight * (follower == word)
                out.total[number] += weight
                out.unknown[number] += weight * self.unknown[at + 1]
                out.steady[number] += weight * (follower == latest[number])
            at = self.previous[at]
