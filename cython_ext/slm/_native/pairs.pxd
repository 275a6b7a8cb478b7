from libc.stdint cimport uint64_t

cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)

cdef struct Slot:
    int first, second
    int number  # plus one, so that fresh memory is empty


cdef class PairIndex:
    cdef object memory
    cdef Slot* slots
    cdef size_t capacity, count

    cdef int reserve(self, size_t pairs) except -1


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
