"""What the arena's functions need to know of a model: its moves and its contexts."""

SOURCES = {"h": HEAD, "op": OPPOSITE, "first": FIRST_LEAF, "w": RECENT_LEAF, "word": NEW_WORD}
FIELDS = {"word": WORD, "tag": TAG, "label": LABEL, "phrase": PHRASE}


cdef class MoveTable:
    """Numbers the moves: unary, null, adjoin-left, adjoin-right. The legal ones are then one run.

    Each kind is given as the ids of the labels that it builds.
    """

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
            else:
                self.stored.push_back(self.items.size())
            if SOURCES[source] == RECENT_LEAF:
                self.leaves = max(self.leaves, depth + 1)
            else:
                self.heads = max(self.heads, depth + 1)
            self.items.push_back(Item(SOURCES[source], depth, FIELDS[field]))
            self.reads_phrases |= FIELDS[field] == PHRASE
        self.width = self.items.size()
