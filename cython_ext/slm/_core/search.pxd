# What a component needs of cython_ext/search.

from libc.stdint cimport uint64_t
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

cdef enum:
    # The first two nodes of every arena. Their word and label ids are the same numbers.
    NOTHING = 0
    START = 1
    END_WORD = 2  # the predictor's outcome 0
    UNKNOWN_OUTCOME = 1
    FIRST_TAG = 2  # the label id of the tagger's outcome 0
    MOST_DEPTH = 100  # of a context item
    MAX_ROWS = 24  # the most contexts in one call to a scorer

cdef struct Node:
    int word, tag, label  # first, and in the order of Field
    int below  # the next exposed head
    int opposite  # the child that is not the head
    int first_leaf, last_leaf
    int previous, move  # the top node before this one, and the tag or move that made this one
    int heads  # exposed heads, not counting <s>
    uint64_t prefix  # a hash of all the words so far

ctypedef vector[Node] Nodes

cdef inline uint64_t extended(uint64_t prefix, int word) noexcept nogil:
    prefix = (prefix + <uint64_t>word + 1) * 0x9E3779B97F4A7C15ULL
    prefix = (prefix ^ prefix >> 32) * 0xD6E8FEB86659FD93ULL
    return prefix ^ prefix >> 32

cdef inline int known_outcome(int outcome, int outcomes) noexcept nogil:
    """An unknown word's signature has an id past the vocabulary."""
    return outcome if outcome < outcomes else UNKNOWN_OUTCOME

cdef struct Words:
    const int* ids
    Py_ssize_t length

cdef enum Source:
    HEAD, OPPOSITE, FIRST_LEAF, RECENT_LEAF, NEW_WORD  # the last also counts the others

cdef enum Field:
    WORD, TAG, LABEL, PHRASE

cdef struct Item:
    Source source
    int depth
    Field field

# The outcomes of a distribution that are legal: [first, end).
cdef struct Legal:
    int first, end


cdef class ContextReader:
    cdef readonly tuple named_items
    cdef vector[Item] items
    cdef vector[int] stored, others  # the items that are fields of nodes, and the rest
    cdef vector[int] ahead  # those of the others that are words yet to come
    cdef int heads, leaves  # how far down it reads
    cdef readonly int width
    cdef readonly bint reads_phrases


cdef class Phrases:
    cdef vector[int] children  # (phrases, 2), as symbols
    cdef size_t generation  # counts the times that numbering began again
    cdef unordered_map[uint64_t, int] symbol_of_pair
    cdef size_t first_node
    cdef vector[int] symbol_of_node  # from `first_node` on; 0 for one that is not yet known
    cdef vector[int] waiting

    cdef void clear(self) noexcept nogil
    cdef void start_at(self, size_t first_node) noexcept nogil
    cdef void forget_nodes(self, size_t first) noexcept nogil
    cdef int symbol(self, const Nodes& nodes, int node, int* symbol) except -1 nogil
    cdef int identify(self, ContextReader reader, const Nodes& nodes, int* context) except -1 nogil


cdef class Scorer:
    cdef Phrases phrases  # whose symbols it reads; None for most
    cdef bint reads_prefix  # whether it needs `follow`

    cdef int expect(self, const vector[Words]& sentences) except -1 nogil
    cdef int follow(self, const Nodes& nodes, int top) except -1 nogil
    cdef int logprobs(self, const int* contexts, int rows, int outcome, float* out) except -1 nogil
    cdef int several_logprobs(
        self, const int* contexts, int rows, const int* outcomes, size_t count, float* out
    ) except -1 nogil
    cdef void class_logprobs(self, int rows, float* out) noexcept nogil
    cdef int distributions(
        self, const int* contexts, int rows, const Legal* legal, float* out
    ) except -1 nogil


cdef class Component:
    cdef readonly ContextReader reader
    cdef readonly int outcomes, classes, words, labels

    cdef Scorer scorer(self)
