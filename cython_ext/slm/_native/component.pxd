from slm._native.arena cimport ContextReader, Legal
from slm._native.phrases cimport Phrases

cdef enum:
    MAX_ROWS = 24  # the most contexts in one call to a scorer


cdef class Scorer:
    cdef Phrases phrases  # whose symbols it reads; None for most

    cdef int logprobs(self, const int* contexts, int rows, int outcome, float* out) except -1 nogil
    cdef int several_logprobs(
        self, const int* contexts, int rows, const int* outcomes, size_t count, float* out
    ) except -1 nogil
    cdef int distributions(
        self, const int* contexts, int rows, const Legal* legal, float* out
    ) except -1 nogil


cdef class Component:
    cdef readonly ContextReader reader
    cdef readonly int outcomes, words, labels

    cdef Scorer scorer(self)
