from libcpp.vector cimport vector

from slm._native.arena cimport ContextReader, Nodes


cdef class Futures:
    cdef ContextReader of_heads, of_leaves
    cdef vector[int] symbols

    cdef bint same(self, const Nodes& nodes, int one, int other) noexcept nogil
    cdef bint agree(
        self, ContextReader reader, const Nodes& nodes, int one, int other
    ) noexcept nogil
