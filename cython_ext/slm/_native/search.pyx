"""Synchronous multi-stack search."""

from cython.operator cimport dereference
from libc.math cimport INFINITY, exp, log1p
from libcpp.algorithm cimport max_element, nth_element
from libcpp.vector cimport vector

from slm._native.arena cimport (
    END_WORD, NOTHING, START, Legal, MoveTable, Nodes, construct, legal_moves, reset, shift,
)
from slm._native.arrays cimport ids_from, ids_of
from slm._native.beam cimport (
    Beam, Hypothesis, Pool, Workspace, best_score, log_total, ranked_parses,
)
from slm._native.component cimport Component
from slm._native.futures cimport Futures
from slm._native.kernels cimport active
from slm._native.memo cimport Memo

import numpy as np

cdef extern from "stack.hpp" namespace "slm" nogil:
    struct Candidate:
        double score
        int parent, move
        bint is_tag
        int node, row
        double staying

    cppclass Stack:
        vector[Candidate] kept
        void configure(size_t depth, double threshold)
        double bar()
        void offer(const Candidate& candidate) except +
        void offer_all(
            double score, int parent, const float* logprobs, int first, int end, bint is_tag,
            double floor,
        ) except +

# A hypothesis that is this much of the threshold behind once it has predicted a word is not tagged.
# It seldom recovers, and tags and moves are a third of the cost.
cdef double TAGGING_SHARE = 0.75

cdef enum:
    HYPOTHESES_BETWEEN_POLLS = 10000  # some 30 ms of work


def common_length(const int[::1] one, const int[::1] other):
    """How many words two sentences start with alike."""
    cdef Py_ssize_t length = 0, most = min(one.shape[0], other.shape[0])
    while length < most and one[length] == other[length]:
        length += 1
    return length


