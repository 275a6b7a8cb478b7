from libcpp.vector cimport vector

from slm._native.arena cimport Legal
from slm._native.component cimport Scorer


cdef class RecallingScorer(Scorer):
    cdef Scorer scorer
    cdef size_t width, outcomes
    cdef size_t size  # of an answer: 1, or `outcomes`
    cdef int bits
    cdef vector[int] keys  # a range of outcomes and a context in each slot
    cdef vector[float] answers, computed
    cdef vector[int] missed_contexts

    cdef int answer(
        self, const int* contexts, int rows, const Legal* asked, int outcome, float* out
    ) except -1 nogil
    cdef int* key_of(self, size_t slot) noexcept nogil
