from libcpp.vector cimport vector

from slm._native.arena cimport ContextReader, Legal, Nodes
from slm._native.component cimport Scorer
from slm._native.pacer cimport Pacer
from slm._native.phrases cimport Phrases


cdef class Memo:
    cdef Pacer pacer
    cdef Scorer scorer  # one of the next two
    cdef Scorer plain, recalling
    cdef ContextReader reader
    cdef Phrases phrases
    cdef int outcomes, count, evaluated
    cdef vector[int] contexts, slots
    cdef vector[Legal] legal
    cdef vector[float] results, batch

    cdef void recall(self, bint on) noexcept
    cdef void forget_nodes(self, size_t first) noexcept nogil
    cdef void clear(self) noexcept nogil
    cdef int request(self, Nodes& nodes, int top, int new_word, Legal legal) except -1 nogil
    cdef const float* logprobs(self, int outcome) except NULL nogil
    cdef const float* several_logprobs(self, const vector[int]& outcomes) except NULL nogil
    cdef const float* distributions(self) except NULL nogil
