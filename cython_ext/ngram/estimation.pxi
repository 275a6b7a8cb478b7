# The passes of estimation.hpp. Files are given as descriptors, and `poll` may raise to stop one.

cdef extern from "estimation.hpp" namespace "slm" nogil:
    """
    static void raise_as_python() {
        try {
            throw;
        } catch (const slm::Interrupted&) {  // `poll` has set the error
        } catch (const std::system_error& error) {
            errno = error.code().value();
            PyErr_SetFromErrno(PyExc_OSError);
        } catch (const std::overflow_error& error) {
            PyErr_SetString(PyExc_OverflowError, error.what());
        } catch (const std::exception&) {
            PyErr_NoMemory();
        }
    }
    """
    void raise_as_python "::raise_as_python"()

    cppclass Poll:
        int (*call)(void*) except -1 nogil
        void* argument

    cppclass Run:
        int file
        long long start
        uint32_t records

    cppclass Order:
        int entries, before
        uint64_t threshold
        uint32_t count, kept
        uint64_t counts_of_counts[4]

    cppclass RunSorter:
        RunSorter(const uint32_t* text, uint32_t size, int order)
        void write(int file, Poll poll) except +raise_as_python

    cppclass Counter:
        Counter(vector[Order]& orders, uint32_t words) except +raise_as_python
        void count(const vector[Run]& runs, size_t buffer, Poll poll) except +raise_as_python

    void spread_lower "slm::spread"(
        const Order& shorter, int probabilities, const Order& longer, bint are_unigrams,
        uint32_t first, uint32_t size, float* out, Poll poll,
    ) except +raise_as_python
    void interpolate_order "slm::interpolate"(
        int context_file, uint32_t contexts, int entry_file, int lower_file,
        const double* discounts, int probability_file, int backoff_file, Poll poll,
    ) except +raise_as_python


cdef int call_poll(void* poll) except -1 nogil:
    with gil:
        PyErr_CheckSignals()
        (<object>poll)()
    return 0


cdef Poll poll_of(poll):
    cdef Poll wrapped
    wrapped.call, wrapped.argument = call_poll, <void*>poll
    return wrapped


def sort_run(text, int order, int file, poll):
    cdef const int* words = ids_of(text, len(text), START, INT_MAX)
    if len(text) < 2 or text[0] != START or text[len(text) - 1] != END_WORD or order < 1:
        raise ValueError("a run is whole sentences")
    cdef unique_ptr[RunSorter] sorter
    sorter.reset(new RunSorter(<const uint32_t*>words, len(text), order))
    cdef Poll polled = poll_of(poll)
    with nogil:
        sorter.get().write(file, polled)


cdef class SortedCounts:
    """`files` has those of `Order.entries` and `.before` for each order."""

    cdef vector[Order] orders

    def __cinit__(self, runs, files, thresholds, uint32_t words, size_t buffer_values, poll):
        cdef vector[Run] sorted_runs = vector[Run](len(runs))
        cdef unique_ptr[Counter] counter
        cdef Poll polled = poll_of(poll)
        self.orders.resize(len(files))
        for at, run in enumerate(runs):
            sorted_runs[at].file, sorted_runs[at].start, sorted_runs[at].records = run
        for at, (entries, before) in enumerate(files):
            self.orders[at].entries, self.orders[at].before = entries, before
            self.orders[at].threshold = thresholds[at]
        counter.reset(new Counter(self.orders, words))
        with nogil:
            counter.get().count(sorted_runs, buffer_values, polled)

    def summary(self, size_t level):
        """Its n-grams, those that are kept, and how many have each count from 1 to 4."""
        cdef Order* own = &self.orders.at(level)
        return own.count, own.kept, [own.counts_of_counts[at] for at in range(4)]

    def spread(self, size_t level, int probabilities, uint32_t first, uint32_t size, poll):
        """For some of a level's entries, their probabilities at the level below."""
        cdef Order* shorter = &self.orders.at(level - 1)
        cdef Order* longer = &self.orders.at(level)
        cdef Poll polled = poll_of(poll)
        lower = np.empty(size, np.float32)
        cdef float* out = floats_of(lower, size)
        with nogil:
            spread_lower(shorter[0], probabilities, longer[0], level == 1, first, size, out, polled)
        return lower


def interpolate(
    int context_file, uint32_t contexts, int entries, int lower, discounts, int probabilities,
    int backoffs, poll,
):
    cdef vector[double] by_count = [0, discounts[0], discounts[1], discounts[2]]
    cdef Poll polled = poll_of(poll)
    with nogil:
        interpolate_order(
            context_file, contexts, entries, lower, by_count.data(), probabilities, backoffs, polled
        )
