"""Spares a scorer the questions that it has lately answered.

A few words after two of a decoder's hypotheses differ, many of their contexts agree again.
A scorer's bits do not depend on its batch, so no score changes.
"""

from libc.string cimport memcmp, memcpy

from slm._native.arena cimport context_slot
from slm._native.component cimport MAX_ROWS, Component

cdef enum:
    OUTCOME_SLOT_BITS = 12
    DISTRIBUTION_SLOT_BITS = 10  # more would push the networks out of the processor's cache
    WHOLE = -1  # in place of an outcome: the distribution is wanted


cdef class RecallingScorer(Scorer):
    """Keeps either whole distributions or single outcomes' answers, and passes the others on."""

    def __cinit__(self, Component component not None, Scorer scorer not None, bint whole):
        self.scorer, self.width = scorer, component.reader.width
        self.outcomes = component.outcomes
        self.size = self.outcomes if whole else 1
        self.bits = DISTRIBUTION_SLOT_BITS if whole else OUTCOME_SLOT_BITS

    cdef int logprobs(self, const int* contexts, int rows, int outcome, float* out) except -1 nogil:
        cdef Legal asked[MAX_ROWS]
        cdef int row
        if self.size != 1:
            return self.scorer.logprobs(contexts, rows, outcome, out)
        for row in range(rows):
            asked[row] = Legal(outcome, outcome)  # empty, and so unlike any distribution's
        return self.answer(contexts, rows, asked, outcome, out)

    cdef int several_logprobs(
        self, const int* contexts, int rows, const int* outcomes, size_t count, float* out
    ) except -1 nogil:
        return self.scorer.several_logprobs(contexts, rows, outcomes, count, out)

    cdef int distributions(
        self, const int* contexts, int rows, const Legal* legal, float* out
    ) except -1 nogil:
        if self.size != self.outcomes:
            return self.scorer.distributions(contexts, rows, legal, out)
        return self.answer(contexts, rows, legal, WHOLE, out)

    cdef int* key_of(self, size_t slot) noexcept nogil:
        return self.keys.data() + slot * (2 + self.width)

    cdef int answer(
        self, const int* contexts, int rows, const Legal* asked, int outcome, float* out
    ) except -1 nogil:
        cdef size_t size = self.size, width = self.width, slot
        cdef size_t slots[MAX_ROWS]
        cdef int missed_rows[MAX_ROWS]
        cdef Legal missed[MAX_ROWS]
        cdef int row, count = 0, i
        cdef const int* context
        cdef int* key
        if self.keys.empty():
            self.answers.resize(size << self.bits)
            self.computed.resize(size * MAX_ROWS)
            self.missed_contexts.resize(width * MAX_ROWS)
            self.keys.resize((2 + width) << self.bits, -1)
        cdef int* fresh = self.missed_contexts.data()
        for row in range(rows):
            context = contexts + row * width
            slot = context_slot(asked[row].end, context, width, self.bits)
            key = self.key_of(slot)
            if (
                key[0] == asked[row].first
                and key[1] == asked[row].end
                and memcmp(key + 2, context, width * sizeof(int)) == 0
            ):
                memcpy(out + row * size, &self.answers[slot * size], size * sizeof(float))
            else:
                slots[count], missed_rows[count], missed[count] = slot, row, asked[row]
                memcpy(fresh + count * width, context, width * sizeof(int))
                count += 1
        if count and outcome == WHOLE:
            self.scorer.distributions(fresh, count, missed, self.computed.data())
        elif count:
            self.scorer.logprobs(fresh, count, outcome, self.computed.data())
        for i in range(count):
            key = self.key_of(slots[i])
            key[0], key[1] = missed[i].first, missed[i].end
            memcpy(key + 2, fresh + i * width, width * sizeof(int))
            memcpy(&self.answers[slots[i] * size], &self.computed[i * size], size * sizeof(float))
            memcpy(out + missed_rows[i] * size, &self.computed[i * size], size * sizeof(float))
        return 0
