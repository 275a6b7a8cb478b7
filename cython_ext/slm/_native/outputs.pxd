from libcpp.vector cimport vector

from slm._native.arena cimport Legal
from slm._native.dense cimport Layer
from slm._native.kernels cimport Matrix


cdef class OutputLayers:
    cdef readonly int inputs, outcomes
    cdef list memory
    cdef Layer projection  # null weights if there is none
    cdef Layer top  # over the classes if there are any, or else over the outcomes
    cdef vector[Layer] within  # by class
    cdef vector[int] class_of, rank, members


cdef class Softmaxes:
    cdef OutputLayers layers
    cdef list memory
    cdef Matrix projected, logits, within_logits
    cdef Matrix features  # of the rows that were read last
    cdef vector[float] totals  # their top layer's normalisers

    cdef void project(self, Matrix hidden) noexcept nogil
    cdef void read(self, Matrix hidden) noexcept nogil
    cdef void logprobs(self, int first, int rows, int outcome, float* out) noexcept nogil
    cdef void distributions(self, Matrix hidden, const Legal* legal, float* out) noexcept nogil
    cdef void factored_distributions(self, float* out) noexcept nogil
