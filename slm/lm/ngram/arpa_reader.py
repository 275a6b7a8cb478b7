"""Turns an ARPA file's sections into a back-off table."""

import logging
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from slm._core.arrays import Floats, Ids
from slm._core.ngram import PairIndex
from slm.data.text.vocabulary import (
    END,
    END_ID,
    RESERVED,
    START_ID,
    UNKNOWN,
    UNKNOWN_ID,
    Vocabulary,
)
from slm.io.errors import ModelFileError
from slm.lm.ngram.arpa_sections import ArpaSections, Section
from slm.lm.ngram.backoff import LN_10, Backoff, Level
from slm.lm.ngram.counts import ContextTree

# What KenLM gives an unknown word when the model lists no `<unk>`.
UNLISTED_UNKNOWN_LOGPROB10 = -100.0

logger = logging.getLogger(__name__)


class Arpa(NamedTuple):
    vocabulary: Vocabulary
    backoff: Backoff
    has_unknown: bool


class _Entries(NamedTuple):
    contexts: Ids
    outcomes: Ids
    logprobs: Floats


def read_arpa(lines: Iterator[str], name: str) -> Arpa:
    sections = ArpaSections(lines, name)
    builder = _Builder(sections.order)
    for section in sections:
        if section.words.shape[1] == 1:
            vocabulary, ids = _numbered(sections.words)
        builder.add(section._replace(words=ids[section.words]))
    if END_ID not in ids:
        raise ModelFileError(
            f"the 1-grams lack {END}, so no sentence can end",
            "Estimate the model from text with sentence marks",
            name,
        )
    if UNKNOWN_ID not in ids:
        logger.warning(
            "%s has no %s, so an unknown word gets a log10 probability of %g, as in KenLM.",
            name,
            UNKNOWN,
            UNLISTED_UNKNOWN_LOGPROB10,
        )
    if builder.repeats:
        logger.warning(
            "%s repeats %s of its n-grams, once accents are composed. The likeliest is kept.",
            name,
            f"{builder.repeats:,}",
        )
    return Arpa(vocabulary, builder.backoff(len(vocabulary.symbols) - END_ID), UNKNOWN_ID in ids)


def _numbered(words: list[str]) -> tuple[Vocabulary, Ids]:
    """Also each word's id, from position 1. `<UNK>` is `<unk>`, unless the file has both."""
    absent = set(RESERVED).difference(words)
    spellings = [word.lower() if word.lower() in absent else word for word in words]
    vocabulary = Vocabulary([word for word in spellings if word not in RESERVED])
    ids = {word: number for number, word in enumerate(vocabulary.symbols)}
    return vocabulary, np.array([-1, *(ids[word] for word in spellings)], np.int32)


class _Builder:
    """A context that the file does not list has the backoff 0, so pruning may leave any gaps."""

    def __init__(self, order: int) -> None:
        self.repeats = 0
        self._tree = ContextTree(order - 1)
        ids, floats = np.zeros(0, np.int32), np.zeros(0, np.float32)
        self._entries = [_Entries(ids, ids, floats)] * order  # by the length of the context
        self._backoffs = [(ids, floats)] * order

    def add(self, section: Section) -> None:
        order = section.words.shape[1]
        contexts = self._contexts(section.words[:, :-1])
        last = np.ascontiguousarray(section.words[:, -1])
        kept = self._without_repeats(contexts, last, section.logprobs10)
        # `<s>` is never predicted, though it has a backoff.
        rows = kept & (last != START_ID)
        logprobs = np.float32(LN_10) * section.logprobs10[rows]
        self._entries[order - 1] = _Entries(contexts[rows], last[rows] - END_ID, logprobs)
        if order < len(self._backoffs):
            rows = kept & (section.backoffs10 != 0)
            backoffs = np.float32(LN_10) * section.backoffs10[rows]
            self._backoffs[order] = self._contexts(section.words[rows]), backoffs

    def _contexts(self, words: Ids) -> Ids:
        *_, contexts = self._tree.walk(words[:, ::-1], adding=True)
        return contexts

    def _without_repeats(self, contexts: Ids, last: Ids, logprobs10: Floats) -> NDArray[np.bool_]:
        distinct = PairIndex(len(last))
        numbers = distinct.insert(contexts, last)
        kept = np.full(len(last), len(distinct) == len(last))
        if len(distinct) < len(last):
            self.repeats += len(last) - len(distinct)
            ranking = np.argsort(-logprobs10, kind="stable")
            kept[ranking[np.unique(numbers[ranking], return_index=True)[1]]] = True
        return kept

    def backoff(self, outcomes: int) -> Backoff:
        unigrams = np.full(outcomes, LN_10 * UNLISTED_UNKNOWN_LOGPROB10, np.float32)
        unigrams[self._entries[0].outcomes] = self._entries[0].logprobs
        levels = []
        for length, index in enumerate(self._tree.levels, 1):
            if not len(index):
                break
            backoffs = np.zeros(len(index), np.float32)
            np.put(backoffs, *self._backoffs[length])
            parents, symbols = index.pairs()
            levels.append(Level.of_entries(parents, symbols, backoffs, *self._entries[length]))
        return Backoff(unigrams, levels)
