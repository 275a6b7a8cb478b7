# The cheapest alignment of two word graphs, with ties broken as sclite breaks them.

cdef enum:
    NO_WORD = -1


cdef struct Cell:
    float cost  # single precision, as in sclite, whose rounding settles some ties
    int correct, substitutions, deletions, insertions


cdef Cell UNREACHED = Cell(INFINITY, 0, 0, 0, 0)


cdef class Graph:
    """Arcs, each after every arc into its source. It runs from node 0 to the highest node."""

    cdef vector[int] sources, targets, words
    cdef int nodes

    def __cinit__(self, sources, targets, words):
        """A word is a number, or -1 for none."""
        self.sources, self.targets, self.words = sources, targets, words
        if not self.sources.size() == self.targets.size() == self.words.size():
            raise ValueError("each arc needs a source, a target and a word")
        self.nodes = 1
        cdef size_t arc
        for arc in range(self.words.size()):
            if not 0 <= self.sources[arc] < self.targets[arc]:
                raise ValueError("each arc must lead to a higher node")
            self.nodes = max(self.nodes, self.targets[arc] + 1)


cdef inline void keep_cheaper(Cell* kept, Cell other) noexcept:
    if other.cost < kept.cost:
        kept[0] = other


def align(
    Graph reference not None, Graph hypothesis not None, float substitution, float gap, float skip
):
    """Correct words, substitutions, deletions and insertions.

    A `gap` is a deletion or an insertion, and `skip` is the cost of an arc with no word.
    """
    # A row has a cell for each of the hypothesis's nodes, and then for each of its arcs.
    cdef int nodes = hypothesis.nodes, width = nodes + hypothesis.words.size()
    cdef vector[vector[Cell]] rows = vector[vector[Cell]](reference.nodes)
    cdef vector[int] unread = vector[int](reference.nodes)
    cdef vector[Cell] row, nothing = vector[Cell](width, UNREACHED)
    cdef int arc, source, target, column
    for source in reference.sources:
        unread[source] += 1
    rows[0] = nothing
    rows[0][0] = Cell(0, 0, 0, 0, 0)
    fill(rows[0], nothing, NO_WORD, hypothesis, substitution, gap, skip)
    for arc in range(<int>reference.words.size()):
        source, target = reference.sources[arc], reference.targets[arc]
        if rows[source].empty():
            raise ValueError("an arc leaves a node that nothing has reached")
        row = nothing
        row[0] = deleted(rows[source][0], reference.words[arc], gap, skip)
        fill(row, rows[source], reference.words[arc], hypothesis, substitution, gap, skip)
        if rows[target].empty():
            rows[target] = nothing
        for column in range(width):
            keep_cheaper(&rows[target][column], row[column])
        unread[source] -= 1
        if not unread[source]:  # so that a long recording needs only a few rows
            rows[source].clear()
            rows[source].shrink_to_fit()
    cdef Cell last = rows[reference.nodes - 1][nodes - 1]
    return last.correct, last.substitutions, last.deletions, last.insertions


cdef inline Cell deleted(Cell cell, int word, float gap, float skip) noexcept:
    cell.cost += skip if word == NO_WORD else gap
    cell.deletions += word != NO_WORD
    return cell


cdef void fill(
    vector[Cell]& row, const vector[Cell]& above, int word, Graph hypothesis,
    float substitution, float gap, float skip,
) noexcept:
    """The row of one reference word. Of equal costs, a pairing wins, and then an insertion."""
    cdef Cell best, inserted
    cdef int arc, source, other, nodes = hypothesis.nodes
    for arc in range(<int>hypothesis.words.size()):
        source, other = hypothesis.sources[arc], hypothesis.words[arc]
        best = UNREACHED
        if word != NO_WORD and other != NO_WORD:
            best = above[source]
            best.cost += 0 if word == other else substitution
            best.correct += word == other
            best.substitutions += word != other
        inserted = row[source]
        inserted.cost += skip if other == NO_WORD else gap
        inserted.insertions += other != NO_WORD
        keep_cheaper(&best, inserted)
        keep_cheaper(&best, deleted(above[nodes + arc], word, gap, skip))
        row[nodes + arc] = best
        keep_cheaper(&row[hypothesis.targets[arc]], best)
