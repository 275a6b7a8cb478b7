# Stopping compiled work, which does not see Python's signals.

cdef double SECONDS_BETWEEN_POLLS = 0.05


cdef double now() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + 1e-9 * time.tv_nsec


cdef class Poller:
    """Lets work without the GIL be stopped: calls a function, which may raise, now and then."""

    def __cinit__(self, poll):
        self.poll, self.next_poll = poll, now() + SECONDS_BETWEEN_POLLS

    cdef int poll_if_due(self) except -1 nogil:
        self.work = 0
        if self.poll is not None and now() >= self.next_poll:
            with gil:
                self.poll()
            self.next_poll = now() + SECONDS_BETWEEN_POLLS
        return 0


ctypedef void (*Handler)(int) noexcept nogil

cdef extern from "<signal.h>" nogil:
    enum:
        SIGALRM, SIGINT

    struct Action "sigaction":
        Handler sa_handler

    int sigaction(int number, const Action* action, Action* previous)

cdef enum:
    PATIENCE_MICROSECONDS = 800000
    RETRY_MICROSECONDS = 10000

cdef Action pythons  # what Python does at Ctrl-C


cdef void give_up(int number) noexcept nogil:
    if write(STDERR_FILENO, <const char*>b"Interrupted.\n", 13) < 0:
        pass  # there is nobody to tell
    _exit(128 + SIGINT)


cdef void set_timer(long microseconds) noexcept nogil:
    cdef itimerval timer
    timer.it_interval.tv_sec = timer.it_interval.tv_usec = timer.it_value.tv_sec = 0
    timer.it_value.tv_usec = microseconds
    setitimer(ITIMER_REAL, &timer, NULL)


cdef void handle(int number, Handler handler) noexcept nogil:
    cdef Action action = pythons
    action.sa_handler = handler
    sigaction(number, &action, NULL)


cdef void start_waiting(int number) noexcept nogil:
    handle(SIGALRM, give_up)
    set_timer(PATIENCE_MICROSECONDS)
    pythons.sa_handler(number)


cdef void ask_again(int number) noexcept nogil:
    start_waiting(SIGINT)


def _answer(number, frame):
    set_timer(0)
    raise KeyboardInterrupt


def _on_ignored_error(report):
    """Python drops what a finaliser or a collector's callback raises, so Ctrl-C must come again."""
    if report.exc_type is KeyboardInterrupt:
        handle(SIGALRM, ask_again)
        set_timer(RETRY_MICROSECONDS)
    else:
        sys.__unraisablehook__(report)


def enforce_ctrl_c():
    """Ends the process if Python cannot answer Ctrl-C in time, as in one operation on a huge array.

    That is as safe as a kill, which no output or checkpoint minds. For a program's main thread.
    A process that was started to ignore Ctrl-C still does.
    """
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _answer)
        sigaction(SIGINT, NULL, &pythons)
        handle(SIGINT, start_waiting)
        sys.unraisablehook = _on_ignored_error
