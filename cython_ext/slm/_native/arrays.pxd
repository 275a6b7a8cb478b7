from libcpp.vector cimport vector

from slm._native.kernels cimport Matrix


cdef Matrix strided_of(object array) except *
cdef Matrix matrix_of(object array, Py_ssize_t rows=*, Py_ssize_t columns=*) except *
cdef float* floats_of(object array, Py_ssize_t count) except? NULL
cdef int* ids_of(object array, Py_ssize_t count, int first, int last) except? NULL
cdef object ids_from(const vector[int]& values)
cdef float* allocate(list owner, Py_ssize_t count) except NULL
