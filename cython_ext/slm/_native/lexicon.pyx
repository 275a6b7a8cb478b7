"""Numbers the distinct tokens of some sentences, so that later steps see each spelling once."""

from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.stdint cimport uint32_t
from libc.string cimport memcmp
from libcpp.vector cimport vector

from slm._native.arrays cimport ids_from

cdef struct Spelling:
    const char* start
    Py_ssize_t length
    uint32_t digest


cdef inline bint is_space(char byte) noexcept:
    return byte == 32 or 9 <= byte <= 13


cdef inline uint32_t digested(uint32_t digest, char byte) noexcept:
    return (digest ^ <unsigned char>byte) * 16777619U


cdef bint is_marker(const Spelling& token, Py_ssize_t length) noexcept:
    """`<s>` is 3 long and `</s>` is 4, in either case."""
    return (
        token.length == length
        and token.start[0] == c"<"
        and (length == 3 or token.start[1] == c"/")
        and token.start[length - 2] | 32 == c"s"
        and token.start[length - 1] == c">"
    )


cdef class Lexicon:
    """Borrows the sentences' bytes. Number 0 is the end of a sentence."""

    cdef vector[Spelling] spellings
    cdef vector[int] slots, tokens

    def __cinit__(self):
        self.spellings.push_back(Spelling(b"</s>", 4, 0))
        self.slots.resize(1 << 6)

    cdef inline int* slot_of(self, const Spelling& token) noexcept:
        cdef size_t mask = self.slots.size() - 1, at = (token.digest ^ token.digest >> 15) & mask
        cdef const Spelling* known
        while self.slots[at]:
            known = &self.spellings[self.slots[at]]
            if (
                known.digest == token.digest
                and known.length == token.length
                and memcmp(known.start, token.start, token.length) == 0
            ):
                break
            at = (at + 1) & mask
        return &self.slots[at]

    cdef int add(self, const Spelling& token) except -1:
        cdef int* slot = self.slot_of(token)
        cdef size_t number
        if not slot[0]:
            slot[0] = self.spellings.size()
            self.spellings.push_back(token)
        self.tokens.push_back(slot[0])
        if 4 * self.spellings.size() > self.slots.size():
            self.slots.assign(4 * self.slots.size(), 0)
            for number in range(1, self.spellings.size()):
                self.slot_of(self.spellings[number])[0] = number
        return 0

    cdef int add_word(self, str word) except -1:
        cdef Spelling token
        cdef Py_ssize_t i
        token.start, token.digest = PyUnicode_AsUTF8AndSize(word, &token.length), 1
        for i in range(token.length):
            token.digest = digested(token.digest, token.start[i])
        return self.add(token)

    cdef int add_line(self, str line) except -1:
        cdef Py_ssize_t length
        cdef const char* at = PyUnicode_AsUTF8AndSize(line, &length)
        cdef const char* end = at + length
        cdef Spelling token
        cdef bint is_first = True
        while at < end and is_space(at[0]):
            at += 1
        while at < end:
            token.start, token.digest = at, 1
            while at < end and not is_space(at[0]):
                token.digest = digested(token.digest, at[0])
                at += 1
            token.length = at - token.start
            while at < end and is_space(at[0]):
                at += 1
            if not (is_first and is_marker(token, 3) or at == end and is_marker(token, 4)):
                self.add(token)
            is_first = False
        return 0


def number_tokens(list sentences not None):
    """The distinct words, and each token's number, with a 0 after each sentence.

    A sentence is a list of words, or a line. A line is split at ASCII white space, and loses any
    `<s>` and `</s>` at its ends.
    """
    cdef Lexicon lexicon = Lexicon()
    cdef Spelling token
    for sentence in sentences:
        if isinstance(sentence, str):
            lexicon.add_line(sentence)
        else:
            for word in <list?>sentence:
                lexicon.add_word(<str?>word)
        lexicon.tokens.push_back(0)
    words = [PyUnicode_DecodeUTF8(token.start, token.length, NULL) for token in lexicon.spellings]
    return words, ids_from(lexicon.tokens)
