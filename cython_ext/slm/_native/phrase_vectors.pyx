"""The encoder in the search: a phrase's vector is computed once, when a context first reads it."""

from libc.string cimport memcpy

from slm._native.arrays cimport matrix_of
from slm._native.cells cimport Pairs
from slm._native.kernels cimport dense, halves, row_of

cdef enum:
    BATCH = 12


cdef class PhraseVectors:
    """One thread's. The caller keeps `word_vectors` alive."""

    def __cinit__(self, Composer composer not None, word_vectors):
        self.phrases, self.composer = Phrases(), composer
        self.words = matrix_of(word_vectors, -1, composer.width)
        self.scratch.resize(BATCH * composer.pair_floats())

    cdef int catch_up(self) except -1 nogil:
        """Computes the new phrases, in batches whose children are ready."""
        cdef size_t count = self.phrases.children.size() // 2
        cdef int span = self.composer.span, rows, row
        cdef const int* children
        cdef Pairs pairs
        cdef Matrix parents
        if self.generation != self.phrases.generation:
            self.generation, self.computed = self.phrases.generation, 0
        self.vectors.resize(max(self.vectors.size(), count * span))
        while self.computed < count:
            children, rows = &self.phrases.children[2 * self.computed], 1
            while (
                rows < BATCH
                and self.computed + rows < count
                and min(children[2 * rows], children[2 * rows + 1]) >= -<long>self.computed
            ):
                rows += 1
            pairs = self.composer.pairs_in(self.scratch.data(), rows)
            for row in range(2 * rows):
                self.copy(children[row], row_of(halves(pairs.children), row))
            parents = dense(&self.vectors[self.computed * span], rows, span, span)
            self.composer.forward(pairs, parents)
            self.computed += rows
        return 0

    cdef void copy(self, int symbol, float* to) noexcept nogil:
        cdef const float* vector = (
            row_of(self.words, symbol) if symbol >= 0
            else &self.vectors[<size_t>(-1 - symbol) * self.composer.span]
        )
        memcpy(to, vector, self.composer.width * sizeof(float))
