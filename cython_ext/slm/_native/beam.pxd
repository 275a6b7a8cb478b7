from libc.math cimport INFINITY, exp, log
from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

from slm._native.arena cimport MoveTable, Nodes

cdef struct Hypothesis:
    double score  # log P(words, parse)
    int top

# The hypotheses that have taken null, from most exposed heads to fewest.
ctypedef vector[Hypothesis] Pool


cdef inline double best_score(const Pool& pool) noexcept nogil:
    cdef double best = -INFINITY
    cdef size_t i
    for i in range(pool.size()):
        best = max(best, pool[i].score)
    return best


cdef inline double log_total(const Pool& pool) noexcept nogil:
    cdef double best = best_score(pool), total = 0
    cdef size_t i
    for i in range(pool.size()):
        total += exp(pool[i].score - best)
    return best + log(total)


cdef list ranked_parses(MoveTable moves, const Nodes& nodes, const Pool& pool, int count)


cdef class Segment:
    cdef Segment earlier
    cdef Nodes nodes
    cdef size_t first  # the number of its first node
    cdef size_t words  # how many segments come before it
    cdef uint64_t serial


cdef class Beam:
    cdef Segment segment
    cdef Pool pool
    cdef MoveTable moves


cdef class Workspace:
    cdef Nodes nodes
    cdef vector[uint64_t] serials  # of the segments that `nodes` starts with

    cdef Py_ssize_t load(self, Segment last) except -1
    cdef Segment seal(self, Segment earlier)
