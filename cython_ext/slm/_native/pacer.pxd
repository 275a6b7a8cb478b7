cdef enum:
    WORK_BETWEEN_LOOKS = 128  # at the clock

cdef class Pacer:
    cdef object poll
    cdef size_t work
    cdef double next_poll

    cdef int poll_if_due(self) except -1 nogil


cdef inline int count_work(Pacer pacer, size_t hypotheses) except -1 nogil:
    pacer.work += hypotheses
    return pacer.poll_if_due() if pacer.work >= WORK_BETWEEN_LOOKS else 0
