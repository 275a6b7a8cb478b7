"""Chooses the vocabulary for a text, and carries a model over to it by way of known proxies."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from slm._core.arrays import Floats, Ids
from slm._core.kernels import ThreadPool
from slm._core.nn import Classes
from slm.data.text.vocabulary import END_ID, RESERVED, UNKNOWN_ID, Vocabulary, closed_ids
from slm.nn.lstm import Lstm
from slm.nn.network import Network
from slm.training.word_statistics import cluster_words

COVERAGE = 0.98
MOST_WORDS = 100_000
_NEIGHBOUR_CLASSES = 64
# The commonest words are mostly function words, and the rarest were hardly learned.
_PROXY_RANKS = (0.02, 0.3)
_FEWEST_RANKS = 1000
_LEAST_PROXY_COUNT = 5
_SMOOTHING = 3.0  # occurrences
_ENDING_BONUS = 2.0  # nats, for each of the last three letters that two words share
_WORDS_AT_ONCE = 1000

Net = TypeVar("Net", Network, Lstm)

logger = logging.getLogger(__name__)


def text_vocabulary(
    counts: Mapping[str, int],
    has_unknown: bool,
    other_words: Sequence[str],
    size: int,
    may_grow: bool,
) -> Vocabulary:
    """The text's words come first, and `other_words` fill any room that is left.

    A text that `has_unknown` was cut to a vocabulary already, and keeps exactly that one.
    """
    ranked = Vocabulary.most_frequent(counts, len(counts) + 2).words
    if may_grow and has_unknown and len(ranked) < MOST_WORDS:
        logger.info(
            "The text has <unk>, so the vocabulary is exactly its own %s words. For the usual "
            "choice, give --vocab-size; for the starting model's, --keep-vocab.",
            f"{len(ranked) + 1:,}",
        )
        return Vocabulary(ranked)
    seen = [word for word in ranked if counts[word]]
    if may_grow and seen:
        covered = np.cumsum([counts[word] for word in seen])
        needed = int(np.searchsorted(covered, COVERAGE * covered[-1])) + 1
        size = max(size, min(needed + 1, MOST_WORDS))
    return Vocabulary(list(dict.fromkeys([*seen, *other_words]))[: size - 1])


def find_proxies(old: Vocabulary, new: Vocabulary, text: Ids, thread_pool: ThreadPool) -> Ids:
    """For each new id, an old one: the same word's, or that of a word used and spelled alike.

    `text` is running text in the new ids. A word that it lacks, or has no match for, stays unknown.
    """
    signatures = map(old.signature_id, new.signatures)
    proxies = np.array([*range(len(RESERVED)), *old.input_ids(new.words), *signatures], np.int32)
    counts = np.bincount(text, minlength=len(proxies))
    same = closed_ids(proxies, len(old.symbols))
    absent = np.flatnonzero((same == UNKNOWN_ID) & (counts > 0))
    absent = absent[absent != UNKNOWN_ID]
    first, last = (len(RESERVED) + share * len(old.words) for share in _PROXY_RANKS)
    last = max(last, _FEWEST_RANKS)
    known = np.flatnonzero((first <= same) & (same <= last) & (counts >= _LEAST_PROXY_COUNT))
    if not len(absent) or not len(known):
        return proxies
    neighbours = _neighbour_counts(text, len(new.symbols))
    usual = neighbours[absent].sum(axis=0) + 1
    smoothed = neighbours[known] + _SMOOTHING * 2 * usual / usual.sum()
    logprobs = np.log(smoothed / smoothed.sum(axis=1, keepdims=True), dtype=np.float32)
    endings = [
        np.unique([word[-n:] for word in new.symbols], return_inverse=True)[1] for n in (1, 2, 3)
    ]
    for start in range(0, len(absent), _WORDS_AT_ONCE):
        words = absent[start : start + _WORDS_AT_ONCE]
        scores = np.empty((len(words), len(known)), np.float32)
        # A word's occurrences are not independent evidence, so n of them count as √n.
        evidence = neighbours[words] / np.sqrt(counts[words, None], dtype=np.float32)
        thread_pool.matmul(evidence, logprobs.T, scores)
        for ending in endings:
            scores += np.float32(_ENDING_BONUS) * (ending[words, None] == ending[known])
        proxies[words] = proxies[known[scores.argmax(axis=1)]]
    return proxies


def _neighbour_counts(text: Ids, symbols: int) -> Floats:
    """(symbols, 2 × classes): the classes of the words before each word, and of those after it."""
    classes = cluster_words(text, symbols, _NEIGHBOUR_CLASSES)
    running = classes.class_of[text - END_ID]
    counts = np.zeros((symbols, 2 * classes.count), np.float32)
    np.add.at(counts, (text, np.roll(running, 1)), 1)
    np.add.at(counts, (text, classes.count + np.roll(running, -1)), 1)
    return counts


def carried_over(network: Net, proxies: Ids, signatures: int, predicts_words: bool = True) -> Net:
    """Each word starts with its proxy's vectors, and shares its proxy's class and probability.

    The last of the proxies are those of so many signatures.
    """
    rows: dict[str, Ids] = {"word_vectors": proxies}
    words, classes = len(proxies) - signatures, None
    outcomes = closed_ids(proxies[END_ID:words], network.shape.words) - END_ID
    if predicts_words:
        rows |= {"output_vectors": outcomes, "output_bias": outcomes}
    if network.classes:
        used, class_of = np.unique(network.classes.class_of[outcomes], return_inverse=True)
        classes = Classes(class_of.astype(np.int32))
        rows |= {"class_vectors": used, "class_bias": used}
    sizes: dict[str, Any] = {"words": words, "signatures": signatures}
    sizes["classes"] = classes.count if classes else 0
    if isinstance(network, Lstm):
        carried = Lstm(replace(network.shape, **sizes), classes)
    else:
        sizes["outcomes"] = len(outcomes) if predicts_words else network.outcomes
        carried = Network(network.context, replace(network.shape, **sizes), classes)
    for name, values in carried.parameters.items():
        values[...] = network.parameters[name][rows.get(name, slice(None))]
    if predicts_words:
        carried.parameters["output_bias"] -= np.log(np.bincount(outcomes)[outcomes])
    return carried
