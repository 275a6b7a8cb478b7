"""All that search knows of a predictor, a tagger or a constructor."""


cdef class Scorer:
    """One thread's use of a component. Contexts are (rows, reader.width) symbols."""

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

    cdef int distributions(
        self, const int* contexts, int rows, const Legal* legal, float* out
    ) except -1 nogil:
        """out[row, y] = log P(y | context), for each legal y and normalised over those alone."""
        with gil:
            raise NotImplementedError


cdef class Component:
    """A read-only distribution over `outcomes`, given a context of word ids and label ids.

    `words` and `labels` say how many ids of each kind it can read.
    """

    cdef Scorer scorer(self):
        raise NotImplementedError
