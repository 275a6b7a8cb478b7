# Partial parses as immutable nodes. A parse is the number of its top node, and shares the rest.
# Search and training both make moves and read contexts through these functions alone.

SOURCES = {"h": HEAD, "op": OPPOSITE, "first": FIRST_LEAF, "w": RECENT_LEAF, "word": NEW_WORD}
FIELDS = {"word": WORD, "tag": TAG, "label": LABEL, "phrase": PHRASE}


cdef class MoveTable:
    """Numbers the moves: unary, null, adjoin-left, adjoin-right. The legal ones are then one run.

    Each kind is given as the ids of the labels that it builds.
    """

    cdef readonly int tags, null, count, labels
    cdef int first_right
    cdef vector[int] label_of

    def __cinit__(self, int tags, int labels, unary, adjoin_left, adjoin_right):
        built = [*unary, NOTHING, *adjoin_left, *adjoin_right]
        if not 0 < tags <= labels - FIRST_TAG or min(built) < 0 or max(built) >= labels:
            raise ValueError("a tag or a move has no label")
        self.tags, self.labels, self.label_of = tags, labels, built
        self.null, self.count = len(unary), len(built)
        self.first_right = self.count - len(adjoin_right)


cdef class ContextReader:
    """Items are (source, depth, field)."""

    def __cinit__(self, items):
        self.named_items = tuple(items)
        for source, depth, field in self.named_items:
            if not 0 <= depth < MOST_DEPTH:
                raise ValueError("a context item is too deep")
            if SOURCES[source] == NEW_WORD or FIELDS[field] == PHRASE:
                self.others.push_back(self.items.size())
                if SOURCES[source] == NEW_WORD and depth:
                    self.ahead.push_back(self.items.size())
            else:
                self.stored.push_back(self.items.size())
            if SOURCES[source] == RECENT_LEAF:
                self.leaves = max(self.leaves, depth + 1)
            elif SOURCES[source] != NEW_WORD:
                self.heads = max(self.heads, depth + 1)
            self.items.push_back(Item(SOURCES[source], depth, FIELDS[field]))
            self.reads_phrases |= FIELDS[field] == PHRASE
        self.width = self.items.size()


cdef inline int reset(Nodes& nodes) except -1 nogil:
    nodes.clear()
    nodes.resize(1)  # all zeros, so every link from NOTHING leads back to it
    nodes.push_back(
        Node(START, START, START, NOTHING, NOTHING, START, START, NOTHING, 0, 0, extended(0, START))
    )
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
    cdef uint64_t prefix = extended(nodes[top].prefix, word)
    nodes.push_back(Node(word, label, label, top, NOTHING, leaf, leaf, top, tag, heads, prefix))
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


cdef inline void read_ahead(ContextReader reader, Words coming, int* symbols) noexcept nogil:
    """`coming` is the rest of the sentence, after the new word."""
    cdef int i, depth
    for i in reader.ahead:
        depth = reader.items[i].depth
        symbols[i] = coming.ids[depth - 1] if depth <= coming.length else END_WORD
