"""The multi-stack search, which reads whole sentences or a word at a time, and derivations."""

cimport cython
from cython.operator cimport dereference
from libc.math cimport INFINITY, exp, log, log1p
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcmp, memcpy
from libcpp.algorithm cimport copy, max_element, nth_element, reverse
from libcpp.vector cimport vector

from slm._core.kernels cimport (
    Poller, active, count_work, doubles_of, floats_of, ids_from, ids_of, ints_of,
)

import numpy as np

from slm.io.errors import ModelFileError, SettingError

include "arena.pxi"
include "phrases.pxi"
include "beam.pxi"
include "components.pxi"
include "recombination.pxi"
include "stacks.pxi"
include "prefix_tree.pxi"
include "derivations.pxi"
include "replay.pxi"
include "measures.pxi"

cdef enum:
    EXPECTED_WORDS = 1000  # so many at a time are announced to the components


cdef class Search:
    """One thread's scratch space for searching with three shared components.

    A `second_stage` predictor gives the words' probabilities, while the first still ranks parses.
    Long work calls `poll` now and then, which may raise to stop it.
    """

    cdef MoveTable moves
    cdef int words
    cdef Predictors predictors
    cdef Stacks stacks
    cdef Poller poller
    cdef Nodes nodes  # of whole sentences
    cdef Workspace workspace  # the nodes of beams
    cdef Pool pool

    def __cinit__(
        self, MoveTable moves not None, Component predictor not None, Component tagger not None,
        Component constructor not None, int depth, double threshold, size_t pool_size, poll=None,
        Component second_stage=None,
    ):
        parts = [predictor, tagger, constructor, second_stage or predictor]
        self.poller = Poller(poll)
        self.moves, self.words = moves, min([part.words for part in parts])
        outcomes = [predictor.outcomes, moves.tags, moves.count, predictor.outcomes]
        if [part.outcomes for part in parts] != outcomes or any(
            part.words < predictor.outcomes + END_WORD or part.labels < moves.labels
            for part in parts
        ):
            raise ValueError("the components do not fit each other")
        if tagger.reader.reads_phrases or constructor.reader.reads_phrases:
            raise ValueError("only a predictor can read phrases")
        recombiner = Recombiner([part.reader for part in parts], threshold < INFINITY)
        self.predictors = Predictors(predictor, second_stage, self.poller)
        self.stacks = Stacks(
            moves, tagger, constructor, recombiner, depth, threshold, pool_size, self.poller
        )
        self.workspace = Workspace()

    cdef void memoise(self, bint on) noexcept:
        self.predictors.memoise(on)
        self.stacks.memoise(on)

    cdef int begin(self, Nodes& nodes, Pool& pool) except -1 nogil:
        reset(nodes)
        self.stacks.look_ahead(Words(NULL, 0))
        self.predictors.replace_nodes(nodes, 0)
        pool.assign(1, Hypothesis(0, START))
        return 0

    cdef int expect(self, list sentences, int first) except -1:
        """Announces some sentences from `first` on, and says where they end."""
        cdef vector[Words] some
        cdef Py_ssize_t total = 0, length
        cdef ContextBatch batch
        for words in sentences[first:first + EXPECTED_WORDS]:
            length = len(words)
            total += length + 1
            if total > EXPECTED_WORDS:
                break
            some.push_back(Words(ids_of(words, length, END_WORD + 1, self.words), length))
        for batch in {
            self.predictors.ranking, self.predictors.scoring, self.stacks.tagger,
            self.stacks.constructor,
        }:
            with nogil:
                batch.plain.expect(some)
        return first + max(1, <int>some.size())

    cdef object score_in_run(self, words, PrefixTree tree, int number):
        """Starts at the sentence's branch, and leaves the results before that unset."""
        cdef Py_ssize_t length = len(words), first = 0, i
        cdef const int* ids = ids_of(words, length, END_WORD + 1, self.words)
        cdef Branch* own = &tree.of_sentence[number]
        cdef int branch = own.first, word
        logprobs = np.empty(length + 1)
        cdef double* out = doubles_of(logprobs, length + 1)
        with nogil:
            if number:
                first = own.position
                self.nodes.resize(own.nodes)
                self.predictors.replace_nodes(self.nodes, own.nodes)
                self.pool.swap(own.pool)
            else:
                self.begin(self.nodes, self.pool)
            for i in range(first, length + 1):
                word = ids[i] if i < length else END_WORD
                if number and i == first:
                    out[i] = own.logprob
                elif branch >= 0 and tree.of_sentence[branch].position == i:
                    branch = tree.predict(self.nodes, self.pool, number, word, branch)
                    out[i] = own.logprob
                else:
                    out[i] = self.predictors.predict(self.nodes, self.pool, word)
                if i < length:
                    self.stacks.extend(self.nodes, self.pool, word, True)
        return logprobs

    def score(self, words):
        """The log probability of each word, and of </s>, given the words before it."""
        return self.score_in_run(words, PrefixTree([words], self.words, self.predictors), 0)

    def score_run(self, list sentences not None, bint similar):
        """`score` for each. What one shares with the start of the one before is searched once.

        If they are `similar` in later words too, it pays to remember the components' answers.
        """
        cdef PrefixTree tree = PrefixTree(sentences, self.words, self.predictors)
        cdef Py_ssize_t shared
        cdef int number, expected = 0
        scores = []
        self.memoise(similar)
        try:
            for number, words in enumerate(sentences):
                if number == expected:
                    expected = self.expect(sentences, number)
                scores.append(self.score_in_run(words, tree, number))
                shared = tree.of_sentence[number].position
                if shared > 0:
                    scores[number][:shared] = scores[number - 1][:shared]
        finally:
            self.memoise(False)
        return scores

    def parse(self, words, int count):
        """The best (numbers, log P(words, parse)) pairs, in the form that Derivations takes.

        Here alone, the tagger and the constructor may look ahead. The score then counts the
        coming words twice, so it only ranks parses.
        """
        cdef Py_ssize_t length = len(words), i
        cdef const int* ids = ids_of(words, length, END_WORD + 1, self.words)
        cdef ContextBatch predictor = self.predictors.ranking
        with nogil:
            self.begin(self.nodes, self.pool)
            for i in range(length):
                self.predictors.add_word(predictor, self.nodes, self.pool, ids[i])
                self.stacks.look_ahead(Words(ids + i + 1, length - i - 1))
                self.stacks.extend(self.nodes, self.pool, ids[i], False)
            self.predictors.add_word(predictor, self.nodes, self.pool, END_WORD)
        return ranked_parses(self.moves, self.nodes, self.pool, count)

    def score_parses(self, words, parses):
        """Each parse's log probability so far: after each word, its tag, its moves, and </s>.

        The result is (3 × words + 1, parses).
        """
        cdef Py_ssize_t length = len(words), count = len(parses), i
        cdef const int* ids = ids_of(words, length, END_WORD + 1, self.words)
        cdef ContextBatch predictor = self.predictors.ranking
        cdef Replay replay = Replay(self.stacks, parses)
        scores = np.empty((3 * length + 1, count))
        if not count:
            return scores
        cdef double* out = doubles_of(scores, scores.size)
        with nogil:
            self.begin(self.nodes, self.pool)
            self.pool.assign(count, Hypothesis(0, START))
            for i in range(length):
                self.predictors.add_word(predictor, self.nodes, self.pool, ids[i])
                out = write_scores(self.pool, out)
                replay.tag(self.nodes, self.pool, ids[i])
                out = write_scores(self.pool, out)
                replay.attach(self.nodes, self.pool, ids[i])
                out = write_scores(self.pool, out)
            self.predictors.add_word(predictor, self.nodes, self.pool, END_WORD)
            write_scores(self.pool, out)
        replay.check_ends()
        return scores

    def measure(self, list sentences not None, own_categories, categories, phrases):
        """(tokens, fields of Measures), with a row for each </s>. See `Meter` for the last two.

        `own_categories` has the category of each token.
        """
        cdef Meter meter = Meter(self.predictors, self.stacks, categories, phrases)
        cdef Py_ssize_t tokens = sum(map(len, sentences)) + len(sentences), length, i
        cdef const int* category = ints_of(own_categories, tokens)
        cdef const int* ids
        cdef int number, expected = 0
        measures = np.zeros((tokens, sizeof(Measures) // sizeof(double)))
        cdef Measures* out = <Measures*>doubles_of(measures, measures.size)
        for number, words in enumerate(sentences):
            if number == expected:
                expected = self.expect(sentences, number)
            length = len(words)
            ids = ids_of(words, length, END_WORD + 1, self.words)
            with nogil:
                self.begin(self.nodes, self.pool)
                for i in range(length):
                    meter.predict(self.nodes, self.pool, ids[i], category[i], out + i)
                    meter.extend(self.nodes, self.pool, ids[i], out + i)
                meter.predict(self.nodes, self.pool, END_WORD, category[length], out + length)
            out += length + 1
            category += length + 1
        return measures

    def tag_probabilities(self, words, int contexts):
        """(words, tags): the mean after one unknown word, given each of the first few tags."""
        cdef Py_ssize_t count = len(words), i
        cdef const int* ids = ids_of(words, count, END_WORD + 1, self.words)
        cdef ContextBatch tagger = self.stacks.tagger
        cdef int tags = self.moves.tags, before, tag, top
        cdef const float* logprobs
        probabilities = np.zeros((count, tags))
        cdef double* out = doubles_of(probabilities, probabilities.size)
        contexts = min(contexts, tags)
        with nogil:
            self.begin(self.nodes, self.pool)
            for before in range(contexts):
                top = shift(self.nodes, START, END_WORD + UNKNOWN_OUTCOME, before)
                for i in range(count):
                    tagger.clear()
                    tagger.request(self.nodes, top, ids[i], Legal(0, tags))
                    logprobs = tagger.distributions()
                    for tag in range(tags):
                        out[i * tags + tag] += exp(logprobs[tag]) / contexts
        return probabilities

    def beam_contexts(self, words, double least_share):
        """What the predictor reads before each word and </s>: positions, contexts and their ρ.

        A position's best context is always there, and others if their ρ reaches `least_share`.
        Last come the children of the phrases that they read.
        """
        cdef Py_ssize_t length = len(words), position
        cdef const int* ids = ids_of(words, length, END_WORD + 1, self.words)
        cdef ContextBatch predictor = self.predictors.ranking
        cdef int width = predictor.reader.width, row
        cdef vector[int] positions, contexts, children
        cdef vector[double] shares, kept
        cdef double bar
        if predictor.phrases is not None:
            predictor.phrases.clear()
        with nogil:
            self.begin(self.nodes, self.pool)
            for position in range(length + 1):
                self.predictors.share_among_contexts(predictor, self.nodes, self.pool, shares)
                bar = min(least_share, dereference(max_element(shares.begin(), shares.end())))
                for row in range(predictor.count):
                    if shares[row] >= bar:
                        positions.push_back(position)
                        kept.push_back(shares[row])
                        contexts.insert(
                            contexts.end(),
                            predictor.contexts.begin() + row * width,
                            predictor.contexts.begin() + (row + 1) * width,
                        )
                if position < length:
                    self.predictors.add_word(predictor, self.nodes, self.pool, ids[position])
                    self.stacks.extend(self.nodes, self.pool, ids[position], True)
        if predictor.phrases is not None:
            children = predictor.phrases.children
        return (
            ids_from(positions), ids_from(contexts).reshape(-1, width), np.array(kept),
            ids_from(children).reshape(-1, 2),
        )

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
        self.predictors.replace_nodes(self.workspace.nodes, self.workspace.load(beam.segment))
        self.pool = beam.pool
        return 0

    def advance(self, Beam beam not None, int word):
        """The beam after one more word, and that word's log probability."""
        cdef Beam after = Beam.__new__(Beam)
        cdef double logprob
        if not END_WORD < word < self.words:
            raise ValueError(f"no word has the id {word}")
        self.take_up(beam)
        with nogil:
            logprob = self.predictors.predict(self.workspace.nodes, self.pool, word)
            self.stacks.extend(self.workspace.nodes, self.pool, word, True)
        after.segment, after.moves = self.workspace.seal(beam.segment), self.moves
        after.pool = self.pool
        return after, logprob

    def finish(self, Beam beam not None):
        """The log probability of </s>."""
        cdef ContextBatch predictor = self.predictors.scoring
        cdef double logprob
        self.take_up(beam)
        with nogil:
            logprob = self.predictors.add_word(predictor, self.workspace.nodes, self.pool, END_WORD)
        return logprob

    def distribution(self, Beam beam not None):
        """The probability of each of the predictor's outcomes."""
        cdef ContextBatch predictor = self.predictors.scoring
        cdef size_t i, y, outcomes = predictor.outcomes
        cdef vector[double] shares
        cdef const float* logprobs
        probabilities = np.zeros(outcomes)
        cdef double* out = doubles_of(probabilities, outcomes)
        self.take_up(beam)
        with nogil:
            self.predictors.share_among_contexts(predictor, self.workspace.nodes, self.pool, shares)
            logprobs = predictor.distributions()
            for i in range(shares.size()):
                for y in range(outcomes):
                    out[y] += shares[i] * exp(logprobs[i * outcomes + y])
                count_work(self.poller, 1)
        return probabilities

    def partial_parses(self, Beam beam not None, int count):
        """As `parse`, for the words so far. A parse stands for all that were merged into it."""
        self.take_up(beam)
        return ranked_parses(self.moves, self.workspace.nodes, self.pool, count)
