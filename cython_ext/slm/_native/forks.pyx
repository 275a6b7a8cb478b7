"""Lets a run of sentences share the search of the words that they start with alike."""

from slm._native.arena cimport END_WORD
from slm._native.arrays cimport ids_of
from slm._native.beam cimport log_total


def common_length(const int[::1] one, const int[::1] other):
    """How many words two sentences start with alike."""
    cdef Py_ssize_t length = 0, most = min(one.shape[0], other.shape[0])
    while length < most and one[length] == other[length]:
        length += 1
    return length


cdef class Forks:
    def __cinit__(self, list sentences, int words, Predictors predictors):
        cdef vector[int] path  # the sentences that searched the latest one's words, in order
        cdef Fork* fork
        cdef Fork* parent
        cdef const int* ids
        cdef int number
        self.predictors = predictors
        self.of_sentence.resize(len(sentences))
        for number, sentence in enumerate(sentences):
            fork = &self.of_sentence[number]
            fork.position = fork.first = -1
            if number:
                ids = ids_of(sentence, len(sentence), END_WORD + 1, words)
                fork.position = common_length(sentences[number - 1], sentence)
                fork.word = ids[fork.position] if fork.position < len(sentence) else END_WORD
                while self.of_sentence[path.back()].position >= fork.position:
                    path.pop_back()
                # A later sentence forks no further on, so this keeps the list in order.
                parent = &self.of_sentence[path.back()]
                fork.next, parent.first = parent.first, number
            path.push_back(number)

    cdef int predict(
        self, Nodes& nodes, Pool& pool, int number, int word, int fork
    ) except -2 nogil:
        """Predicts a sentence's word with those that fork off here, from one hidden layer.

        Returns the next fork further on.
        """
        cdef Py_ssize_t position = self.of_sentence[fork].position
        cdef vector[Fork*] here
        cdef size_t i
        self.of_sentence[number].word = word
        here.push_back(&self.of_sentence[number])
        while fork >= 0 and self.of_sentence[fork].position == position:
            here.push_back(&self.of_sentence[fork])
            fork = self.of_sentence[fork].next
        self.outcomes.clear()
        for i in range(here.size()):
            self.outcomes.push_back(here[i].word - END_WORD)
            here[i].nodes = nodes.size()
        self.add_words(self.predictors.scoring, nodes, pool, here)
        for i in range(here.size()):
            here[i].logprob = log_total(here[i].pool) - log_total(pool)
        if self.predictors.scoring is not self.predictors.ranking:
            self.add_words(self.predictors.ranking, nodes, pool, here)
        pool.swap(self.of_sentence[number].pool)
        return fork

    cdef int add_words(
        self, Memo predictor, Nodes& nodes, Pool& pool, vector[Fork*]& forks
    ) except -1 nogil:
        cdef size_t i, j
        self.predictors.ask(predictor, nodes, pool)
        cdef const float* logprobs = predictor.several_logprobs(self.outcomes)
        for i in range(forks.size()):
            forks[i].pool = pool
            for j in range(pool.size()):
                forks[i].pool[j].score += logprobs[i * predictor.count + self.predictors.rows[j]]
        return 0
