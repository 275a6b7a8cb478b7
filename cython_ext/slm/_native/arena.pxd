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
    MOST_DEPTH = 100  # of a context item

cdef struct Node:
    int word, tag, label  # first, and in the order of Field
    int below  # the next exposed head
    int opposite  # the child that is not the head
    int first_leaf, last_leaf
    int previous, move  # the top node before this one, and the tag or move that made this one
    int heads  # exposed heads, not counting <s>

ctypedef vector[Node] Nodes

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


cdef class MoveTable:
    cdef readonly int tags, null, count, labels
    cdef int first_right
    cdef vector[int] label_of


cdef class ContextReader:
    cdef readonly tuple named_items
    cdef vector[Item] items
    cdef vector[int] stored, others  # the items that are fields of nodes, and the rest
    cdef int heads, leaves  # how far down it reads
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


cdef inline void read_context(
    ContextReader reader, const Nodes& nodes, int top, int new_word, int* symbols
) noexcept nogil:
    """Walks down the stack once, and then reads each item without a branch."""
    cdef int places[MOST_DEPTH * NEW_WORD]  # (depth, source)
    cdef const Item* items = reader.items.data()
    cdef int at = top, i
    for i in range(reader.heads):
        places[i * NEW_WORD + HEAD] = at
        places[i * NEW_WORD + OPPOSITE] = nodes[at].opposite
        places[i * NEW_WORD + FIRST_LEAF] = nodes[at].first_leaf
        at = nodes[at].below
    at = top
    for i in range(reader.leaves):
        places[i * NEW_WORD + RECENT_LEAF] = nodes[at].last_leaf
        at = nodes[nodes[at].last_leaf].below
    for i in reader.stored:
        at = places[items[i].depth * NEW_WORD + items[i].source]
        symbols[i] = (<const int*>&nodes[at])[<int>items[i].field]
    for i in reader.others:  # `Phrases` turns a node into a symbol
        symbols[i] = places[items[i].depth * NEW_WORD] if items[i].field == PHRASE else new_word


cdef inline size_t context_slot(
    uint32_t digest, const int* symbols, size_t width, int bits
) noexcept nogil:
    """A place in a hash table. `digest` is whatever else belongs to the key."""
    cdef size_t i
    for i in range(width):
        digest = digest * 1021U + <uint32_t>symbols[i]
    return <uint32_t>(digest * 2654435761U) >> (32 - bits)
