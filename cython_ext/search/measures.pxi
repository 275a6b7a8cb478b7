# What the beam says of each word, as expectations over its parses.

cdef struct Measures:  # in the order of `BeamMeasures` in slm/tasks/surprisal/beam.py
    double logprob
    double category  # the probability of the word's category
    double reanalysis  # the most belief that the word took from any one word's attachment
    double entropy, opened, closed, depth  # once the word is tagged and attached

cdef struct Exposure:  # of a word that heads a tree in some parses
    int word
    size_t parse  # the latest of them
    double rise  # in their weight

cdef struct Phrasing:
    double opened, closed


cdef class Meter:
    """`categories` are those of the predictor's classes, or of its outcomes if it has none.

    `phrases` says, by label id, how many phrases a node with that label completes; -1 for a tag.
    """

    cdef MoveTable moves
    cdef Predictors predictors
    cdef Stacks stacks
    cdef vector[int] categories, phrases
    cdef vector[double] masses
    cdef vector[Phrasing] counts  # since the latest word, by node from `first_node` on
    cdef size_t first_node
    cdef vector[Exposure] exposures
    cdef Pool joint

    def __cinit__(self, Predictors predictors, Stacks stacks, categories, phrases):
        self.moves, self.predictors, self.stacks = stacks.moves, predictors, stacks
        self.categories, self.phrases = categories.tolist(), phrases.tolist()
        if (len(categories), len(phrases)) != (predictors.scoring.classes, self.moves.labels):
            raise ValueError("the categories or the labels are another model's")

    cdef int predict(
        self, Nodes& nodes, Pool& pool, int word, int category, Measures* out
    ) except -1 nogil:
        cdef const int* rows
        cdef const float* logprobs
        cdef double before = log_total(pool), after, prior
        cdef size_t i
        self.predictors.ask(self.predictors.scoring, nodes, pool)
        rows, self.joint = self.predictors.rows.data(), pool
        logprobs = self.predictors.scoring.logprobs_and_masses(
            word - END_WORD, self.categories, category, self.masses
        )
        for i in range(pool.size()):
            self.joint[i].score += logprobs[rows[i]]
        after = log_total(self.joint)
        out.logprob = after - before
        self.exposures.clear()
        for i in range(pool.size()):
            prior = exp(pool[i].score - before)
            out.category += prior * self.masses[rows[i]]
            self.expose(nodes, pool[i].top, i, exp(self.joint[i].score - after) - prior)
        for i in range(self.exposures.size()):
            out.reanalysis = max(out.reanalysis, self.exposures[i].rise)
        if self.predictors.scoring is self.predictors.ranking:
            pool.swap(self.joint)
        else:
            self.predictors.add_word(self.predictors.ranking, nodes, pool, word)
        return 0

    cdef int expose(self, const Nodes& nodes, int top, size_t parse, double rise) except -1 nogil:
        cdef size_t at
        while nodes[top].heads:
            at = 0
            while at < self.exposures.size() and self.exposures[at].word != nodes[top].word:
                at += 1
            if at == self.exposures.size():
                self.exposures.push_back(Exposure(nodes[top].word, parse, rise))
            elif self.exposures[at].parse != parse:
                self.exposures[at].parse = parse
                self.exposures[at].rise += rise
            top = nodes[top].below
        return 0

    cdef int extend(self, Nodes& nodes, Pool& pool, int word, Measures* out) except -1 nogil:
        cdef size_t i
        cdef double total, weight
        cdef Merge merge
        cdef Phrasing* kept
        cdef Phrasing own
        self.first_node = nodes.size()
        self.counts.clear()
        self.stacks.extend(nodes, pool, word, True)
        # A parse that others were merged into stands for them all, and so has their mean counts.
        for merge in self.stacks.merges:
            self.count_phrases(nodes, merge.nodes)
            kept, own = &self.counts[merge.kept - self.first_node], self.count_at(merge.merged)
            kept.opened += merge.share * (own.opened - kept.opened)
            kept.closed += merge.share * (own.closed - kept.closed)
        self.count_phrases(nodes, nodes.size())
        total = log_total(pool)
        for i in range(pool.size()):
            weight, own = exp(pool[i].score - total), self.count_at(pool[i].top)
            if weight:
                out.entropy += weight * (total - pool[i].score)
            out.opened += weight * own.opened
            out.closed += weight * own.closed
            out.depth += weight * nodes[pool[i].top].heads
        return 0

    cdef inline Phrasing count_at(self, int node) noexcept nogil:
        return self.counts[node - self.first_node]

    cdef int count_phrases(self, const Nodes& nodes, size_t end) except -1 nogil:
        cdef int at, head, closed
        cdef Phrasing count
        for at in range(self.first_node + self.counts.size(), end):
            count, head = Phrasing(0, 0), nodes[at].previous
            if not is_leaf(nodes, at):
                count, closed = self.count_at(head), self.phrases[nodes[at].label]
                if self.moves.null < nodes[at].move < self.moves.first_right:
                    head = nodes[head].below
                # A head child that is only part of a phrase has opened that phrase already.
                count.opened += max(1, closed) - (self.phrases[nodes[head].label] == 0)
                count.closed += closed
            self.counts.push_back(count)
        return 0
