# Partial parses as immutable nodes. A parse is the number of its top node, and shares the rest.
# Search and training both make moves and read contexts through these functions alone.

from libc.stdint cimport uint32_t
from libcpp.vector cimport vector

cdef enum:
    # The first two nodes of every arena. Their word and label ids are the same numbers.
    NOTHING = 0
    START = 1
    END_WORD = 2  # the predictor's outcome 0
    FIRST_TAG = 2  # the label id of the tagger's outcome 0

cdef struct Node:
    int word, tag, label
    int below  # the next exposed head
    int opposite  # the child that is not the head
    int first_leaf, last_leaf
    int previous, move  # the top node before this one, and the tag or move that made this one
    int heads  # exposed heads, not counting <s>

ctypedef vector[Node] Nodes

cdef enum Source:
    HEAD, OPPOSITE, FIRST_LEAF, RECENT_LEAF, NEW_WORD

cdef enum Field:
    WORD, TAG, LABEL, PHRASE

cdef struct Item:
    Source source
    int depth
    Field field

# The outcomes of a distribution that are legal: [first, end).
cdef struct Legal:
    int first, end


cdef class MoveTable:
    cdef readonly int tags, null, count, labels
    cdef int first_right
    cdef vector[int] label_of


cdef class ContextReader:
    cdef vector[Item] items
    cdef readonly int width
    cdef readonly bint reads_phrases


cdef inline int reset(Nodes& nodes) except -1 nogil:
    nodes.clear()
    nodes.resize(1)  # all zeros, so every link from NOTHING leads back to it
    nodes.push_back(Node(START, START, START, NOTHING, NOTHING, START, START, NOTHING, 0, 0))
    return 0


cdef inline bint is_leaf(const Nodes& nodes, int top) noexcept nogil:
    return nodes[top].last_leaf == top


cdef inline Legal legal_moves(MoveTable moves, const Nodes& nodes, int top) noexcept nogil:
    return Legal(
        0 if is_leaf(nodes, top) else moves.null,
        moves.count if nodes[top].heads > 1 else moves.null + 1,
    )


cdef inline int shift(Nodes& nodes, int top, int word, int tag) except -1 nogil:
    cdef int leaf = nodes.size(), label = FIRST_TAG + tag, heads = nodes[top].heads + 1
    nodes.push_back(Node(word, label, label, top, NOTHING, leaf, leaf, top, tag, heads))
    return leaf


cdef inline int construct(MoveTable moves, Nodes& nodes, int top, int move) except -1 nogil:
    """Makes a legal move other than null."""
    cdef Node node = nodes[top]
    cdef int left = node.below
    if move > moves.null:
        node.below, node.first_leaf = nodes[left].below, nodes[left].first_leaf
        node.heads -= 1
        node.opposite = left
        if move < moves.first_right:
            node.word, node.tag, node.opposite = nodes[left].word, nodes[left].tag, top
    node.label, node.previous, node.move = moves.label_of[move], top, move
    nodes.push_back(node)
    return nodes.size() - 1


cdef inline int read_item(Item item, const Node* nodes, int at, int new_word) noexcept nogil:
    cdef int _
    if item.source == NEW_WORD:
        return new_word
    if item.source == RECENT_LEAF:
        at = nodes[at].last_leaf
        for _ in range(item.depth):
            at = nodes[nodes[at].below].last_leaf
    else:
        for _ in range(item.depth):
            at = nodes[at].below
        if item.source == OPPOSITE:
            at = nodes[at].opposite
        elif item.source == FIRST_LEAF:
            at = nodes[at].first_leaf
    if item.field == WORD:
        return nodes[at].word
    if item.field == LABEL:
        return nodes[at].label
    return nodes[at].tag if item.field == TAG else at  # `Phrases` turns a node into a symbol


cdef inline void read_context(
    ContextReader reader, Nodes& nodes, int top, int new_word, int* symbols
) noexcept nogil:
    cdef int i
    for i in range(reader.width):
        symbols[i] = read_item(reader.items[i], nodes.data(), top, new_word)


cdef inline size_t context_slot(
    uint32_t digest, const int* symbols, size_t width, int bits
) noexcept nogil:
    """A place in a hash table. `digest` is whatever else belongs to the key."""
    cdef size_t i
    for i in range(width):
        digest = digest * 1021U + <uint32_t>symbols[i]
    return <uint32_t>(digest * 2654435761U) >> (32 - bits)
