# All that search knows of a predictor, a tagger or a constructor, and how it asks them.

cdef enum:
    BATCH_SLOT_BITS = 10
    OUTCOME_SLOT_BITS = 12
    DISTRIBUTION_SLOT_BITS = 10  # more would push the networks out of the processor's cache
    WHOLE = -1  # in place of an outcome: the distribution is wanted


cdef class Scorer:
    """One thread's use of a component. Contexts are (rows, reader.width) symbols."""

    cdef int expect(self, const vector[Words]& sentences) except -1 nogil:
        """A hint that these will be searched next."""
        return 0

    cdef int follow(self, const Nodes& nodes, int top) except -1 nogil:
        """Until the next call, every context comes after this parse's words."""
        return 0

    cdef int logprobs(self, const int* contexts, int rows, int outcome, float* out) except -1 nogil:
        """out[row] = log P(outcome | context), all outcomes being legal."""
        with gil:
            raise NotImplementedError

    cdef int several_logprobs(
        self, const int* contexts, int rows, const int* outcomes, size_t count, float* out
    ) except -1 nogil:
        """`logprobs` for each of `count` outcomes, to the same bits.  out: (count, rows)"""
        cdef size_t i
        for i in range(count):
            self.logprobs(contexts, rows, outcomes[i], out + i * rows)
        return 0

    cdef void class_logprobs(self, int rows, float* out) noexcept nogil:
        """Of a component that has classes, in the contexts of the last call of `logprobs`."""

    cdef int distributions(
        self, const int* contexts, int rows, const Legal* legal, float* out
    ) except -1 nogil:
        """out[row, y] = log P(y | context), for each legal y and normalised over those alone."""
        with gil:
            raise NotImplementedError


cdef class Component:
    """A read-only distribution over `outcomes`, given a context of word ids and label ids.

    `words` and `labels` say how many ids of each kind it can read. `classes` is 0, unless it
    predicts an outcome's class first.
    """

    cdef Scorer scorer(self):
        raise NotImplementedError


cdef inline size_t context_slot(
    uint32_t digest, const int* symbols, size_t width, int bits
) noexcept nogil:
    """A place in a hash table. `digest` is whatever else belongs to the key."""
    cdef size_t i
    for i in range(width):
        digest = digest * 1021U + <uint32_t>symbols[i]
    return <uint32_t>(digest * 2654435761U) >> (32 - bits)