cdef class Search:
    """One thread's scratch space for searching with three shared components.

    A `second_stage` predictor gives the words' probabilities, while the first still ranks parses.
    Long work calls `poll` now and then, which may raise to stop it.
    """

    cdef MoveTable moves
    cdef Memo predictor, tagger, constructor
    cdef Memo second_stage  # the predictor itself, if there is none
    cdef Futures futures
    cdef bint merging  # off when the parses themselves are wanted
    cdef int words
    cdef double threshold
    cdef size_t pool_size
    cdef Nodes nodes
    cdef Pool pool, next_pool
    cdef vector[Pool] path_pools  # after 0, 1, 2... words, as far as a later sentence needs them
    cdef vector[size_t] path_sizes  # of `nodes`, at those points
    cdef Workspace workspace  # the nodes of beams
    cdef Stack stack, next_stack
    cdef double floor  # what scores less than this cannot reach the next pool
    cdef vector[int] rows
    cdef vector[double] losses
    cdef object poll
    cdef size_t unpolled

    def __cinit__(
        self, MoveTable moves not None, Component predictor not None, Component tagger not None,
        Component constructor not None, int depth, double threshold, size_t pool_size, poll=None,
        Component second_stage=None,
    ):
        parts = [predictor, tagger, constructor, second_stage or predictor]
        self.poll = poll
        self.moves, self.words = moves, predictor.outcomes + END_WORD
        outcomes = [predictor.outcomes, moves.tags, moves.count, predictor.outcomes]
        if [part.outcomes for part in parts] != outcomes or any(
            part.words < self.words or part.labels < moves.labels for part in parts
        ):
            raise ValueError("the components do not fit each other")
        if depth < 1 or pool_size < 1 or not threshold >= 0:
            raise ValueError("the beam would be empty")
        self.predictor, self.tagger = Memo(predictor, False), Memo(tagger, True)
        self.constructor = Memo(constructor, True)
        self.second_stage = Memo(second_stage, False) if second_stage else self.predictor
        self.futures = Futures([part.reader for part in parts])
        self.threshold, self.pool_size = threshold, pool_size
        self.workspace = Workspace()
        self.stack.configure(depth, threshold)
        self.next_stack.configure(depth, threshold)

    cdef void recall(self, bint on) noexcept:
        self.predictor.recall(on)
        self.second_stage.recall(on)
        self.tagger.recall(on)
        self.constructor.recall(on)

    cdef int begin(self, Nodes& nodes, Pool& pool) except -1 nogil:
        reset(nodes)
        pool.assign(1, Hypothesis(0, START))
        return 0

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
        if self.second_stage is self.predictor or not self.merging:
            return self.add_word(self.predictor, nodes, pool, word)
        self.next_pool = pool
        self.add_word(self.predictor, nodes, pool, word)
        return self.add_word(self.second_stage, nodes, self.next_pool, word)

    cdef int extend(self, Nodes& nodes, Pool& pool, int word) except -1 nogil:
        """Replaces a pool that has predicted `word` by the pool after that word's null."""
        cdef size_t first = 0, end
        cdef int heads = 0
        self.prune(pool, best_score(pool) - TAGGING_SHARE * self.threshold)
        self.tagger.clear()
        self.constructor.clear()
        self.next_pool.clear()
        self.stack.kept.clear()
        self.floor = -INFINITY
        while first < pool.size() or not self.stack.kept.empty():
            heads = nodes[pool[first].top].heads + 1 if self.stack.kept.empty() else heads - 1
            end = first
            while end < pool.size() and nodes[pool[end].top].heads + 1 == heads:
                end += 1
            self.offer_tags(nodes, pool.data() + first, end - first, word)
            self.offer_unaries(nodes, word)
            self.close_stack(nodes, word)
            first = end
        self.prune(self.next_pool, self.floor)
        pool.swap(self.next_pool)
        return 0

    cdef int offer_tags(
        self, Nodes& nodes, Hypothesis* parses, size_t count, int word
    ) except -1 nogil:
        cdef double bar = max(self.floor, self.stack.bar())
        cdef int tags = self.moves.tags
        cdef size_t i
        self.rows.assign(count, -1)
        for i in range(count):
            if not parses[i].score < bar:  # a move can only lower a score
                self.rows[i] = self.tagger.request(nodes, parses[i].top, word, Legal(0, tags))
        cdef const float* logprobs = self.tagger.distributions()
        for i in range(count):
            if self.rows[i] >= 0:
                self.stack.offer_all(
                    parses[i].score, parses[i].top, logprobs + <size_t>self.rows[i] * tags, 0, tags,
                    True, self.floor,
                )
        return 0

    cdef const float* ask_constructor(self, Nodes& nodes, int word) except NULL nogil:
        """Builds the stack's new candidates, and evaluates their moves."""
        cdef Candidate* candidate
        cdef size_t i
        for i in range(self.stack.kept.size()):
            candidate = &self.stack.kept[i]
            if candidate.node >= 0:
                continue
            if candidate.is_tag:
                candidate.node = shift(nodes, candidate.parent, word, candidate.move)
            else:
                candidate.node = construct(self.moves, nodes, candidate.parent, candidate.move)
            candidate.row = self.constructor.request(
                nodes, candidate.node, word, legal_moves(self.moves, nodes, candidate.node)
            )
        return self.constructor.distributions()

    cdef int offer_unaries(self, Nodes& nodes, int word) except -1 nogil:
        """Ranks the stack again, with each leaf's probability shared between it and its unaries.

        At its full score a leaf would always outrank them, even one that never stays bare.
        """
        cdef const float* logprobs = self.ask_constructor(nodes, word)
        cdef const float* moves
        cdef Candidate parse
        cdef int null = self.moves.null, end
        cdef size_t i
        self.next_stack.kept.clear()
        for i in range(self.stack.kept.size()):
            parse = self.stack.kept[i]
            if parse.is_tag:
                moves = logprobs + <size_t>parse.row * self.moves.count
                self.next_stack.offer_all(
                    parse.score, parse.node, moves, 0, null, False, self.floor
                )
                end = legal_moves(self.moves, nodes, parse.node).end
                parse.staying = active().log_sum_exp(moves + null, end - null)
                parse.score += parse.staying
            self.next_stack.offer(parse)
        self.stack.kept.swap(self.next_stack.kept)
        return 0

    cdef void merge_stack(self, Nodes& nodes) noexcept nogil:
        cdef Candidate* parses = self.stack.kept.data()
        cdef size_t i, j, kept = 0
        for i in range(self.stack.kept.size()):
            for j in range(kept):
                if parses[j].row == parses[i].row and self.futures.same(
                    nodes.data(), parses[j].node, parses[i].node
                ):
                    parses[j].score += log1p(exp(parses[i].score - parses[j].score))
                    break
            else:
                parses[kept] = parses[i]
                kept += 1
        self.stack.kept.erase(self.stack.kept.begin() + kept, self.stack.kept.end())

    cdef int close_stack(self, Nodes& nodes, int word) except -1 nogil:
        """Sends nulls to the pool and adjoins to the next stack, which takes this one's place."""
        cdef const float* logprobs = self.ask_constructor(nodes, word)
        cdef const float* moves
        cdef Candidate parse
        cdef double score
        cdef size_t i
        if self.merging:
            self.merge_stack(nodes)
        self.next_stack.kept.clear()
        for i in range(self.stack.kept.size()):
            parse = self.stack.kept[i]
            moves = logprobs + <size_t>parse.row * self.moves.count
            parse.score -= parse.staying
            score = parse.score + moves[self.moves.null]
            self.next_pool.push_back(Hypothesis(score, parse.node))
            self.floor = max(self.floor, score - self.threshold)
            self.next_stack.offer_all(
                parse.score, parse.node, moves, self.moves.null + 1,
                legal_moves(self.moves, nodes, parse.node).end, False, self.floor,
            )
        self.stack.kept.swap(self.next_stack.kept)
        return 0

    cdef int prune(self, Pool& pool, double floor) except -1 nogil:
        """Keeps, in their order, the best `pool_size` of the hypotheses that reach the floor."""
        cdef size_t i, kept = 0, ties = self.pool_size, last = self.pool_size - 1
        if pool.size() > self.pool_size:
            self.losses.clear()
            for i in range(pool.size()):
                self.losses.push_back(-pool[i].score if pool[i].score >= floor else -floor)
            nth_element(self.losses.begin(), self.losses.begin() + last, self.losses.end())
            floor = -self.losses[last]
            for i in range(pool.size()):
                ties -= pool[i].score > floor
        for i in range(pool.size()):
            if pool[i].score > floor or (pool[i].score == floor and ties):
                ties -= pool[i].score == floor
                pool[kept] = pool[i]
                kept += 1
        if not kept:
            with gil:
                raise FloatingPointError("the model's scores are not numbers")
        pool.resize(kept)
        return 0

    cdef int count_work(self) except -1 nogil:
        self.unpolled += self.pool.size()
        if self.unpolled >= HYPOTHESES_BETWEEN_POLLS and self.poll is not None:
            self.unpolled = 0
            with gil:
                self.poll()
        return 0

    cdef int retrace(self, size_t position) except -1 nogil:
        """Goes back to where the previous sentence stood after this many words."""
        if position:
            self.pool = self.path_pools[position]
            self.nodes.resize(self.path_sizes[position])
        else:
            self.begin(self.nodes, self.pool)
        self.path_pools.resize(position + 1)
        self.path_sizes.resize(position + 1)
        return 0

    cdef object read_sentence(self, words, bint merging, Py_ssize_t done=0, Py_ssize_t kept=0):
        """Leaves the complete parses in `self.pool`.

        The first `done` words are the previous sentence's, and their results are left unset.
        The next sentence may then start from any of the first `kept`.
        """
        cdef Py_ssize_t length = len(words), i
        cdef const int* ids = ids_of(words, length, END_WORD + 1, self.words)
        logprobs = np.empty(length + 1)
        cdef double[::1] out = logprobs
        self.merging = merging
        with nogil:
            self.retrace(done)
            for i in range(done, length):
                out[i] = self.predict(self.nodes, self.pool, ids[i])
                self.extend(self.nodes, self.pool, ids[i])
                if i < kept:
                    self.path_pools.push_back(self.pool)
                    self.path_sizes.push_back(self.nodes.size())
                self.count_work()
            out[length] = self.predict(self.nodes, self.pool, END_WORD)
        return logprobs

    def score(self, words):
        """The log probability of each word, and of </s>, given the words before it."""
        return self.read_sentence(words, True)

    def score_run(self, list sentences not None, bint similar):
        """`score` for each. What one shares with the start of the one before is searched once.

        If they are `similar` in later words too, it pays to remember the components' answers.
        """
        cdef Py_ssize_t count = len(sentences), done = 0, kept, i
        scores = []
        self.recall(similar)
        try:
            for i in range(count):
                kept = common_length(sentences[i], sentences[i + 1]) if i + 1 < count else 0
                scores.append(self.read_sentence(sentences[i], True, done, kept))
                if done:
                    scores[i][:done] = scores[i - 1][:done]
                done = kept
        finally:
            self.recall(False)
        return scores

    def parse(self, words, int count):
        """The best (numbers, log P(words, parse)) pairs, in the form that Derivations takes."""
        self.read_sentence(words, False)
        return ranked_parses(self.moves, self.nodes, self.pool, count)

    def beam_contexts(self, words, double least_share):
        """What the predictor reads before each word and </s>: positions, contexts and their ρ.

        A position's best context is always there, and others if their ρ reaches `least_share`.
        """
        cdef Py_ssize_t length = len(words), position
        cdef const int* ids = ids_of(words, length, END_WORD + 1, self.words)
        cdef int width = self.predictor.reader.width, row
        cdef vector[int] positions, contexts
        cdef vector[double] shares, kept
        cdef double bar
        self.merging = True
        with nogil:
            self.begin(self.nodes, self.pool)
            for position in range(length + 1):
                self.share_among_contexts(self.predictor, self.nodes, self.pool, shares)
                bar = min(least_share, dereference(max_element(shares.begin(), shares.end())))
                for row in range(self.predictor.count):
                    if shares[row] >= bar:
                        positions.push_back(position)
                        kept.push_back(shares[row])
                        contexts.insert(
                            contexts.end(),
                            self.predictor.contexts.begin() + row * width,
                            self.predictor.contexts.begin() + (row + 1) * width,
                        )
                if position < length:
                    self.add_word(self.predictor, self.nodes, self.pool, ids[position])
                    self.extend(self.nodes, self.pool, ids[position])
                    self.count_work()
        return ids_from(positions), ids_from(contexts).reshape(-1, width), np.array(kept)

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

    def start(self):
        cdef Beam beam = Beam.__new__(Beam)
        self.workspace.serials.clear()
        self.begin(self.workspace.nodes, beam.pool)
        beam.segment, beam.moves = self.workspace.seal(None), self.moves
        return beam

    cdef int take_up(self, Beam beam) except -1:
        """Puts the beam's nodes in the workspace, and a copy of its pool in `self.pool`."""
        if beam.moves is not self.moves:
            raise ValueError("this state belongs to another model")
        self.workspace.load(beam.segment)
        self.pool, self.merging = beam.pool, True
        return 0

    def advance(self, Beam beam not None, int word):
        """The beam after one more word, and that word's log probability."""
        cdef Beam after = Beam.__new__(Beam)
        cdef double logprob
        if not END_WORD < word < self.words:
            raise ValueError(f"no word has the id {word}")
        self.take_up(beam)
        with nogil:
            logprob = self.predict(self.workspace.nodes, self.pool, word)
            self.extend(self.workspace.nodes, self.pool, word)
        after.segment, after.moves = self.workspace.seal(beam.segment), self.moves
        after.pool = self.pool
        return after, logprob

    def finish(self, Beam beam not None):
        """The log probability of </s>."""
        cdef double logprob
        self.take_up(beam)
        with nogil:
            logprob = self.add_word(self.second_stage, self.workspace.nodes, self.pool, END_WORD)
        return logprob

    def distribution(self, Beam beam not None):
        """The probability of each of the predictor's outcomes."""
        cdef size_t i, y, outcomes = self.predictor.outcomes
        cdef vector[double] shares
        cdef const float* logprobs
        probabilities = np.zeros(outcomes)
        cdef double[::1] out = probabilities
        self.take_up(beam)
        with nogil:
            self.share_among_contexts(self.second_stage, self.workspace.nodes, self.pool, shares)
            logprobs = self.second_stage.distributions()
            for i in range(shares.size()):
                for y in range(outcomes):
                    out[y] += shares[i] * exp(logprobs[i * outcomes + y])
        return probabilities

    def word_by_parse(self, Beam beam not None, int word):
        """log P(word | T) for each of the beam's parses, in the order of `log_weights`."""
        if not END_WORD <= word < self.words:
            raise ValueError(f"no word has the id {word}")
        cdef const float* logprobs
        self.take_up(beam)
        with nogil:
            self.ask(self.second_stage, self.workspace.nodes, self.pool)
            logprobs = self.second_stage.logprobs(word - END_WORD)
        return np.array([logprobs[row] for row in self.rows])

    def partial_parses(self, Beam beam not None, int count):
        """As `parse`, for the words so far. A parse stands for all that were merged into it."""
        self.take_up(beam)
        return ranked_parses(self.moves, self.workspace.nodes, self.pool, count)
