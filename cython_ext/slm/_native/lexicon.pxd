cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

cdef extern from * nogil:
    int trailing_zeros "__builtin_ctzll"(uint64_t bits)
    const bint IS_LITTLE_ENDIAN "PY_LITTLE_ENDIAN"

cdef enum:
    HEAD = 8

cdef struct Spelling:
    const char* start
    Py_ssize_t length
    uint64_t head  # the first bytes, padded with zeros: most words have no more


@cython.final
cdef class Lexicon:
    cdef vector[Spelling] spellings
    cdef vector[int] slots

    cdef int find(self, const Spelling& token) noexcept
    cdef int add(self, const Spelling& token) except -1
    cdef list words(self)


cdef inline bint is_space(char byte) noexcept:
    return byte == 32 or 9 <= byte <= 13


cdef inline const char* after_spaces(const char* at, const char* end) noexcept:
    while at < end and is_space(at[0]):
        at += 1
    return at


cdef inline Spelling spelling_of(const char* start, Py_ssize_t length) noexcept:
    cdef Spelling token = Spelling(start, length, 0)
    if length >= HEAD:
        memcpy(&token.head, start, HEAD)
    else:
        memcpy(&token.head, start, length)
    return token


cdef inline bint take_short_token(const char* at, Spelling* token) noexcept:
    """Finds the token's end among HEAD bytes at once, where a loop would be mispredicted."""
    cdef uint64_t head, low, ones = 0x0101010101010101ULL
    memcpy(&head, at, HEAD)
    low = (head - 33 * ones) & ~head & 128 * ones  # its first bit is in the first byte below 33
    if not low:
        return False
    cdef int length = trailing_zeros(low) >> 3
    token[0] = Spelling(at, length, head & ((1ULL << 8 * length) - 1))
    return is_space(at[length])


cdef inline const char* take_token(const char* at, const char* end, Spelling* token) noexcept:
    """Returns the start of the next one, or `end`."""
    cdef const char* stop = at
    if not (IS_LITTLE_ENDIAN and end - at >= HEAD and take_short_token(at, token)):
        while stop < end and not is_space(stop[0]):
            stop += 1
        token[0] = spelling_of(at, stop - at)
    return after_spaces(at + token.length, end)
