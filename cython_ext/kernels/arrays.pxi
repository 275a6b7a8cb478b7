# The Python boundary: checks an array's type, shape and ids, and borrows its memory.
#
# The caller keeps the array alive for as long as it uses the pointer. Cython's typed memoryviews
# would do the same, but double the time that a small extension takes to compile.

cdef enum:
    CACHE_LINE = 64


cdef Matrix strided_of(object array) except *:
    """Any two-dimensional float32 array, a transposed one included."""
    cdef Py_buffer view
    cdef Matrix matrix
    PyObject_GetBuffer(array, &view, PyBUF_RECORDS_RO)
    try:
        if view.ndim != 2 or strcmp(view.format, "f") or max(array.shape) > INT_MAX:
            raise ValueError("expected a float32 matrix")
        matrix.data = <float*>view.buf
        matrix.rows, matrix.columns = view.shape[0], view.shape[1]
        matrix.row_stride, matrix.column_stride = view.strides[0] // 4, view.strides[1] // 4
    finally:
        PyBuffer_Release(&view)
    return matrix


cdef Matrix matrix_of(object array, Py_ssize_t rows=-1, Py_ssize_t columns=-1) except *:
    """A matrix whose rows are contiguous, with the sizes that are given."""
    cdef Matrix matrix = strided_of(array)
    if matrix.columns > 1 and matrix.column_stride != 1:
        raise ValueError("expected a matrix with contiguous rows")
    if rows not in (-1, matrix.rows) or columns not in (-1, matrix.columns):
        raise ValueError(f"expected shape ({rows}, {columns}), not {array.shape}")
    return matrix


cdef void* contiguous(object array, const char* format, Py_ssize_t count) except? NULL:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_RECORDS_RO)
    try:
        if strcmp(view.format, format) or view.len != view.itemsize * count:
            raise ValueError(f"expected {count} values of type {format.decode()!r}")
        if not PyBuffer_IsContiguous(&view, b"C"):
            raise ValueError("expected a contiguous array")
        return view.buf
    finally:
        PyBuffer_Release(&view)


cdef float* floats_of(object array, Py_ssize_t count) except? NULL:
    return <float*>contiguous(array, "f", count)


cdef double* doubles_of(object array, Py_ssize_t count) except? NULL:
    return <double*>contiguous(array, "d", count)


cdef int* ints_of(object array, Py_ssize_t count) except? NULL:
    return <int*>contiguous(array, "i", count)


cdef int* ids_of(object array, Py_ssize_t count, int first, int last) except? NULL:
    """`count` int32 values, each in [first, last)."""
    cdef int* ids = ints_of(array, count)
    cdef Py_ssize_t i
    for i in range(count):
        if not first <= ids[i] < last:
            raise ValueError(f"id {ids[i]} is outside [{first}, {last})")
    return ids


cdef object ids_from(const vector[int]& values):
    """A copy, as an array."""
    ids = np.empty(values.size(), np.int32)
    if not values.empty():
        memcpy(ints_of(ids, values.size()), values.data(), values.size() * sizeof(int))
    return ids


cdef float* allocate(list owner, Py_ssize_t count) except NULL:
    """Zeroed floats, aligned to a cache line, that live as long as `owner`."""
    memory = np.zeros(count + CACHE_LINE // 4, np.float32)
    owner.append(memory)
    cdef size_t address = <size_t>floats_of(memory, len(memory))
    return <float*>((address + CACHE_LINE - 1) // CACHE_LINE * CACHE_LINE)
