from libcpp.vector cimport vector


# Parents of one level, which stand together.
cdef struct Run:
    int first, count


cdef class Levels:
    cdef int leaves, parents
    cdef vector[int] places  # by node; a leaf's is its number
    cdef vector[int] children  # (parents, 2), all as places
    cdef vector[vector[Run]] shares  # by thread, from the lowest level up

    cdef int arrange(self, int leaves, const int* children, int parents, int threads) except -1
