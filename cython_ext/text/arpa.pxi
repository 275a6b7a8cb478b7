# The n-gram lines of an ARPA file: `logprob10 word... [backoff10]`.

cdef extern from "Python.h":
    # Unlike strtod, it ignores the locale.
    double PyOS_string_to_double(const char* text, char** end, void* overflow) except? -1

cdef enum:
    DECIMALS = 7
    SCALE = 10_000_000
    LONGEST_NUMBER = 16
    STRIDE = 16

cdef double IMPOSSIBLE = -99  # stands for log 0, as in SRILM
cdef double LARGEST = 1e6


class LineError(ValueError):
    """Its arguments are the cause and the remedy."""


cdef class SectionReader:
    """Reads each order's section in turn. The unigrams number the words, from 1."""

    cdef WordIndex index
    cdef list borrowed
    cdef vector[Spelling] fields
    cdef public Py_ssize_t line  # the number of the last line read
    cdef readonly Py_ssize_t clamped, first_clamped  # log probabilities above 0, and a line

    def __cinit__(self):
        self.index, self.borrowed = WordIndex(), []

    def words(self):
        return self.index.words()[1:]

    def read(self, lines, int order):
        """The words' numbers, log probabilities and backoffs, and the `\\\\` line after them."""
        cdef vector[int] words
        cdef vector[float] values
        cdef str text, closing = None
        for text in lines:
            self.line += 1
            self.split(text)
            if self.fields.empty() or self.fields[0].start[0] == c"#":
                continue
            if self.fields[0].start[0] == c"\\":
                closing = text
                break
            if order == 1:
                self.borrowed.append(text)
            self.parse(order, words, values)
        pairs = np.empty((values.size() // 2, 2), np.float32)
        copy(values.begin(), values.end(), floats_of(pairs, values.size()))
        return ids_from(words).reshape(-1, order), pairs[:, 0], pairs[:, 1], closing

    cdef int split(self, str text) except -1:
        cdef Py_ssize_t length
        cdef const char* at = PyUnicode_AsUTF8AndSize(text, &length)
        cdef const char* end = at + length
        cdef Spelling token
        self.fields.clear()
        at = after_spaces(at, end, ARPA_SPACES)
        while at < end:
            at = take_token(at, end, ARPA_SPACES, &token)
            self.fields.push_back(token)
        return 0

    cdef int parse(self, int order, vector[int]& words, vector[float]& values) except -1:
        cdef int at, number, count = self.fields.size()
        if not order + 1 <= count <= order + 2:
            raise LineError(
                f"a {order}-gram's line has {order + 1} or {order + 2} fields, and this {count}",
                "Give a log probability, the words and any backoff, or copy the file again",
            )
        cdef double logprob10 = number_in(self.fields[0])
        if logprob10 > 0:
            self.clamped, self.first_clamped = self.clamped + 1, self.first_clamped or self.line
        values.push_back(min(logprob10, 0))
        values.push_back(number_in(self.fields[order + 1]) if count > order + 1 else 0)
        for at in range(1, order + 1):
            if order == 1:
                number = self.index.add(self.fields[at])
            else:
                number = self.index.find(self.fields[at])
            if not number:
                raise LineError(
                    f"the word {quoted(self.fields[at])} is not among the 1-grams",
                    "Add it there, or remove this line, and correct the count",
                )
            words.push_back(number)
        return 0


cdef double number_in(const Spelling& field) except? -1:
    cdef char* end = NULL
    cdef double value = 0
    try:
        value = PyOS_string_to_double(field.start, &end, NULL)
    except ValueError:
        end = NULL
    if end != field.start + field.length or not value < LARGEST:
        raise LineError(
            f"{quoted(field)} stands where a logarithm should", "Write a number such as -1.25"
        )
    return IMPOSSIBLE if value < -LARGEST else value


cdef str quoted(const Spelling& field):
    return repr(PyUnicode_DecodeUTF8(field.start, field.length, NULL)[:60])


cdef class LineWriter:
    cdef bytes spelled  # all the words, and then padding
    cdef vector[size_t] starts

    def __cinit__(self, spellings):
        encoded = [spelling.encode() for spelling in spellings]
        self.spelled = b"".join(encoded) + bytes(STRIDE)
        self.starts = np.cumsum([0, *map(len, encoded)]).tolist()

    def lines(self, words, logprobs10, backoffs10):
        """A backoff of 0 is left out, except on a unigram.  words: (lines, order)"""
        cdef Py_ssize_t rows = len(words), order = words.shape[1], row, at
        cdef const int* word = ids_of(words, rows * order, 0, self.starts.size() - 1)
        cdef const float* logprob10 = floats_of(logprobs10, rows)
        cdef const float* backoff10 = floats_of(backoffs10, rows)
        cdef const char* spelled = self.spelled
        cdef const size_t* start = self.starts.data()
        cdef size_t room = rows * (2 * LONGEST_NUMBER + order + 2) + STRIDE
        for at in range(rows * order):
            room += start[word[at] + 1] - start[word[at]]
        cdef list memory = []
        cdef char* text = <char*>allocate(memory, room // sizeof(float) + 1)
        cdef char* out = text
        with nogil:
            for row in range(rows):
                out = put_number(out, min(logprob10[row], 0))
                for at in range(order):
                    out[0] = c" " if at else c"\t"
                    out = put_word(out + 1, spelled + start[word[0]], spelled + start[word[0] + 1])
                    word += 1
                if order == 1 or backoff10[row]:
                    out[0] = c"\t"
                    out = put_number(out + 1, backoff10[row])
                out[0] = c"\n"
                out += 1
        return text[:out - text]


cdef inline char* put_word(char* out, const char* start, const char* end) noexcept nogil:
    """Copies a whole STRIDE if that is enough, which is quicker than any exact length."""
    if end - start <= STRIDE:
        memcpy(out, start, STRIDE)
    else:
        memcpy(out, start, end - start)
    return out + (end - start)


cdef inline char* put_number(char* out, double value) except NULL nogil:
    if not fabs(value) <= LARGEST:
        with gil:
            raise ValueError(f"{value} is not a logarithm")
    cdef unsigned long long scaled = <unsigned long long>(fabs(value) * SCALE + 0.5)
    cdef unsigned whole = scaled // SCALE, fraction = scaled % SCALE, power = 1
    cdef int place
    out[0] = c"-"
    out += scaled > 0 and value < 0
    while whole >= 10 * power:
        power *= 10
    while power > 1:
        out[0], whole = c"0" + whole // power, whole % power
        out, power = out + 1, power // 10
    out[0], out[1] = c"0" + whole, c"."
    if not fraction:
        return out + 1
    for place in range(DECIMALS + 1, 1, -1):
        out[place], fraction = c"0" + fraction % 10, fraction // 10
    return out + DECIMALS + 2
