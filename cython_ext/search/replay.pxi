# Follows given parses of one sentence, all in step, and scores their tags and moves.


cdef double* write_scores(const Pool& pool, double* out) noexcept nogil:
    cdef size_t i
    for i in range(pool.size()):
        out[i] = pool[i].score
    return out + pool.size()


cdef class Replay:
    cdef MoveTable moves
    cdef ContextBatch tagger, constructor
    cdef vector[vector[int]] numbers  # by parse: those that are left, last first
    cdef vector[int] rows  # by parse; -1 once it has taken null

    def __cinit__(self, Stacks stacks, parses):
        self.moves, self.tagger, self.constructor = stacks.moves, stacks.tagger, stacks.constructor
        self.numbers = [np.asarray(parse)[::-1].tolist() for parse in parses]
        self.rows.resize(self.numbers.size())

    cdef int take(self, size_t parse, Legal legal) except -1 nogil:
        cdef int number = -1 if self.numbers[parse].empty() else self.numbers[parse].back()
        if not legal.first <= number < legal.end:
            with gil:
                raise ValueError("a parse has an illegal tag or move, or ends before its sentence")
        self.numbers[parse].pop_back()
        return number

    cdef int tag(self, Nodes& nodes, Pool& pool, int word) except -1 nogil:
        cdef size_t i
        cdef int number
        self.tagger.clear()
        for i in range(pool.size()):
            self.rows[i] = self.tagger.request(nodes, pool[i].top, word, Legal(0, self.moves.tags))
        cdef const float* logprobs = self.tagger.distributions()
        for i in range(pool.size()):
            number = self.take(i, Legal(0, self.moves.tags))
            pool[i].score += logprobs[<size_t>self.rows[i] * self.moves.tags + number]
            pool[i].top = shift(nodes, pool[i].top, word, number)
        return 0

    cdef int attach(self, Nodes& nodes, Pool& pool, int word) except -1 nogil:
        """Makes the moves that follow the tag."""
        cdef size_t i, moving = pool.size()
        cdef int number
        cdef const float* logprobs
        self.constructor.clear()
        while moving:
            for i in range(pool.size()):
                if self.rows[i] >= 0:
                    self.rows[i] = self.constructor.request(
                        nodes, pool[i].top, word, legal_moves(self.moves, nodes, pool[i].top)
                    )
            logprobs = self.constructor.distributions()
            for i in range(pool.size()):
                if self.rows[i] < 0:
                    continue
                number = self.take(i, legal_moves(self.moves, nodes, pool[i].top))
                pool[i].score += logprobs[<size_t>self.rows[i] * self.moves.count + number]
                if number == self.moves.null:
                    self.rows[i], moving = -1, moving - 1
                else:
                    pool[i].top = construct(self.moves, nodes, pool[i].top, number)
        return 0

    cdef int check_ends(self) except -1:
        if any(self.numbers):
            raise ValueError("a parse has too many words")
        return 0
