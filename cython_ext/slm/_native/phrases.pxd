from libc.stdint cimport uint64_t
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

from slm._native.arena cimport ContextReader, Nodes


cdef class Phrases:
    cdef vector[int] children  # (phrases, 2), as symbols
    cdef size_t generation  # counts the times that numbering began again
    cdef unordered_map[uint64_t, int] symbol_of_pair
    cdef size_t first_node
    cdef vector[int] symbol_of_node  # from `first_node` on; 0 for one that is not yet known
    cdef vector[int] waiting

    cdef void clear(self) noexcept nogil
    cdef void start_at(self, size_t first_node) noexcept nogil
    cdef void forget_nodes(self, size_t first) noexcept nogil
    cdef int symbol(self, const Nodes& nodes, int node, int* symbol) except -1 nogil
    cdef int identify(self, ContextReader reader, const Nodes& nodes, int* context) except -1 nogil
