from libcpp.vector cimport vector

from slm._native.arena cimport MoveTable, Nodes
from slm._native.beam cimport Hypothesis, Pool
from slm._native.futures cimport Futures
from slm._native.memo cimport Memo
from slm._native.pacer cimport Pacer

cdef extern from "stack.hpp" namespace "slm" nogil:
    struct Candidate:
        double score
        int parent, move
        bint is_tag
        int node, row
        double staying

    cppclass Stack:
        vector[Candidate] kept
        void configure(size_t depth, double threshold)
        double bar()
        void offer(const Candidate& candidate) except +
        void offer_all(
            double score, int parent, const float* logprobs, int first, int end, bint is_tag,
            double floor,
        ) except +


cdef class Extender:
    cdef MoveTable moves
    cdef Memo tagger, constructor
    cdef Futures futures
    cdef Pacer pacer
    cdef double threshold
    cdef size_t pool_size
    cdef Pool next_pool
    cdef Stack stack, next_stack
    cdef double floor  # what scores less than this cannot reach the next pool
    cdef vector[int] rows
    cdef vector[double] losses
    cdef vector[int] first_of_row, next_of_row  # a stack's parses, listed by constructor's row

    cdef void recall(self, bint on) noexcept
    cdef int extend(self, Nodes& nodes, Pool& pool, int word, bint merging) except -1 nogil
    cdef int offer_tags(
        self, Nodes& nodes, Hypothesis* parses, size_t count, int word
    ) except -1 nogil
    cdef const float* ask_constructor(self, Nodes& nodes, int word) except NULL nogil
    cdef int offer_unaries(self, Nodes& nodes, int word) except -1 nogil
    cdef int merge_stack(self, Nodes& nodes) except -1 nogil
    cdef int close_stack(self, Nodes& nodes, int word, bint merging) except -1 nogil
    cdef int prune(self, Pool& pool, double floor) except -1 nogil
