from libcpp.vector cimport vector

from slm._native.arena cimport Item, Node


cdef class Futures:
    cdef vector[Item] of_heads, of_leaves

    cdef bint same(self, const Node* nodes, int one, int other) noexcept nogil
