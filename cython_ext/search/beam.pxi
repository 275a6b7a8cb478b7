# Search states that never change, and are freed when dropped.
#
# A state owns the nodes that its last word made, and shares the earlier ones with its relatives.
# To go on from it, a thread lays them end to end in its own workspace, where they have the numbers
# that scoring the sentence at one go would give them.

cdef struct Hypothesis:
    double score  # log P(words, parse)
    int top

# The hypotheses that have taken null, from most exposed heads to fewest.
ctypedef vector[Hypothesis] Pool


cdef inline double best_score(const Pool& pool) noexcept nogil:
    cdef double best = -INFINITY
    cdef size_t i
    for i in range(pool.size()):
        best = max(best, pool[i].score)
    return best


cdef inline double log_total(const Pool& pool) noexcept nogil:
    cdef double best = best_score(pool), total = 0
    cdef size_t i
    for i in range(pool.size()):
        total += exp(pool[i].score - best)
    return best + log(total)

cdef uint64_t last_serial = 0  # guarded by the GIL


cdef list ranked_parses(MoveTable moves, const Nodes& nodes, const Pool& pool, int count):
    ranked = sorted([(-pool[i].score, i) for i in range(pool.size())])[:count]
    return [(numbers_of(moves, nodes, pool[i].top), -loss) for loss, i in ranked]


cdef object numbers_of(MoveTable moves, const Nodes& nodes, int top):
    cdef vector[int] numbers
    cdef bint ends_word = True
    while top != START:
        if ends_word:
            numbers.push_back(moves.null)
        numbers.push_back(nodes[top].move)
        ends_word = is_leaf(nodes, top)
        top = nodes[top].previous
    reverse(numbers.begin(), numbers.end())
    return ids_from(numbers)


@cython.trashcan(True)  # or else dropping a long sentence's state would overflow the stack
cdef class Segment:
    """The nodes that one word made."""

    cdef Segment earlier
    cdef Nodes nodes
    cdef size_t first  # the number of its first node
    cdef size_t words  # how many segments come before it
    cdef uint64_t serial


cdef class Beam:
    """The pool after some words."""

    cdef Segment segment
    cdef Pool pool
    cdef MoveTable moves

    def __len__(self):
        return self.pool.size()

    def log_weights(self):
        """log ρ of each parse."""
        cdef double total = log_total(self.pool)
        return np.array([parse.score - total for parse in self.pool])


cdef class Workspace:
    """One thread's arena. It knows segments by their serials, so it keeps none alive."""

    cdef Nodes nodes
    cdef vector[uint64_t] serials  # of the segments that `nodes` starts with

    cdef Py_ssize_t load(self, Segment last) except -1:
        """Copies only the segments that the previous state did not share. Says where they start."""
        cdef Segment segment = last
        self.nodes.resize(last.first + last.nodes.size())
        self.serials.resize(last.words + 1)
        while segment is not None and self.serials[segment.words] != segment.serial:
            copy(segment.nodes.begin(), segment.nodes.end(), self.nodes.begin() + segment.first)
            self.serials[segment.words] = segment.serial
            segment = segment.earlier
        return 0 if segment is None else segment.first + segment.nodes.size()

    cdef Segment seal(self, Segment earlier):
        """The nodes that were added since `earlier` was loaded; or all of them, if it is None."""
        global last_serial
        cdef Segment segment = Segment.__new__(Segment)
        last_serial += 1
        segment.earlier, segment.serial = earlier, last_serial
        if earlier is not None:
            segment.first, segment.words = earlier.first + earlier.nodes.size(), earlier.words + 1
        segment.nodes.assign(self.nodes.begin() + segment.first, self.nodes.end())
        self.serials.resize(segment.words)
        self.serials.push_back(segment.serial)
        return segment
