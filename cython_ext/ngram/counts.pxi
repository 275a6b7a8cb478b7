# Counting n-grams: a hash table numbers (context, symbol) pairs, and each number has a count.

cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)

cdef struct Slot:
    int first, second
    int number  # plus one, so that fresh memory is empty


cdef inline size_t place_of(int first, int second, size_t places) noexcept nogil:
    cdef uint64_t digest = (<uint64_t>first << 32 | <unsigned>second) * 0x9E3779B97F4A7C15ULL
    digest = (digest ^ digest >> 32) * 0xD6E8FEB86659FD93ULL
    return (digest >> 32) * places >> 32


cdef inline Slot* home_of(PairIndex index, int first, int second) noexcept nogil:
    return index.slots + place_of(first, second, index.capacity)


cdef inline Slot* probe(PairIndex index, Slot* slot, int first, int second) noexcept nogil:
    """From a pair's home to its slot, or to the empty one where it belongs."""
    while slot.number and (slot.first != first or slot.second != second):
        slot += 1
        if slot == index.slots + index.capacity:
            slot = index.slots
    return slot

cdef enum:
    AHEAD = 16  # slots are fetched from memory this many rows before they are needed
    ROWS_BETWEEN_SIGNALS = 1 << 18

cdef double FULLEST = 0.7


cdef class PairIndex:
    """Pairs are numbered from 0 as they first arrive. A pair with a -1 in it has the number -1."""

    cdef object memory
    cdef Slot* slots
    cdef size_t capacity, count

    def __cinit__(self, size_t expected=0):
        self.reserve(max(expected, 8))

    def __len__(self):
        return self.count

    cdef int reserve(self, size_t pairs) except -1:
        """Makes the table half full when it has that many pairs."""
        if pairs > INT_MAX:
            raise MemoryError
        cdef const Slot* old = self.slots
        cdef size_t i, old_capacity = self.capacity
        # NumPy asks for huge pages, which halve the time of a look-up in a large table.
        memory = np.zeros(6 * pairs, np.int32)
        self.slots, self.capacity = <Slot*>ints_of(memory, 6 * pairs), 2 * pairs
        for i in range(old_capacity):
            if old[i].number:
                probe(self, home_of(self, old[i].first, old[i].second), -1, -1)[0] = old[i]
        self.memory = memory
        return 0

    def find(self, firsts, seconds):
        """Each pair's number, or -1."""
        return numbers_of(self, firsts, seconds, False)

    def insert(self, firsts, seconds):
        """Each pair's number."""
        return numbers_of(self, firsts, seconds, True)

    def pairs(self):
        """The firsts and the seconds, by number."""
        firsts, seconds = np.empty(self.count, np.int32), np.empty(self.count, np.int32)
        cdef int* first = ints_of(firsts, self.count)
        cdef int* second = ints_of(seconds, self.count)
        cdef size_t i
        for i in range(self.capacity):
            if self.slots[i].number:
                first[self.slots[i].number - 1] = self.slots[i].first
                second[self.slots[i].number - 1] = self.slots[i].second
        return firsts, seconds


cdef object numbers_of(PairIndex index, firsts, seconds, bint inserting):
    cdef Py_ssize_t rows = len(firsts), row
    cdef const int* first = ids_of(firsts, rows, -1, INT_MAX)
    cdef const int* second = ids_of(seconds, rows, -1, INT_MAX)
    cdef Slot* slot
    numbers = np.empty(rows, np.int32)
    cdef int* out = ints_of(numbers, rows)
    for row in range(rows):
        if row % ROWS_BETWEEN_SIGNALS == 0:
            PyErr_CheckSignals()
        if row + AHEAD < rows:
            prefetch(home_of(index, first[row + AHEAD], second[row + AHEAD]))
        if first[row] < 0 or second[row] < 0:
            out[row] = -1
            continue
        if inserting and index.count >= FULLEST * index.capacity:
            index.reserve(index.capacity)
        slot = probe(index, home_of(index, first[row], second[row]), first[row], second[row])
        if inserting and not slot.number:
            index.count += 1
            slot[0] = Slot(first[row], second[row], index.count)
        out[row] = slot.number - 1
    return numbers


