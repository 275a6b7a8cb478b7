"""Finds parses that no component will ever tell apart, whatever words follow.

They differ only inside finished phrases. Scoring may add their probabilities and carry on with one,
which is exact, and leaves the beam to real alternatives.

An encoder does see inside phrases. A search that prunes merges such parses all the same, and keeps
the likelier one's vectors. That is one more kind of pruning, and the next word still sums to 1.
"""

from slm._native.arena cimport (
    HEAD, NEW_WORD, NOTHING, OPPOSITE, PHRASE, RECENT_LEAF, WORD, ContextReader, read_item,
)


cdef class Futures:
    def __cinit__(self, readers, bint prunes):
        cdef ContextReader reader
        cdef Item item
        of_heads, of_leaves = set(), set()
        for reader in readers:
            for item in reader.items:
                if item.source == RECENT_LEAF:
                    if item.field != WORD:
                        of_leaves.update((depth, item.field) for depth in range(item.depth + 1))
                elif item.source != NEW_WORD and not (prunes and item.field == PHRASE):
                    # Any head may yet come to the top, or become the opposite child.
                    of_heads.add((item.source, item.field))
                    if item.source == OPPOSITE:
                        of_heads.add((HEAD, item.field))
        for source, field in sorted(of_heads):
            self.of_heads.push_back(Item(source, 0, field))
        for depth, field in sorted(of_leaves):
            self.of_leaves.push_back(Item(RECENT_LEAF, depth, field))

    cdef bint same(self, const Node* nodes, int one, int other) noexcept nogil:
        """For two parses of the same words, with equally many exposed heads."""
        if not agree(self.of_leaves, nodes, one, other):
            return False
        while one != other:
            if not agree(self.of_heads, nodes, one, other):
                return False
            one, other = nodes[one].below, nodes[other].below
        return True


cdef bint agree(const vector[Item]& items, const Node* nodes, int one, int other) noexcept nogil:
    cdef size_t i
    for i in range(items.size()):
        if read_item(items[i], nodes, one, NOTHING) != read_item(items[i], nodes, other, NOTHING):
            return False
    return True
