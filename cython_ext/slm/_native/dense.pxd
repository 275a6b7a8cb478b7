# A trained layer, with its weights packed.

from slm._native.kernels cimport PANEL, Matrix, Products, block, padded

cdef struct Layer:
    const Products* products
    const float* packed
    const float* bias  # padded; may be null
    int inputs, outputs


cdef Layer layer_of(list owner, weights, bias, int inputs) except *
cdef float* padded_copy(list owner, values) except NULL
cdef Matrix padded_matrix(list owner, int rows, int columns) except *


cdef inline void forward_range(Layer layer, Matrix x, int first, int end, Matrix y) noexcept nogil:
    """Columns [first, end) of y = x W + b, and their neighbours up to whole panels."""
    first -= first % PANEL
    layer.products.multiply(
        block(x, 0, x.rows, 0, layer.inputs),
        layer.packed + <ptrdiff_t>first * layer.inputs,
        layer.bias + first if layer.bias else NULL,
        0,
        block(y, 0, x.rows, first, padded(end) - first),
    )


cdef inline Matrix forward(Layer layer, Matrix x, Matrix y) noexcept nogil:
    """Returns the part of y that it filled."""
    forward_range(layer, x, 0, layer.outputs, y)
    return block(y, 0, x.rows, 0, layer.outputs)
