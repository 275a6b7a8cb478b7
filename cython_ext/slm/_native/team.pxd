from slm._native.kernels cimport Matrix

ctypedef void (*Task)(void* job, int task, int worker) noexcept nogil

cdef extern from "team.hpp" namespace "slm" nogil:
    cppclass ThreadTeam:
        ThreadTeam(int size) except +
        void run(Task task, void* job, int tasks)


cdef class Team:
    cdef ThreadTeam* threads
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
