"""A classifier's words, and their first vectors."""

import logging
from collections import Counter
from typing import NamedTuple

import numpy as np

from slm._core.arrays import Floats
from slm.data.text.characters import plain_spelling
from slm.data.text.conventions import ESCAPED
from slm.data.text.vocabulary import RESERVED, Vocabulary
from slm.tasks.classify.examples import Examples
from slm.tasks.classify.settings import ClassifierSettings
from slm.tasks.classify.vectors import WordVectors

_QUOTES = {"``": '"', "''": '"', "`": "'"}
_FIRST_SIZE = 0.02  # of a learned element
_FEW_KNOWN = 0.5  # of tokens

logger = logging.getLogger(__name__)


class Lexicon(NamedTuple):
    vocabulary: Vocabulary  # training's words by frequency, then those that only have a vector
    table: Floats
    trained: int  # the rows that training can reach


def spelling(token: str, keep_case: bool) -> str:
    """One form for a word, whether from a treebank, from raw text or from a file of vectors."""
    word = ESCAPED.sub(r"\1", plain_spelling(token)) if not token.isalnum() else token
    return _QUOTES.get(word) or (word if keep_case else word.lower())


def spelled_counts(examples: Examples, keep_case: bool) -> Counter[str]:
    counts: Counter[str] = Counter()
    for word, count in zip(examples.words, np.bincount(examples.tokens).tolist(), strict=False):
        counts[spelling(word, keep_case)] += count
    return counts


def make_lexicon(
    examples: Examples,
    vectors: WordVectors | None,
    settings: ClassifierSettings,
    random: np.random.Generator,
) -> Lexicon:
    counts = spelled_counts(examples, settings.keep_case)
    rows: dict[str, int] = {}
    for row, word in enumerate(vectors.words if vectors else ()):
        rows.setdefault(spelling(word, settings.keep_case), row)
    for reserved in RESERVED:
        rows.pop(reserved, None)
        del counts[reserved]
    seen = sorted(+counts, key=lambda word: (-counts[word], word))
    vocabulary = Vocabulary([*seen, *(word for word in rows if not counts[word])])
    trained = len(RESERVED) + len(seen)
    width = max(settings.width, vectors.values.shape[1] if vectors else 0)
    table = np.zeros((len(vocabulary.symbols), width), np.float32)
    table[:trained] = _FIRST_SIZE * random.standard_normal((trained, width), np.float32)
    if vectors:
        values = vectors.values[list(rows.values())]
        if settings.vector_size and values.any():
            values = values * (
                settings.vector_size / np.sqrt(np.mean(np.square(values, dtype=float)))
            )
        table[vocabulary.ids(rows), : values.shape[1]] = values
        known = sum(counts[word] for word in rows) / max(1, counts.total())
        if known < _FEW_KNOWN:
            logger.warning("Only %.0f%% of the training tokens have a given vector.", 100 * known)
    return Lexicon(vocabulary, table, trained)
