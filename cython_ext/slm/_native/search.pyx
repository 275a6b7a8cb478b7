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
from slm._native.pacer cimport Pacer, count_work
from slm._native.phrases cimport Phrases

import numpy as np

from slm.errors import ModelFileError, SettingError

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
    MOST_NODES = 30000000  # for one sentence; they take 1.2 GB

# Where a sentence leaves the words that an earlier one has searched.
cdef struct Fork:
    Py_ssize_t position
    int word
    int next  # another fork from the same sentence, at this position or a later one; or -1
    int first  # the first fork from this sentence; or -1
    size_t nodes  # how many there were at this point
    double logprob
    Pool pool  # once it has predicted the word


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
    cdef vector[Fork] forks  # by sentence of a run
    cdef vector[int] fork_outcomes
    cdef Workspace workspace  # the nodes of beams
    cdef const Nodes* arena  # the one in use: `nodes`, or the workspace's
    cdef Stack stack, next_stack
    cdef double floor  # what scores less than this cannot reach the next pool
    cdef vector[int] rows
    cdef vector[double] losses
    cdef vector[int] first_of_row, next_of_row  # a stack's parses, listed by constructor's row
    cdef Pacer pacer

    def __cinit__(
        self, MoveTable moves not None, Component predictor not None, Component tagger not None,
        Component constructor not None, int depth, double threshold, size_t pool_size, poll=None,
        Component second_stage=None,
    ):
        parts = [predictor, tagger, constructor, second_stage or predictor]
        self.pacer = Pacer(poll)
        self.moves, self.words = moves, predictor.outcomes + END_WORD
        outcomes = [predictor.outcomes, moves.tags, moves.count, predictor.outcomes]
        if [part.outcomes for part in parts] != outcomes or any(
            part.words < self.words or part.labels < moves.labels for part in parts
        ):
            raise ValueError("the components do not fit each other")
        if tagger.reader.reads_phrases or constructor.reader.reads_phrases:
            raise ValueError("only a predictor can read phrases")
        if depth < 1 or pool_size < 1 or not threshold >= 0:
            raise ValueError("the beam would be empty")
        self.predictor = self.second_stage = Memo(predictor, False, self.pacer)
        self.tagger = Memo(tagger, True, self.pacer)
        self.constructor = Memo(constructor, True, self.pacer)
        if second_stage:
            self.second_stage = Memo(second_stage, False, self.pacer)
        self.futures = Futures([part.reader for part in parts], threshold < INFINITY)
        self.threshold, self.pool_size = threshold, pool_size
        self.workspace = Workspace()
        self.stack.configure(depth, threshold)
        self.next_stack.configure(depth, threshold)

    cdef void recall(self, bint on) noexcept:
        self.predictor.recall(on)
        self.second_stage.recall(on)
        self.tagger.recall(on)
        self.constructor.recall(on)

    cdef void replace_nodes(self, const Nodes& nodes, size_t first) noexcept nogil:
        """Tells the predictors which arena they will read, and how much of it is unchanged."""
        if &nodes != self.arena:
            self.arena, first = &nodes, 0
        self.predictor.forget_nodes(first)
        self.second_stage.forget_nodes(first)

    cdef int begin(self, Nodes& nodes, Pool& pool) except -1 nogil:
        reset(nodes)
        self.replace_nodes(nodes, 0)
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
                count_work(self.pacer, 1)
        return 0

    cdef const float* ask_constructor(self, Nodes& nodes, int word) except NULL nogil:
        """Builds the stack's new candidates, and evaluates their moves."""
        cdef Candidate* candidate
        cdef size_t i
        if nodes.size() > MOST_NODES:
            with gil:
                raise SettingError(
                    f"the search of one sentence has made over {<int>MOST_NODES:,} nodes",
                    "Use a smaller --depth or --threshold, or shorter sentences",
                )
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
            count_work(self.pacer, 1)
        self.stack.kept.swap(self.next_stack.kept)
        return 0

    cdef int merge_stack(self, Nodes& nodes) except -1 nogil:
        cdef Candidate* parses = self.stack.kept.data()
        cdef size_t i, kept = 0
        cdef int* link
        self.first_of_row.resize(self.constructor.count)
        self.next_of_row.assign(self.stack.kept.size(), -1)
        for i in range(self.stack.kept.size()):
            self.first_of_row[parses[i].row] = -1
        for i in range(self.stack.kept.size()):
            link = &self.first_of_row[parses[i].row]
            while link[0] >= 0 and not self.futures.same(
                nodes, parses[link[0]].node, parses[i].node
            ):
                link = &self.next_of_row[link[0]]
            if link[0] >= 0:
                parses[link[0]].score += log1p(exp(parses[i].score - parses[link[0]].score))
            else:
                parses[kept], link[0] = parses[i], kept
                kept += 1
            count_work(self.pacer, 1)
        self.stack.kept.erase(self.stack.kept.begin() + kept, self.stack.kept.end())
        return 0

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
            count_work(self.pacer, 1)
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
                raise ModelFileError(
                    "the model's scores are not numbers", "Copy it again, or train it again"
                )
        pool.resize(kept)
        return 0

    cdef object read_sentence(self, words, bint merging, int number=-1):
        """Leaves the complete parses in `self.pool`.

        Sentence `number` of a run starts at its fork, and leaves the results before that unset.
        """
        cdef Py_ssize_t length = len(words), first = 0, i
        cdef const int* ids = ids_of(words, length, END_WORD + 1, self.words)
        cdef int fork = self.forks[number].first if number >= 0 else -1, word
        logprobs = np.empty(length + 1)
        cdef double[::1] out = logprobs
        self.merging = merging
        with nogil:
            if number > 0:
                first = self.forks[number].position
                self.nodes.resize(self.forks[number].nodes)
                self.replace_nodes(self.nodes, self.nodes.size())
                self.pool.swap(self.forks[number].pool)
            else:
                self.begin(self.nodes, self.pool)
            for i in range(first, length + 1):
                word = ids[i] if i < length else END_WORD
                if number > 0 and i == first:
                    out[i] = self.forks[number].logprob
                elif fork >= 0 and self.forks[fork].position == i:
                    fork = self.predict_forks(number, word, fork)
                    out[i] = self.forks[number].logprob
                else:
                    out[i] = self.predict(self.nodes, self.pool, word)
                if i < length:
                    self.extend(self.nodes, self.pool, word)
        return logprobs

    cdef int predict_forks(self, int number, int word, int fork) except -2 nogil:
        """Predicts this sentence's word with those that fork off here, from one hidden layer.

        Returns the next fork further on.
        """
        cdef Py_ssize_t position = self.forks[fork].position
        cdef vector[Fork*] here
        cdef size_t i
        self.forks[number].word = word
        here.push_back(&self.forks[number])
        while fork >= 0 and self.forks[fork].position == position:
            here.push_back(&self.forks[fork])
            fork = self.forks[fork].next
        self.fork_outcomes.clear()
        for i in range(here.size()):
            self.fork_outcomes.push_back(here[i].word - END_WORD)
            here[i].nodes = self.nodes.size()
        self.add_fork_words(self.second_stage, here)
        for i in range(here.size()):
            here[i].logprob = log_total(here[i].pool) - log_total(self.pool)
        if self.second_stage is not self.predictor:
            self.add_fork_words(self.predictor, here)
        self.pool.swap(self.forks[number].pool)
        return fork

    cdef int add_fork_words(self, Memo predictor, vector[Fork*]& forks) except -1 nogil:
        cdef size_t i, j
        self.ask(predictor, self.nodes, self.pool)
        cdef const float* logprobs = predictor.several_logprobs(self.fork_outcomes)
        for i in range(forks.size()):
            forks[i].pool = self.pool
            for j in range(self.pool.size()):
                forks[i].pool[j].score += logprobs[i * predictor.count + self.rows[j]]
        return 0

    cdef int plan_forks(self, list sentences) except -1:
        cdef vector[int] path  # the sentences that searched the latest one's words, in order
        cdef Fork* fork
        cdef const int* ids
        cdef int number
        self.forks.clear()
        self.forks.resize(len(sentences))
        for number, words in enumerate(sentences):
            fork = &self.forks[number]
            fork.position = fork.first = -1
            if number:
                ids = ids_of(words, len(words), END_WORD + 1, self.words)
                fork.position = common_length(sentences[number - 1], words)
                fork.word = ids[fork.position] if fork.position < len(words) else END_WORD
                while self.forks[path.back()].position >= fork.position:
                    path.pop_back()
                # A later sentence forks no further on, so this keeps the list in order.
                fork.next, self.forks[path.back()].first = self.forks[path.back()].first, number
            path.push_back(number)
        return 0

    def score(self, words):
        """The log probability of each word, and of </s>, given the words before it."""
        return self.read_sentence(words, True)

    def score_run(self, list sentences not None, bint similar):
        """`score` for each. What one shares with the start of the one before is searched once.

        If they are `similar` in later words too, it pays to remember the components' answers.
        """
        cdef Py_ssize_t shared
        cdef int number
        scores = []
        self.plan_forks(sentences)
        self.recall(similar)
        try:
            for number, words in enumerate(sentences):
                scores.append(self.read_sentence(words, True, number))
                shared = self.forks[number].position
                if shared > 0:
                    scores[number][:shared] = scores[number - 1][:shared]
        finally:
            self.recall(False)
            self.forks.clear()
        return scores

    def parse(self, words, int count):
        """The best (numbers, log P(words, parse)) pairs, in the form that Derivations takes."""
        self.read_sentence(words, False)
        return ranked_parses(self.moves, self.nodes, self.pool, count)

    def beam_contexts(self, words, double least_share):
        """What the predictor reads before each word and </s>: positions, contexts and their ρ.

        A position's best context is always there, and others if their ρ reaches `least_share`.
        Last come the children of the phrases that they read.
        """
        cdef Py_ssize_t length = len(words), position
        cdef const int* ids = ids_of(words, length, END_WORD + 1, self.words)
        cdef int width = self.predictor.reader.width, row
        cdef vector[int] positions, contexts
        cdef vector[double] shares, kept
        cdef vector[int] children
        cdef double bar
        cdef Phrases phrases = self.predictor.phrases
        self.merging = True
        if phrases is not None:
            phrases.clear()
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
        if phrases is not None:
            children = phrases.children
        return (
            ids_from(positions), ids_from(contexts).reshape(-1, width), np.array(kept),
            ids_from(children).reshape(-1, 2),
        )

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
        self.replace_nodes(self.workspace.nodes, self.workspace.load(beam.segment))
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
                count_work(self.pacer, 1)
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