def grouped(labels, int count):
    """The positions of `labels` in order of label, and where each label's run starts."""
    cdef Py_ssize_t rows = len(labels), row
    cdef const int* label = ids_of(labels, rows, 0, count)
    positions, starts = np.empty(rows, np.int32), np.zeros(count + 2, np.int32)
    cdef int* position = ints_of(positions, rows)
    cdef int* start = ints_of(starts, count + 2)
    for row in range(rows):
        start[label[row] + 2] += 1
    for row in range(count):
        start[row + 2] += start[row + 1]
    for row in range(rows):
        position[start[label[row] + 1]] = row
        start[label[row] + 1] += 1
    return positions, starts[:count + 1]


cdef enum:
    TRACKED = 5  # the discounts need P(c = k) up to k = 4

# A total this near a whole number is that number, less float32's rounding of its parts.
cdef double ROUNDING = 1e-5

cdef struct Count:
    uint32_t certain
    uint32_t doubt  # 0 if every occurrence is certain

# The sum of some independent occurrences, each with its own probability.
cdef struct Doubt:
    double mean
    float at_least[TRACKED]  # P(sum > k)


cdef class Counts:
    """A count c for each id, which is 0 until something is added to it.

    Counts may be uncertain, after Zhang and Chiang (2014). On whole numbers they are exact.
    """

    cdef vector[Count] counts
    cdef vector[Doubt] doubts

    def __cinit__(self):
        self.doubts.resize(1)

    def copy(self):
        cdef Counts other = Counts()
        other.counts, other.doubts = self.counts, self.doubts
        return other

    def add(self, ids, totals=None):
        """Rows are independent, and those with the id -1 are skipped.

        A total t is ⌊t⌋ certain occurrences and one of probability t - ⌊t⌋. The default is 1.
        """
        cdef Py_ssize_t rows = len(ids), row
        cdef const int* at = ids_of(ids, rows, -1, INT_MAX)
        cdef double total = 1, whole
        cdef const double* given = NULL
        if totals is not None:
            given = doubles_of(totals, rows)
        self.counts.resize(max(self.counts.size(), ids.max(initial=-1) + 1))
        for row in range(rows):
            if row + AHEAD < rows:
                prefetch(self.counts.data() + at[row + AHEAD])
            if at[row] < 0:
                continue
            if given:
                total = given[row]
                if not 0 <= total < 4e9:
                    raise ValueError(f"{total} is not a count")
            whole = floor(total + ROUNDING)
            self.counts[at[row]].certain += <uint32_t>whole
            if total - whole > (ROUNDING if whole else 0):
                self.add_doubtful(&self.counts[at[row]], total - whole)

    cdef int add_doubtful(self, Count* count, double chance) except -1:
        cdef int k
        if not count.doubt:
            count.doubt = self.doubts.size()
            self.doubts.push_back(self.doubts[0])
        cdef Doubt* doubt = &self.doubts[count.doubt]
        doubt.mean += chance
        for k in range(TRACKED - 1, -1, -1):
            doubt.at_least[k] += chance * ((doubt.at_least[k - 1] if k else 1) - doubt.at_least[k])
        return 0

    cdef inline double at_least(self, Count count, uint32_t k) noexcept:
        if k <= count.certain:
            return 1
        return self.doubts[count.doubt].at_least[k - count.certain - 1]

    def means(self):
        """E[c]."""
        means = np.empty(self.counts.size())
        cdef double* out = doubles_of(means, len(means))
        cdef size_t i
        for i in range(self.counts.size()):
            out[i] = self.counts[i].certain + self.doubts[self.counts[i].doubt].mean
        return means

    def discounted(self, double one, double two, double more):
        """E[D(c)], given D(1), D(2) and D(3 or more). With all three 1, it is P(c > 0)."""
        masses = np.empty(self.counts.size())
        cdef double* out = doubles_of(masses, len(masses))
        cdef size_t i
        for i in range(self.counts.size()):
            out[i] = (
                one * self.at_least(self.counts[i], 1)
                + (two - one) * self.at_least(self.counts[i], 2)
                + (more - two) * self.at_least(self.counts[i], 3)
            )
        return masses

    def counts_of_counts(self):
        """How many counts are expected to be 1, 2, 3 and 4."""
        cdef vector[double] expected = vector[double](TRACKED - 1, 0)
        cdef Count count
        cdef int k
        for count in self.counts:
            for k in range(1, TRACKED):
                expected[k - 1] += self.at_least(count, k) - self.at_least(count, k + 1)
        return expected
