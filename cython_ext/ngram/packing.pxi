# Writes the parts of a table for trie.hpp.

def block_sums(bytes data not None, uint64_t first):
    """Of whole blocks from that number on. `data` goes on for OVERLAP_BYTES after the last."""
    cdef const unsigned char* block = data
    return np.array(
        [
            block_sum(block + at * BLOCK_BYTES, first + at)
            for at in range(max(0, len(data) - <Py_ssize_t>OVERLAP_BYTES) // BLOCK_BYTES)
        ],
        np.uint64,
    )


def word_slots(list spellings not None):
    """A hash table of the ordinary words' ids. The spellings are bytes, by id."""
    cdef uint32_t count = len(spellings) * 3 // 2 + 1, at, word
    cdef bytes spelled
    slots = np.zeros(count, np.int32)
    cdef int* slot = ints_of(slots, count)
    for word in range(UNKNOWN_WORD + 1, len(spellings)):
        spelled = spellings[word]
        at = first_slot(spelled, len(spelled), count)
        while slot[at]:
            at = (at + 1) % count
        slot[at] = word
    return slots


def child_slots(sizes, words):
    """Of some contexts, given how many children each has, and all those children's words."""
    cdef const int* size = ids_of(sizes, len(sizes), 0, INT_MAX)
    cdef const uint32_t* word = <const uint32_t*>ints_of(words, sizes.sum())
    slots = np.zeros(len(words), np.int32)  # two in each
    cdef int* slot = ints_of(slots, len(words))
    cdef int children
    for children in size[:len(sizes)]:
        hash_children(word, children, <unsigned short*>slot)
        word, slot = word + children, slot + children
    return slots


@cython.final
cdef class BitWriter:
    """Each call gives the bytes that are finished."""

    cdef uint64_t waiting
    cdef int used
    cdef vector[uint32_t] done

    cdef inline int put(self, uint64_t value, int bits) except -1:
        self.waiting |= value << self.used
        self.used += bits
        if self.used >= 32:
            self.done.push_back(<uint32_t>self.waiting)
            self.waiting, self.used = self.waiting >> 32, self.used - 32
        return 0

    cdef bytes taken(self):
        data = (<char*>self.done.data())[:4 * self.done.size()]
        self.done.clear()
        return data

    def records(self, list columns not None, vector[int] widths):
        """Each column has int32 values that fit its width."""
        cdef vector[const uint32_t*] fields
        cdef Py_ssize_t rows = len(columns[0]), row
        cdef size_t at
        for at in range(widths.size()):
            fields.push_back(<const uint32_t*>ints_of(columns[at], rows))
        for row in range(rows):
            for at in range(widths.size()):
                self.put(fields[at][row], widths[at])
        return self.taken()

    def unary(self, counts):
        cdef const int* zeros = ids_of(counts, len(counts), 0, INT_MAX)
        cdef int count
        for count in zeros[:len(counts)]:
            self.put(1, 1)
            while count > 0:
                self.put(0, min(count, 32))
                count -= 32
        return self.taken()

    def finish(self):
        self.put(0, 32)
        return self.taken()
