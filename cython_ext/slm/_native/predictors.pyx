"""Asks the word predictor, and its second stage, about a pool of parses."""

from libc.math cimport exp

from slm._native.arena cimport END_WORD, NOTHING, Legal
from slm._native.beam cimport log_total
from slm._native.component cimport Component
from slm._native.pacer cimport Pacer


cdef class Predictors:
    def __cinit__(self, Component predictor, Component second_stage, Pacer pacer):
        self.ranking = Memo(predictor, False, pacer)
        self.scoring = self.ranking if second_stage is None else Memo(second_stage, False, pacer)

    cdef void recall(self, bint on) noexcept:
        self.ranking.recall(on)
        self.scoring.recall(on)

    cdef void replace_nodes(self, const Nodes& nodes, size_t first) noexcept nogil:
        """Says which arena they will read, and how much of it is unchanged."""
        if &nodes != self.arena:
            self.arena, first = &nodes, 0
        self.ranking.forget_nodes(first)
        self.scoring.forget_nodes(first)

    cdef int ask(self, Memo predictor, Nodes& nodes, Pool& pool) except -1 nogil:
        cdef Legal every_word = Legal(0, predictor.outcomes)
        cdef size_t i
        predictor.clear()
        self.rows.resize(pool.size())
        for i in range(pool.size()):
            self.rows[i] = predictor.request(nodes, pool[i].top, NOTHING, every_word)
        return 0

    cdef double add_word(self, Memo predictor, Nodes& nodes, Pool& pool, int word) except? 1 nogil:
        """Adds the word to each score, and returns log Σ ρ(T) P(word | T)."""
        cdef double before = log_total(pool)
        cdef size_t i
        self.ask(predictor, nodes, pool)
        cdef const float* logprobs = predictor.logprobs(word - END_WORD)
        for i in range(pool.size()):
            pool[i].score += logprobs[self.rows[i]]
        return log_total(pool) - before

    cdef double predict(self, Nodes& nodes, Pool& pool, int word) except? 1 nogil:
        if self.scoring is self.ranking:
            return self.add_word(self.ranking, nodes, pool, word)
        self.spare_pool = pool
        self.add_word(self.ranking, nodes, pool, word)
        return self.add_word(self.scoring, nodes, self.spare_pool, word)

    cdef int share_among_contexts(
        self, Memo predictor, Nodes& nodes, Pool& pool, vector[double]& shares
    ) except -1 nogil:
        """Sums ρ for each of the predictor's rows."""
        cdef double total = log_total(pool)
        cdef size_t i
        self.ask(predictor, nodes, pool)
        shares.assign(predictor.count, 0)
        for i in range(pool.size()):
            shares[self.rows[i]] += exp(pool[i].score - total)
        return 0
