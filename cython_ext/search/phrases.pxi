# Gives a symbol to each phrase that a context reads: its words and their bracketing, unlabelled.
#
# A single word's symbol is the word. Longer phrases count down from -1, each after its children.
# So all adjoins of one pair have one symbol, and a unary move keeps its child's.

cdef enum:
    SPARE_PHRASES = 2048  # how many more than there are nodes may be remembered


cdef inline bint is_known(
    Phrases phrases, const Nodes& nodes, int node, int* symbol
) noexcept nogil:
    if nodes[node].first_leaf == nodes[node].last_leaf:
        symbol[0] = nodes[node].word
        return True
    symbol[0] = phrases.symbol_of_node[node - phrases.first_node]
    return symbol[0] != 0


cdef class Phrases:
    """For one thread, and one arena at a time."""

    cdef void clear(self) noexcept nogil:
        self.children.clear()
        self.symbol_of_pair.clear()
        self.symbol_of_node.clear()
        self.generation += 1

    cdef void start_at(self, size_t first_node) noexcept nogil:
        """No earlier node will be read, other than a leaf."""
        self.first_node = first_node
        self.symbol_of_node.clear()

    cdef void forget_nodes(self, size_t first) noexcept nogil:
        """The nodes from `first` on are being replaced. No context may be waiting."""
        if self.children.size() > 2 * (first + SPARE_PHRASES):
            self.clear()
        while self.symbol_of_node.size() > first:
            self.symbol_of_node.pop_back()

    cdef int symbol(self, const Nodes& nodes, int node, int* symbol) except -1 nogil:
        cdef int left, right, top, left_symbol, right_symbol
        cdef int* of_pair
        if <size_t>node >= self.first_node + self.symbol_of_node.size():
            self.symbol_of_node.resize(node + 1 - self.first_node, 0)
        self.waiting.assign(0 if is_known(self, nodes, node, symbol) else 1, node)
        while not self.waiting.empty():
            top = self.waiting.back()
            right = nodes[top].previous
            left = nodes[right].below
            if not is_known(self, nodes, left, &left_symbol):
                self.waiting.push_back(left)
            elif not is_known(self, nodes, right, &right_symbol):
                self.waiting.push_back(right)
            else:
                of_pair = &self.symbol_of_pair[<uint64_t>left_symbol << 32 | <unsigned>right_symbol]
                if not of_pair[0]:
                    self.children.push_back(left_symbol)
                    self.children.push_back(right_symbol)
                    of_pair[0] = -<int>(self.children.size() // 2)
                symbol[0] = self.symbol_of_node[top - self.first_node] = of_pair[0]
                self.waiting.pop_back()
        return 0

    cdef int identify(self, ContextReader reader, const Nodes& nodes, int* context) except -1 nogil:
        """Reading a context leaves nodes in its phrases' places. This puts their symbols there."""
        cdef int i
        for i in range(reader.width):
            if reader.items[i].field == PHRASE:
                self.symbol(nodes, context[i], context + i)
        return 0
