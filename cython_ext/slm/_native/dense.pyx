"""Packs trained layers. What these functions make lives as long as `owner`."""

from libc.string cimport memcpy

from slm._native.arrays cimport allocate, floats_of, strided_of
from slm._native.kernels cimport active, dense


cdef Matrix padded_matrix(list owner, int rows, int columns) except *:
    return dense(allocate(owner, <ptrdiff_t>rows * padded(columns)), rows, columns, padded(columns))


cdef float* padded_copy(list owner, values) except NULL:
    cdef int count = len(values)
    cdef float* copy = allocate(owner, padded(count))
    memcpy(copy, floats_of(values, count), count * sizeof(float))
    return copy


cdef Layer layer_of(list owner, weights, bias, int inputs) except *:
    cdef Matrix matrix = strided_of(weights)
    if matrix.rows != inputs or (bias is not None and len(bias) != matrix.columns):
        raise ValueError("a layer's weights do not fit its input or its bias")
    cdef float* packed = allocate(owner, <ptrdiff_t>inputs * padded(matrix.columns))
    cdef Layer layer = Layer(
        active().products(inputs, matrix.columns), packed, NULL, inputs, matrix.columns
    )
    layer.products.pack(matrix, packed)
    if bias is not None:
        layer.bias = padded_copy(owner, bias)
    return layer
