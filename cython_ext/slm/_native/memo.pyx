"""Collects the contexts that hypotheses ask about, and evaluates each distinct one once."""

from libc.string cimport memcmp, memcpy

from slm._native.arena cimport context_slot, read_context
from slm._native.component cimport MAX_ROWS, Component
from slm._native.pacer cimport count_work
from slm._native.recall cimport RecallingScorer

cdef enum:
    SLOT_BITS = 10


cdef class Memo:
    def __cinit__(self, Component component not None, bint whole, Pacer pacer not None):
        """`whole` says that it will mostly be asked for distributions."""
        self.scorer = self.plain = component.scorer()
        self.recalling = RecallingScorer(component, self.plain, whole)
        self.reader, self.outcomes = component.reader, component.outcomes
        self.phrases, self.pacer = self.plain.phrases, pacer
        self.slots.assign(1 << SLOT_BITS, 0)
        self.results.resize(1)

    cdef void recall(self, bint on) noexcept:
        """Whether answers outlast `clear`. Phrases' symbols do not last, and seldom recur."""
        self.scorer = self.recalling if on and self.phrases is None else self.plain

    cdef void forget_nodes(self, size_t first) noexcept nogil:
        if self.phrases is not None:
            self.phrases.forget_nodes(first)

    cdef void clear(self) noexcept nogil:
        self.count = self.evaluated = 0

    cdef int request(self, Nodes& nodes, int top, int new_word, Legal legal) except -1 nogil:
        """The row at which this parse's result will stand."""
        cdef size_t width = self.reader.width
        if self.legal.size() == <size_t>self.count:
            self.legal.resize(2 * self.count + MAX_ROWS)
            self.contexts.resize(self.legal.size() * width)
        cdef int* context = self.contexts.data() + self.count * width
        read_context(self.reader, nodes, top, new_word, context)
        if self.phrases is not None:
            self.phrases.identify(self.reader, nodes, context)
        # A slot is only a hint: a stale or overwritten one costs an evaluation, not an error.
        cdef int* slot = &self.slots[context_slot(0, context, width, SLOT_BITS)]
        cdef int row = slot[0]
        if (
            row < self.count
            and self.legal[row].first == legal.first
            and self.legal[row].end == legal.end
            and memcmp(self.contexts.data() + row * width, context, width * sizeof(int)) == 0
        ):
            return row
        self.legal[self.count] = legal
        slot[0] = self.count
        self.count += 1
        return slot[0]

    cdef const float* logprobs(self, int outcome) except NULL nogil:
        """One log probability for each row."""
        cdef size_t first = 0
        if self.results.size() < <size_t>self.count:
            self.results.resize(self.count)
        while first < <size_t>self.count:
            self.scorer.logprobs(
                self.contexts.data() + first * self.reader.width,
                min(MAX_ROWS, self.count - <int>first),
                outcome,
                self.results.data() + first,
            )
            count_work(self.pacer, min(MAX_ROWS, self.count - <int>first))
            first += MAX_ROWS
        return self.results.data()

    cdef const float* several_logprobs(self, const vector[int]& outcomes) except NULL nogil:
        """(outcomes, rows) log probabilities."""
        cdef size_t first = 0, rows, i
        self.results.resize(max(self.results.size(), outcomes.size() * self.count))
        self.batch.resize(outcomes.size() * MAX_ROWS)
        while first < <size_t>self.count:
            rows = min(MAX_ROWS, self.count - <int>first)
            self.scorer.several_logprobs(
                self.contexts.data() + first * self.reader.width, rows, outcomes.data(),
                outcomes.size(), self.batch.data(),
            )
            for i in range(outcomes.size()):
                memcpy(
                    &self.results[i * self.count + first], &self.batch[i * rows],
                    rows * sizeof(float),
                )
            first += rows
            count_work(self.pacer, rows * outcomes.size())
        return self.results.data()

    cdef const float* distributions(self) except NULL nogil:
        """`outcomes` log probabilities for each row. Rows evaluated earlier keep theirs."""
        cdef size_t first
        cdef int rows
        if self.results.size() < <size_t>self.count * self.outcomes:
            self.results.resize(<size_t>self.count * self.outcomes)
        while self.evaluated < self.count:
            first, rows = self.evaluated, min(MAX_ROWS, self.count - self.evaluated)
            self.scorer.distributions(
                self.contexts.data() + first * self.reader.width,
                rows,
                self.legal.data() + first,
                self.results.data() + first * self.outcomes,
            )
            self.evaluated += rows
            count_work(self.pacer, rows)
        return self.results.data()
