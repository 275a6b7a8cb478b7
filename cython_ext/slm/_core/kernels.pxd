# What the other extensions use of cython_ext/kernels.

from libc.stdint cimport uint32_t
from libcpp.vector cimport vector


cdef extern from "kernels.hpp" namespace "slm" nogil:
    enum: PANEL

    enum Activation:
        IDENTITY, RELU, SIGMOID

    enum Cell:
        RECURSIVE, WNN, BENN

    struct Matrix:
        float* data
        int rows, columns
        ptrdiff_t row_stride, column_stride

    struct AdamStep:
        float beta1, beta2, epsilon, rate, shrink, gradient_scale

    cppclass Products:
        void pack(Matrix b, float* packed) const
        void multiply(
            Matrix a, const float* packed, const float* start, ptrdiff_t start_stride, Matrix out
        ) const

    cppclass Kernels:
        const char* name
        Products exact
        const Products* products(int inner, int columns) const
        void sum_rows(const float** rows, int count, int width, Activation kind, float* out) const
        void activate(float* x, int count, Activation kind) const
        void activate_backward(
            float* gradient, const float* y, int count, Activation kind, float scale
        ) const
        void dropout(float* x, int count, float rate, uint32_t key) const
        float log_sum_exp(const float* x, int count) const
        float softmax_gradient(float* x, int count, int target, float weight) const
        void blend(float* y, float y_scale, const float* x, float x_scale, ptrdiff_t count) const
        void adamw(
            float* values, float* gradient, float* mean, float* variance, ptrdiff_t count,
            AdamStep step,
        ) const
        float gate_forward(float* units, const float* vector, int width) const
        void gate_backward(
            float* units, const float* vector, float slope, float* vector_gradient, int width
        ) const
        void compose_forward(
            Cell cell, const float* products, const float* gates, const float* bias, float* parent,
            int width,
        ) const
        void compose_backward(
            Cell cell, float* products, float* gates, const float* bias, const float* parent,
            float* gradient, int width,
        ) const
        void lstm_forward(
            float* gates, const float* recurrent, const float* cell_before, float* cell,
            float* output, int width,
        ) const
        void lstm_backward(
            float* gates, const float* cell_before, const float* cell,
            const float* output_gradient, float* cell_gradient, int width,
        ) const


cdef const Kernels* active() noexcept nogil
cdef Activation activation_named(str name) except IDENTITY


cdef inline Matrix dense(const float* data, int rows, int columns, ptrdiff_t stride) noexcept nogil:
    cdef Matrix matrix
    matrix.data = <float*>data
    matrix.rows, matrix.columns = rows, columns
    matrix.row_stride, matrix.column_stride = stride, 1
    return matrix


cdef inline Matrix transposed(Matrix matrix) noexcept nogil:
    matrix.rows, matrix.columns = matrix.columns, matrix.rows
    matrix.row_stride, matrix.column_stride = matrix.column_stride, matrix.row_stride
    return matrix


cdef inline Matrix block(Matrix matrix, int row, int rows, int column, int columns) noexcept nogil:
    matrix.data += row * matrix.row_stride + column * matrix.column_stride
    matrix.rows, matrix.columns = rows, columns
    return matrix


cdef inline Matrix rows_from(Matrix matrix, int row, int rows) noexcept nogil:
    return block(matrix, row, rows, 0, matrix.columns)


cdef inline Matrix halves(Matrix matrix) noexcept nogil:
    """Each row of a matrix without gaps, as two."""
    return dense(matrix.data, 2 * matrix.rows, matrix.columns // 2, matrix.columns // 2)


cdef inline float* row_of(const Matrix& matrix, ptrdiff_t row) noexcept nogil:
    return matrix.data + row * matrix.row_stride


cdef inline int padded(int columns) noexcept nogil:
    return (columns + PANEL - 1) // PANEL * PANEL


cdef Matrix strided_of(object array) except *
cdef Matrix matrix_of(object array, Py_ssize_t rows=*, Py_ssize_t columns=*) except *
cdef float* floats_of(object array, Py_ssize_t count) except? NULL
cdef double* doubles_of(object array, Py_ssize_t count) except? NULL
cdef int* ints_of(object array, Py_ssize_t count) except? NULL
cdef int* ids_of(object array, Py_ssize_t count, int first, int last) except? NULL
cdef object ids_from(const vector[int]& values)
cdef float* allocate(list owner, Py_ssize_t count) except NULL


ctypedef void (*Task)(void* job, int task, int worker) noexcept nogil

cdef extern from "thread_pool.hpp" namespace "slm" nogil:
    cppclass Workers:
        Workers(int size) except +
        void run(Task task, void* job, int tasks)


cdef class ThreadPool:
    cdef Workers* workers
    cdef readonly int size
    cdef list memory
    cdef float* packing

    cdef void run(self, Task task, void* job, int tasks) noexcept
    cdef void product(self, Matrix a, Matrix b, const float* bias, bint add, Matrix out) noexcept


cdef void product_alone(
    Matrix a, Matrix b, const float* bias, bint add, Matrix out, float* packing, int worker
) noexcept nogil


cdef inline ptrdiff_t cut(ptrdiff_t count, int task, int tasks) noexcept nogil:
    """Where a task's share of `count` things starts."""
    return count * task // tasks


cdef enum:
    WORK_BETWEEN_LOOKS = 128  # at the clock


cdef class Poller:
    cdef object poll
    cdef size_t work
    cdef double next_poll

    cdef int poll_if_due(self) except -1 nogil


cdef inline int count_work(Poller poller, size_t rows) except -1 nogil:
    poller.work += rows
    return poller.poll_if_due() if poller.work >= WORK_BETWEEN_LOOKS else 0
