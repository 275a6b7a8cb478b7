from libcpp.vector cimport vector

from slm._native.cells cimport Composer
from slm._native.kernels cimport Matrix
from slm._native.phrases cimport Phrases


cdef class PhraseVectors:
    cdef Phrases phrases
    cdef Composer composer
    cdef Matrix words
    cdef size_t generation, computed
    cdef vector[float] vectors, scratch

    cdef int catch_up(self) except -1 nogil
    cdef void copy(self, int symbol, float* to) noexcept nogil
