from libc.stdint cimport uint32_t
from libcpp.vector cimport vector

cdef struct Spelling:
    const char* start
    Py_ssize_t length
    uint32_t digest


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


cdef inline uint32_t digested(uint32_t digest, char byte) noexcept:
    return (digest ^ <unsigned char>byte) * 16777619U


cdef inline const char* take_token(const char* at, const char* end, Spelling* token) noexcept:
    """Returns the start of the next one, or `end`."""
    token.start, token.digest = at, 1
    while at < end and not is_space(at[0]):
        token.digest = digested(token.digest, at[0])
        at += 1
    token.length = at - token.start
    return after_spaces(at, end)
