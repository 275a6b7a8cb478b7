"""Counts that may be uncertain, after Zhang and Chiang (2014). On whole numbers they are exact."""

from libc.limits cimport INT_MAX
from libc.math cimport floor
from libc.stdint cimport uint32_t
from libcpp.vector cimport vector

from slm._native.arrays cimport ids_of
from slm._native.pairs cimport prefetch

import numpy as np

cdef enum:
    TRACKED = 5  # the discounts need P(c = k) up to k = 4
    AHEAD = 16

# A total this near a whole number is that number, less float32's rounding of its parts.
cdef double ROUNDING = 1e-5

cdef struct Count:
    uint32_t certain
    uint32_t doubt  # 0 if every occurrence is certain

# The sum of some independent occurrences, each with its own probability.
cdef struct Doubt:
    double mean
    float at_least[TRACKED]  # P(sum > k)


cdef class Counts:
    """A count c for each id, which is 0 until something is added to it."""

    cdef vector[Count] counts
    cdef vector[Doubt] doubts

    def __cinit__(self):
        self.doubts.resize(1)

    def copy(self):
        cdef Counts other = Counts()
        other.counts, other.doubts = self.counts, self.doubts
        return other

    def add(self, ids, const double[::1] totals=None):
        """Rows are independent, and those with the id -1 are skipped.

        A total t is ⌊t⌋ certain occurrences and one of probability t - ⌊t⌋. The default is 1.
        """
        cdef Py_ssize_t rows = len(ids), row
        cdef const int* at = ids_of(ids, rows, -1, INT_MAX)
        cdef double total = 1, whole
        cdef bint weighted = totals is not None
        if weighted and totals.shape[0] != rows:
            raise ValueError("each id needs a total")
        self.counts.resize(max(self.counts.size(), ids.max(initial=-1) + 1))
        for row in range(rows):
            if row + AHEAD < rows:
                prefetch(self.counts.data() + at[row + AHEAD])
            if at[row] < 0:
                continue
            if weighted:
                total = totals[row]
                if not 0 <= total < 4e9:
                    raise ValueError(f"{total} is not a count")
            whole = floor(total + ROUNDING)
            self.counts[at[row]].certain += <uint32_t>whole
            if total - whole > (ROUNDING if whole else 0):
                self.add_doubtful(&self.counts[at[row]], total - whole)

    cdef int add_doubtful(self, Count* count, double chance) except -1:
        cdef int k
        if not count.doubt:
            count.doubt = self.doubts.size()
            self.doubts.push_back(self.doubts[0])
        cdef Doubt* doubt = &self.doubts[count.doubt]
        doubt.mean += chance
        for k in range(TRACKED - 1, -1, -1):
            doubt.at_least[k] += chance * ((doubt.at_least[k - 1] if k else 1) - doubt.at_least[k])
        return 0

    cdef inline double at_least(self, Count count, uint32_t k) noexcept:
        if k <= count.certain:
            return 1
        return self.doubts[count.doubt].at_least[k - count.certain - 1]

    def means(self):
        """E[c]."""
        means = np.empty(self.counts.size())
        cdef double[::1] out = means
        cdef size_t i
        for i in range(self.counts.size()):
            out[i] = self.counts[i].certain + self.doubts[self.counts[i].doubt].mean
        return means

    def discounted(self, double one, double two, double more):
        """E[D(c)], given D(1), D(2) and D(3 or more). With all three 1, it is P(c > 0)."""
        masses = np.empty(self.counts.size())
        cdef double[::1] out = masses
        cdef size_t i
        for i in range(self.counts.size()):
            out[i] = (
                one * self.at_least(self.counts[i], 1)
                + (two - one) * self.at_least(self.counts[i], 2)
                + (more - two) * self.at_least(self.counts[i], 3)
            )
        return masses

    def counts_of_counts(self):
        """How many counts are expected to be 1, 2, 3 and 4."""
        cdef vector[double] expected = vector[double](TRACKED - 1, 0)
        cdef Count count
        cdef int k
        for count in self.counts:
            for k in range(1, TRACKED):
                expected[k - 1] += self.at_least(count, k) - self.at_least(count, k + 1)
        return expected
