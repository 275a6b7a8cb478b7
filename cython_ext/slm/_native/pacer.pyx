"""Lets long work without the GIL be stopped: it calls a function, which may raise, now and then."""

from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

cdef double SECONDS_BETWEEN_POLLS = 0.05


cdef double now() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + 1e-9 * time.tv_nsec


cdef class Pacer:
    def __cinit__(self, poll):
        self.poll, self.next_poll = poll, now() + SECONDS_BETWEEN_POLLS

    cdef int poll_if_due(self) except -1 nogil:
        self.work = 0
        if self.poll is not None and now() >= self.next_poll:
            with gil:
                self.poll()
            self.next_poll = now() + SECONDS_BETWEEN_POLLS
        return 0
