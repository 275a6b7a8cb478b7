# One word of the synchronous multi-stack search: its tag, then moves until null.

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

cdef struct Merge:
    int kept, merged  # top nodes
    double share  # of their sum, that the merged one brought
    size_t nodes  # how many there were by then


cdef class Stacks:
    cdef MoveTable moves
    cdef ContextBatch tagger, constructor
    cdef Recombiner recombiner
    cdef Poller poller
    cdef double threshold
    cdef size_t pool_size
    cdef Pool next_pool
    cdef Stack stack, next_stack
    cdef double floor  # what scores less than this cannot reach the next pool
    cdef vector[int] rows
    cdef vector[double] losses
    cdef vector[int] first_of_row, next_of_row  # a stack's parses, listed by constructor's row
    cdef vector[Merge] merges  # of the latest word

    def __cinit__(
        self, MoveTable moves, Component tagger, Component constructor, Recombiner recombiner,
        int depth, double threshold, size_t pool_size, Poller poller,
    ):
        if depth < 1 or pool_size < 1 or not threshold >= 0:
            raise ValueError("the beam would be empty")
        self.moves, self.recombiner, self.poller = moves, recombiner, poller
        self.tagger = ContextBatch(tagger, True, poller)
        self.constructor = ContextBatch(constructor, True, poller)
        self.threshold, self.pool_size = threshold, pool_size
        self.stack.configure(depth, threshold)
        self.next_stack.configure(depth, threshold)

    cdef void memoise(self, bint on) noexcept:
        self.tagger.memoise(on)
        self.constructor.memoise(on)

    cdef void look_ahead(self, Words coming) noexcept nogil:
        self.tagger.coming = self.constructor.coming = coming

    cdef int extend(self, Nodes& nodes, Pool& pool, int word, bint recombining) except -1 nogil:
        """Replaces a pool that has predicted `word` by the pool after that word's null."""
        cdef size_t first = 0, end
        cdef int heads = 0
        self.prune(pool, best_score(pool) - TAGGING_SHARE * self.threshold)
        self.tagger.clear()
        self.constructor.clear()
        self.next_pool.clear()
        self.merges.clear()
        self.stack.kept.clear()
        self.floor = -INFINITY
        while first < pool.size() or not self.stack.kept.empty():
            heads = nodes[pool[first].top].heads + 1 if self.stack.kept.empty() else heads - 1
            end = first
            while end < pool.size() and nodes[pool[end].top].heads + 1 == heads:
                end += 1
            self.offer_tags(nodes, pool.data() + first, end - first, word)
            self.offer_unaries(nodes, word)
            self.close_stack(nodes, word, recombining)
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
                count_work(self.poller, 1)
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
            count_work(self.poller, 1)
        self.stack.kept.swap(self.next_stack.kept)
        return 0

    cdef int recombine(self, Nodes& nodes) except -1 nogil:
        cdef Candidate* parses = self.stack.kept.data()
        cdef size_t i, kept = 0
        cdef int* link
        cdef double odds
        self.first_of_row.resize(self.constructor.count)
        self.next_of_row.assign(self.stack.kept.size(), -1)
        for i in range(self.stack.kept.size()):
            self.first_of_row[parses[i].row] = -1
        for i in range(self.stack.kept.size()):
            link = &self.first_of_row[parses[i].row]
            while link[0] >= 0 and not self.recombiner.same(
                nodes, parses[link[0]].node, parses[i].node
            ):
                link = &self.next_of_row[link[0]]
            if link[0] >= 0:
                odds = exp(parses[i].score - parses[link[0]].score)
                parses[link[0]].score += log1p(odds)
                self.merges.push_back(
                    Merge(parses[link[0]].node, parses[i].node, odds / (1 + odds), nodes.size())
                )
            else:
                parses[kept], link[0] = parses[i], kept
                kept += 1
            count_work(self.poller, 1)
        self.stack.kept.erase(self.stack.kept.begin() + kept, self.stack.kept.end())
        return 0

    cdef int close_stack(self, Nodes& nodes, int word, bint recombining) except -1 nogil:
        """Sends nulls to the pool and adjoins to the next stack, which takes this one's place."""
        cdef const float* logprobs = self.ask_constructor(nodes, word)
        cdef const float* moves
        cdef Candidate parse
        cdef double score
        cdef size_t i
        if recombining:
            self.recombine(nodes)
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
            count_work(self.poller, 1)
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
