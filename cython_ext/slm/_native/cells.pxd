from slm._native.kernels cimport Cell, Matrix


# Some parents' working values, a row for each. All widths are padded.
cdef struct Pairs:
    Matrix children  # the left child's vector, then the right one's
    Matrix products  # W_l h_l, then W_r h_r
    Matrix units  # the hidden units of the left child's gate, then of the right one's
    Matrix gates


cdef class Composer:
    cdef readonly int width, gate_width
    cdef int span, gate_span  # the widths, padded
    cdef Cell cell
    cdef list memory
    cdef float* bias
    cdef float* gate_bias
    cdef float* gate_vector
    cdef float* packed[3]  # W_l, W_r and W_m
    cdef float* packed_transposes[3]

    cdef Pairs pairs_in(self, float* memory, int rows) noexcept nogil
    cdef size_t pair_floats(self) noexcept nogil
    cdef void forward(self, Pairs pairs, Matrix parents) noexcept nogil
    cdef void backward(
        self, Pairs pairs, Matrix parents, Matrix gradients, Matrix children_gradients,
        Matrix gate_vector_gradients,
    ) noexcept nogil