cdef class ContextBatch:
    """Collects the contexts that hypotheses ask about, and evaluates each distinct one once.

    Between two calls of `clear`, all the hypotheses have the same words.
    """

    cdef Poller poller
    cdef Scorer scorer  # one of the next two
    cdef Scorer plain, memoised
    cdef ContextReader reader
    cdef Phrases phrases
    cdef Words coming  # for a component that looks ahead
    cdef int outcomes, count, evaluated
    cdef int classes  # without any, each outcome counts as one
    cdef bint has_classes
    cdef vector[int] contexts, slots
    cdef vector[Legal] legal
    cdef vector[float] results, batch

    def __cinit__(self, Component component not None, bint whole, Poller poller not None):
        """`whole` says that it will mostly be asked for distributions."""
        self.scorer = self.plain = component.scorer()
        self.memoised = MemoisedScorer(component, self.plain, whole)
        self.reader, self.outcomes = component.reader, component.outcomes
        self.classes, self.has_classes = component.classes or self.outcomes, component.classes > 0
        self.phrases, self.poller = self.plain.phrases, poller
        self.slots.assign(1 << BATCH_SLOT_BITS, 0)
        self.results.resize(1)

    cdef void memoise(self, bint on) noexcept:
        """Whether answers outlast `clear`. Phrases' symbols do not last, and seldom recur."""
        on &= self.phrases is None and not self.plain.reads_prefix
        self.scorer = self.memoised if on else self.plain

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
        read_ahead(self.reader, self.coming, context)
        if not self.count:
            self.plain.follow(nodes, top)
        if self.phrases is not None:
            self.phrases.identify(self.reader, nodes, context)
        # A slot is only a hint: a stale or overwritten one costs an evaluation, not an error.
        cdef int* slot = &self.slots[context_slot(0, context, width, BATCH_SLOT_BITS)]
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
                known_outcome(outcome, self.outcomes),
                self.results.data() + first,
            )
            count_work(self.poller, min(MAX_ROWS, self.count - <int>first))
            first += MAX_ROWS
        return self.results.data()

    cdef const float* logprobs_and_masses(
        self, int outcome, const vector[int]& categories, int category, vector[double]& masses
    ) except NULL nogil:
        """As `logprobs`, with each row's probability of all the classes of one category."""
        cdef size_t first = 0, rows, row, y, classes = self.classes
        cdef const int* contexts
        self.results.resize(max(self.results.size(), <size_t>self.count))
        self.batch.resize(classes * MAX_ROWS)
        masses.assign(self.count, 0)
        while first < <size_t>self.count:
            rows = min(MAX_ROWS, self.count - <int>first)
            contexts = self.contexts.data() + first * self.reader.width
            self.plain.logprobs(
                contexts, rows, known_outcome(outcome, self.outcomes), &self.results[first]
            )
            if self.has_classes:
                self.plain.class_logprobs(rows, self.batch.data())
            else:
                self.plain.distributions(contexts, rows, &self.legal[first], self.batch.data())
            for y in range(classes):
                if categories[y] == category:
                    for row in range(rows):
                        masses[first + row] += exp(self.batch[row * classes + y])
            count_work(self.poller, rows)
            first += rows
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
            count_work(self.poller, rows * outcomes.size())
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
            count_work(self.poller, rows)
        return self.results.data()


cdef class MemoisedScorer(Scorer):
    """Spares a scorer the questions that it has lately answered: distributions, or else outcomes.

    A few words after two of a decoder's hypotheses differ, many of their contexts agree again.
    A scorer's bits do not depend on its batch, so no score changes.
    """

    cdef Scorer scorer
    cdef size_t width, outcomes
    cdef size_t size  # of an answer: 1, or `outcomes`
    cdef int bits
    cdef vector[int] keys  # a range of outcomes and a context in each slot
    cdef vector[float] answers, computed
    cdef vector[int] missed_contexts

    def __cinit__(self, Component component not None, Scorer scorer not None, bint whole):
        self.scorer, self.width = scorer, component.reader.width
        self.outcomes = component.outcomes
        self.size = self.outcomes if whole else 1
        self.bits = DISTRIBUTION_SLOT_BITS if whole else OUTCOME_SLOT_BITS

    cdef int logprobs(self, const int* contexts, int rows, int outcome, float* out) except -1 nogil:
        cdef Legal asked[MAX_ROWS]
        cdef int row
        if self.size != 1:
            return self.scorer.logprobs(contexts, rows, outcome, out)
        for row in range(rows):
            asked[row] = Legal(outcome, outcome)  # empty, and so unlike any distribution's
        return self.answer(contexts, rows, asked, outcome, out)

    cdef int several_logprobs(
        self, const int* contexts, int rows, const int* outcomes, size_t count, float* out
    ) except -1 nogil:
        return self.scorer.several_logprobs(contexts, rows, outcomes, count, out)

    cdef int distributions(
        self, const int* contexts, int rows, const Legal* legal, float* out
    ) except -1 nogil:
        if self.size != self.outcomes:
            return self.scorer.distributions(contexts, rows, legal, out)
        return self.answer(contexts, rows, legal, WHOLE, out)

    cdef int* key_of(self, size_t slot) noexcept nogil:
        return self.keys.data() + slot * (2 + self.width)

    cdef int answer(
        self, const int* contexts, int rows, const Legal* asked, int outcome, float* out
    ) except -1 nogil:
        cdef size_t size = self.size, width = self.width, slot
        cdef size_t slots[MAX_ROWS]
        cdef int missed_rows[MAX_ROWS]
        cdef Legal missed[MAX_ROWS]
        cdef int row, count = 0, i
        cdef const int* context
        cdef int* key
        if self.keys.empty():
            self.answers.resize(size << self.bits)
            self.computed.resize(size * MAX_ROWS)
            self.missed_contexts.resize(width * MAX_ROWS)
            self.keys.resize((2 + width) << self.bits, -1)
        cdef int* fresh = self.missed_contexts.data()
        for row in range(rows):
            context = contexts + row * width
            slot = context_slot(asked[row].end, context, width, self.bits)
            key = self.key_of(slot)
            if (
                key[0] == asked[row].first
                and key[1] == asked[row].end
                and memcmp(key + 2, context, width * sizeof(int)) == 0
            ):
                memcpy(out + row * size, &self.answers[slot * size], size * sizeof(float))
            else:
                slots[count], missed_rows[count], missed[count] = slot, row, asked[row]
                memcpy(fresh + count * width, context, width * sizeof(int))
                count += 1
        if count and outcome == WHOLE:
            self.scorer.distributions(fresh, count, missed, self.computed.data())
        elif count:
            self.scorer.logprobs(fresh, count, outcome, self.computed.data())
        for i in range(count):
            key = self.key_of(slots[i])
            key[0], key[1] = missed[i].first, missed[i].end
            memcpy(key + 2, fresh + i * width, width * sizeof(int))
            memcpy(&self.answers[slots[i] * size], &self.computed[i * size], size * sizeof(float))
            memcpy(out + missed_rows[i] * size, &self.computed[i * size], size * sizeof(float))
        return 0


