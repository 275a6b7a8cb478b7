# Lets a run of sentences share the search of the words that they start with alike.

# Where a sentence leaves the words that an earlier one has searched.
cdef struct Branch:
    Py_ssize_t position
    int word
    int next  # another branch from the same sentence, at this position or a later one; or -1
    int first  # the first branch from this sentence; or -1
    size_t nodes  # how many there were at this point
    double logprob
    Pool pool  # once it has predicted the word


def shared_lengths(list sentences not None):
    """How many words each sentence starts with alike with the one before it.

    For sorted sentences this is their prefix tree: each branches off that far along the last.
    """
    cdef vector[int] lengths
    cdef const int* last = NULL
    cdef const int* words
    cdef Py_ssize_t last_length = 0, shared
    for sentence in sentences:
        words, shared = ints_of(sentence, len(sentence)), 0
        last_length = min(last_length, len(sentence))
        while shared < last_length and words[shared] == last[shared]:
            shared += 1
        lengths.push_back(shared)
        last, last_length = words, len(sentence)
    return ids_from(lengths)


cdef class PrefixTree:
    cdef Predictors predictors
    cdef vector[Branch] of_sentence
    cdef vector[int] outcomes

    def __cinit__(self, list sentences, int words, Predictors predictors):
        cdef vector[int] path  # the sentences that searched the latest one's words, in order
        cdef Branch* branch
        cdef Branch* parent
        cdef const int* ids
        cdef int number, shared
        self.predictors = predictors
        self.of_sentence.resize(len(sentences))
        for number, shared in enumerate(shared_lengths(sentences).tolist()):
            sentence, branch = sentences[number], &self.of_sentence[number]
            branch.position = branch.first = -1
            if number:
                ids = ids_of(sentence, len(sentence), END_WORD + 1, words)
                branch.position = shared
                branch.word = ids[shared] if shared < len(sentence) else END_WORD
                while self.of_sentence[path.back()].position >= branch.position:
                    path.pop_back()
                # A later sentence branches no further on, so this keeps the list in order.
                parent = &self.of_sentence[path.back()]
                branch.next, parent.first = parent.first, number
            path.push_back(number)

    cdef int predict(
        self, Nodes& nodes, Pool& pool, int number, int word, int branch
    ) except -2 nogil:
        """Predicts a sentence's word with those that branch off here, from one hidden layer.

        Returns the next branch further on.
        """
        cdef Py_ssize_t position = self.of_sentence[branch].position
        cdef vector[Branch*] here
        cdef size_t i
        self.of_sentence[number].word = word
        here.push_back(&self.of_sentence[number])
        while branch >= 0 and self.of_sentence[branch].position == position:
            here.push_back(&self.of_sentence[branch])
            branch = self.of_sentence[branch].next
        self.outcomes.clear()
        for i in range(here.size()):
            self.outcomes.push_back(
                known_outcome(here[i].word - END_WORD, self.predictors.scoring.outcomes)
            )
            here[i].nodes = nodes.size()
        self.add_words(self.predictors.scoring, nodes, pool, here)
        for i in range(here.size()):
            here[i].logprob = log_total(here[i].pool) - log_total(pool)
        if self.predictors.scoring is not self.predictors.ranking:
            self.add_words(self.predictors.ranking, nodes, pool, here)
        pool.swap(self.of_sentence[number].pool)
        return branch

    cdef int add_words(
        self, ContextBatch predictor, Nodes& nodes, Pool& pool, vector[Branch*]& branches
    ) except -1 nogil:
        cdef size_t i, j
        self.predictors.ask(predictor, nodes, pool)
        cdef const float* logprobs = predictor.several_logprobs(self.outcomes)
        for i in range(branches.size()):
            branches[i].pool = pool
            for j in range(pool.size()):
                branches[i].pool[j].score += logprobs[i * predictor.count + self.predictors.rows[j]]
        return 0
