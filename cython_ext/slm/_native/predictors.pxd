from libcpp.vector cimport vector

from slm._native.arena cimport Nodes
from slm._native.beam cimport Pool
from slm._native.memo cimport Memo


cdef class Predictors:
    cdef Memo ranking  # adds to the parses' scores
    cdef Memo scoring  # gives the words' probabilities: the second stage, or else `ranking`
    cdef const Nodes* arena  # the one that they last read
    cdef vector[int] rows  # of the latest request, for each parse in its pool
    cdef Pool spare_pool

    cdef void recall(self, bint on) noexcept
    cdef void replace_nodes(self, const Nodes& nodes, size_t first) noexcept nogil
    cdef int ask(self, Memo predictor, Nodes& nodes, Pool& pool) except -1 nogil
    cdef double add_word(self, Memo predictor, Nodes& nodes, Pool& pool, int word) except? 1 nogil
    cdef double predict(self, Nodes& nodes, Pool& pool, int word) except? 1 nogil
    cdef int share_among_contexts(
        self, Memo predictor, Nodes& nodes, Pool& pool, vector[double]& shares
    ) except -1 nogil
