from libcpp.vector cimport vector

from slm._native.arena cimport Nodes
from slm._native.beam cimport Pool
from slm._native.memo cimport Memo
from slm._native.predictors cimport Predictors

# Where a sentence leaves the words that an earlier one has searched.
cdef struct Fork:
    Py_ssize_t position
    int word
    int next  # another fork from the same sentence, at this position or a later one; or -1
    int first  # the first fork from this sentence; or -1
    size_t nodes  # how many there were at this point
    double logprob
    Pool pool  # once it has predicted the word


cdef class Forks:
    cdef Predictors predictors
    cdef vector[Fork] of_sentence
    cdef vector[int] outcomes

    cdef int predict(self, Nodes& nodes, Pool& pool, int number, int word, int fork) except -2 nogil
    cdef int add_words(
        self, Memo predictor, Nodes& nodes, Pool& pool, vector[Fork*]& forks
    ) except -1 nogil
