# The cheapest alignment of two word graphs, with ties broken as sclite breaks them.

from cpython.exc cimport PyErr_CheckSignals

cdef enum:
    NO_WORD = -1
    OUT_OF_BAND = 1 << 30  # a cost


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
        PyErr_CheckSignals()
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


def align_in_band(
    vector[int] reference, vector[int] hypothesis, int substitution, int gap, int gaps
):
    """As `align`, for plain sequences whose cheapest alignments all have at most `gaps` gaps.

    The cells of an anti-diagonal do not depend on each other, so its loops can be vectorised.
    """
    cdef int n = reference.size(), m = hypothesis.size()
    if substitution < 0 or gap < 1 or (n + m + 1.0) * max(substitution, gap) >= OUT_OF_BAND:
        raise ValueError("the costs are out of range")
    # The band is the cells (i, j) with j - i from `low` to `high`.
    cdef int spare = (min(max(gaps, abs(m - n)), n + m) - abs(m - n)) // 2 + 1
    cdef int low = min(0, m - n) - spare, high = max(0, m - n) + spare
    # Anti-diagonal d has the cells (i, d - i), each at place i + 1. Three are kept.
    cdef vector[vector[int]] costs = vector[vector[int]](3, vector[int](n + 3, OUT_OF_BAND))
    cdef vector[vector[int]] counts = vector[vector[int]](3, vector[int](n + 3, 0))
    cdef vector[int] backwards = vector[int](m + 1, NO_WORD)
    cdef int d, first, last
    for d in range(m):
        backwards[d] = hypothesis[m - 1 - d]
    reference.insert(reference.begin(), NO_WORD)
    costs[0][1] = 0
    for d in range(1, n + m + 1):
        PyErr_CheckSignals()
        first, last = max(0, d - m, (d - high + 1) // 2), min(n, d, (d - low) // 2)
        fill_diagonal(
            last - first + 1, &reference[first], &backwards[m - d + first], substitution, gap,
            &costs[d % 3][first + 1], &costs[(d + 2) % 3][first], &costs[(d + 1) % 3][first],
            &counts[d % 3][first + 1], &counts[(d + 2) % 3][first], &counts[(d + 1) % 3][first],
        )
        costs[d % 3][first] = costs[d % 3][last + 2] = OUT_OF_BAND
    cdef int substitutions = counts[(n + m) % 3][n + 1]
    gaps = (costs[(n + m) % 3][n + 1] - substitution * substitutions) // gap
    cdef int deletions = (gaps + n - m) // 2
    return n - substitutions - deletions, substitutions, deletions, gaps - deletions


cdef void fill_diagonal(
    Py_ssize_t size, const int* said, const int* heard, int substitution, int gap,
    int* costs, const int* costs_1, const int* costs_2,
    int* counts, const int* counts_1, const int* counts_2,
) noexcept:
    """Costs and counts of substitutions, from those 1 and 2 anti-diagonals back. Ties as in `fill`.

    With both in one loop, the compiler has too many overlaps to rule out, and does not vectorise.
    """
    cdef Py_ssize_t at
    cdef int differs, paired, after_pair, after_insertion, after_deletion, after_gap
    for at in range(size):
        paired = costs_2[at] + (substitution if said[at] != heard[at] else 0)
        costs[at] = min(paired, min(costs_1[at], costs_1[at + 1]) + gap)
    for at in range(size):
        differs = said[at] != heard[at]
        paired = costs_2[at] + (-differs & substitution)
        after_pair = counts_2[at] + differs
        after_deletion, after_insertion = counts_1[at], counts_1[at + 1]
        after_gap = after_insertion if costs_1[at + 1] <= costs_1[at] else after_deletion
        counts[at] = after_pair if paired == costs[at] else after_gap
