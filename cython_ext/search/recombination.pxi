# Recombination: finds parses that no component will ever tell apart, whatever words follow.
#
# They differ only inside finished phrases. Scoring may add their probabilities and carry on with
# one, which is exact, and leaves the beam to real alternatives.
#
# An encoder does see inside phrases. A search that prunes merges such parses all the same, and
# keeps the likelier one's vectors. That is one more kind of pruning: the next word still sums to 1.


cdef class Recombiner:
    cdef ContextReader of_heads, of_leaves
    cdef vector[int] symbols

    def __cinit__(self, readers, bint prunes):
        of_heads, of_leaves = set(), set()
        for reader in readers:
            for source, depth, field in reader.named_items:
                if source == "w":
                    if field != "word":
                        of_leaves.update((source, above, field) for above in range(depth + 1))
                elif source != "word" and not (prunes and field == "phrase"):
                    # Any head may yet come to the top, or become the opposite child.
                    of_heads.add((source, 0, field))
                    if source == "op":
                        of_heads.add(("h", 0, field))
        self.of_heads, self.of_leaves = ContextReader(of_heads), ContextReader(of_leaves)
        self.symbols.resize(2 * max(1, len(of_heads), len(of_leaves)))

    cdef bint same(self, const Nodes& nodes, int one, int other) noexcept nogil:
        """For two parses of the same words, with equally many exposed heads."""
        if not self.agree(self.of_leaves, nodes, one, other):
            return False
        while one != other:
            if not self.agree(self.of_heads, nodes, one, other):
                return False
            one, other = nodes[one].below, nodes[other].below
        return True

    cdef bint agree(
        self, ContextReader reader, const Nodes& nodes, int one, int other
    ) noexcept nogil:
        cdef int* symbols = self.symbols.data()
        read_context(reader, nodes, one, NOTHING, symbols)
        read_context(reader, nodes, other, NOTHING, symbols + reader.width)
        return memcmp(symbols, symbols + reader.width, reader.width * sizeof(int)) == 0
