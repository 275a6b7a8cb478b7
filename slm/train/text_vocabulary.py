"""Chooses the vocabulary of a model that will learn from plain text."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from slm.data.text.vocabulary import Vocabulary

COVERAGE = 0.98
MOST_WORDS = 100_000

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
