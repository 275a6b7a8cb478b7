# Numbers the distinct tokens of some sentences, so that later steps see each spelling once.

cdef extern from * nogil:
    int trailing_zeros "__builtin_ctzll"(uint64_t bits)
    const bint IS_LITTLE_ENDIAN "PY_LITTLE_ENDIAN"

cdef enum:
    HEAD = 8

# The bytes that separate tokens, as bits. An ARPA file's are KenLM's, which leave out \v and \f.
cdef uint64_t ARPA_SPACES = 1ULL << c" " | 1ULL << c"\t" | 1ULL << c"\n" | 1ULL << c"\r"
cdef uint64_t TEXT_SPACES = ARPA_SPACES | 1ULL << c"\v" | 1ULL << c"\f"

cdef struct Spelling:
    const char* start
    Py_ssize_t length
    uint64_t head  # the first bytes, padded with zeros: most words have no more


cdef inline bint is_space(unsigned char byte, uint64_t spaces) noexcept:
    return byte <= 32 and (spaces >> byte) & 1


cdef inline const char* after_spaces(const char* at, const char* end, uint64_t spaces) noexcept:
    while at < end and is_space(at[0], spaces):
        at += 1
    return at


cdef inline Spelling spelling_of(const char* start, Py_ssize_t length) noexcept:
    cdef Spelling token = Spelling(start, length, 0)
    if length >= HEAD:
        memcpy(&token.head, start, HEAD)
    else:
        memcpy(&token.head, start, length)
    return token


cdef inline bint take_short_token(const char* at, uint64_t spaces, Spelling* token) noexcept:
    """Finds the token's end among HEAD bytes at once, where a loop would be mispredicted."""
    cdef uint64_t head, low, ones = 0x0101010101010101ULL
    memcpy(&head, at, HEAD)
    low = (head - 33 * ones) & ~head & 128 * ones  # its first bit is in the first byte below 33
    if not low:
        return False
    cdef int length = trailing_zeros(low) >> 3
    token[0] = Spelling(at, length, head & ((1ULL << 8 * length) - 1))
    return is_space(at[length], spaces)


cdef inline const char* take_token(
    const char* at, const char* end, uint64_t spaces, Spelling* token
) noexcept:
    """Returns the start of the next one, or `end`."""
    cdef const char* stop = at
    if not (IS_LITTLE_ENDIAN and end - at >= HEAD and take_short_token(at, spaces, token)):
        while stop < end and not is_space(stop[0], spaces):
            stop += 1
        token[0] = spelling_of(at, stop - at)
    return after_spaces(at + token.length, end, spaces)

cdef uint64_t SPREAD = 0x9E3779B97F4A7C15ULL


cdef bint is_marker(const Spelling& token, Py_ssize_t length) noexcept:
    """`<s>` is 3 long and `</s>` is 4, in either case."""
    return (
        token.length == length
        and token.start[0] == c"<"
        and (length == 3 or token.start[1] == c"/")
        and token.start[length - 2] | 32 == c"s"
        and token.start[length - 1] == c">"
    )


@cython.final
cdef class WordIndex:
    """Borrows the spellings' bytes. They are numbered from 1, and 0 is the end of a sentence."""

    cdef vector[Spelling] spellings
    cdef vector[int] slots

    def __cinit__(self):
        self.spellings.push_back(Spelling(b"</s>", 4, 0))
        self.slots.resize(1 << 6)

    cdef int find(self, const Spelling& token) noexcept:
        """0 if it has no number."""
        return slot_of(self, token)[0]

    cdef int add(self, const Spelling& token) except -1:
        cdef int* slot = slot_of(self, token)
        cdef size_t number
        if slot[0]:
            return slot[0]
        slot[0] = self.spellings.size()
        self.spellings.push_back(token)
        if 4 * self.spellings.size() > self.slots.size():
            self.slots.assign(4 * self.slots.size(), 0)
            for number in range(1, self.spellings.size()):
                slot_of(self, self.spellings[number])[0] = number
        return self.spellings.size() - 1

    cdef list words(self):
        cdef Spelling token
        return [PyUnicode_DecodeUTF8(token.start, token.length, NULL) for token in self.spellings]


cdef inline uint64_t digest_of(const Spelling& token) noexcept:
    cdef uint64_t digest = token.head * SPREAD, more
    cdef Py_ssize_t at = HEAD
    while at < token.length:
        memcpy(&more, token.start + min(at, token.length - HEAD), HEAD)
        digest = (digest ^ digest >> 32 ^ more) * SPREAD
        at += HEAD
    return (digest ^ digest >> 32) * SPREAD >> 32


cdef inline int* slot_of(WordIndex index, const Spelling& token) noexcept:
    cdef size_t mask = index.slots.size() - 1, at = digest_of(token) & mask
    cdef const Spelling* known
    while index.slots[at]:
        known = &index.spellings[index.slots[at]]
        if (
            known.head == token.head
            and known.length == token.length
            and (token.length <= HEAD or memcmp(known.start, token.start, token.length) == 0)
        ):
            break
        at = (at + 1) & mask
    return &index.slots[at]


cdef int add_word(WordIndex index, str word) except -1:
    cdef Py_ssize_t length
    cdef const char* start = PyUnicode_AsUTF8AndSize(word, &length)
    return index.add(spelling_of(start, length))


cdef int add_line(WordIndex index, str line, vector[int]& tokens) except -1:
    cdef Py_ssize_t length
    cdef const char* at = PyUnicode_AsUTF8AndSize(line, &length)
    cdef const char* end = at + length
    cdef Spelling token
    cdef bint is_first = True
    at = after_spaces(at, end, TEXT_SPACES)
    while at < end:
        at = take_token(at, end, TEXT_SPACES, &token)
        if not (is_first and is_marker(token, 3) or at == end and is_marker(token, 4)):
            tokens.push_back(index.add(token))
        is_first = False
    return 0


def number_tokens(sentences):
    """The distinct words, and each token's number, with a 0 after each sentence.

    A sentence is a sequence of words, or a line. A line is split at ASCII white space, and loses
    any `<s>` and `</s>` at its ends.
    """
    cdef WordIndex index = WordIndex()
    cdef vector[int] tokens
    borrowed = [each if isinstance(each, (str, list)) else list(each) for each in sentences]
    for sentence in borrowed:
        if isinstance(sentence, str):
            add_line(index, sentence, tokens)
        else:
            for word in <list?>sentence:
                tokens.push_back(add_word(index, <str?>word))
        tokens.push_back(0)
    return index.words(), ids_from(tokens)


def take_sentences(sentences, Py_ssize_t tokens):
    """From an iterator, until they have roughly that many tokens."""
    taken = []
    for sentence in sentences:
        taken.append(sentence)
        tokens -= 1 + (len(sentence) // 5 if isinstance(sentence, str) else len(sentence))
        if tokens <= 0:
            break
    return taken