cdef class Predictors:
    """Asks the word predictor, and its second stage, about a pool of parses."""

    cdef ContextBatch ranking  # adds to the parses' scores
    cdef ContextBatch scoring  # gives the words' probabilities: the second stage, or else `ranking`
    cdef const Nodes* arena  # the one that they last read
    cdef vector[int] rows  # of the latest request, for each parse in its pool
    cdef Pool spare_pool

    def __cinit__(self, Component predictor, Component second_stage, Poller poller):
        self.ranking = self.scoring = ContextBatch(predictor, False, poller)
        if second_stage is not None:
            self.scoring = ContextBatch(second_stage, False, poller)

    cdef void memoise(self, bint on) noexcept:
        self.ranking.memoise(on)
        self.scoring.memoise(on)

    cdef void replace_nodes(self, const Nodes& nodes, size_t first) noexcept nogil:
        """Says which arena they will read, and how much of it is unchanged."""
        if &nodes != self.arena:
            self.arena, first = &nodes, 0
        self.ranking.forget_nodes(first)
        self.scoring.forget_nodes(first)

    cdef int ask(self, ContextBatch predictor, Nodes& nodes, Pool& pool) except -1 nogil:
        cdef Legal every_word = Legal(0, predictor.outcomes)
        cdef size_t i
        predictor.clear()
        self.rows.resize(pool.size())
        for i in range(pool.size()):
            self.rows[i] = predictor.request(nodes, pool[i].top, NOTHING, every_word)
        return 0

    cdef double add_word(
        self, ContextBatch predictor, Nodes& nodes, Pool& pool, int word
    ) except? 1 nogil:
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
        self, ContextBatch predictor, Nodes& nodes, Pool& pool, vector[double]& shares
    ) except -1 nogil:
        """Sums ρ for each of the predictor's rows."""
        cdef double total = log_total(pool)
        cdef size_t i
        self.ask(predictor, nodes, pool)
        shares.assign(predictor.count, 0)
        for i in range(pool.size()):
            shares[self.rows[i]] += exp(pool[i].score - total)
        return 0
