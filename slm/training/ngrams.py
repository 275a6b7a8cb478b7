"""Estimates a Kneser-Ney word n-gram model from a stream of text."""

import logging
import math
from collections.abc import Callable, Iterable

import numpy as np

from slm._core.arrays import Ids
from slm._core.ngram import histories
from slm.data.blocks import TextBlock
from slm.data.text.normaliser import AS_TYPED, Normaliser
from slm.data.text.tokeniser import Tokeniser
from slm.data.text.vocabulary import END_ID, RESERVED, UNKNOWN_ID, Vocabulary
from slm.io.errors import InputError, SettingError
from slm.lm.ngram.counts import EventCounts
from slm.lm.ngram.model import NgramModel
from slm.lm.ngram.smoothing import (
    SAFE_DISCOUNTS,
    Discounts,
    held_out_discounts,
    kneser_ney,
    modified_discounts,
)
from slm.training.settings import DISCOUNTS

HIGHEST_ORDER = 32
_HELD_OUT_SHARE = 0.05
_MOST_HELD_OUT = 200_000  # tokens; more would not move a discount

logger = logging.getLogger(__name__)


def train_ngram(
    text: Iterable[TextBlock],
    order: int = 3,
    discounts: str = "modified",
    *,
    dev: Iterable[TextBlock] | None = None,
    vocabulary: Vocabulary | None = None,
    normaliser: Normaliser = AS_TYPED,
    tokeniser: Tokeniser | None = None,
    name: str | None = None,
    after_block: Callable[[int], None] | None = None,
    warns: bool = True,
) -> NgramModel:
    """The text is already normalised. Without a `vocabulary`, every word of it is kept.

    Without `dev`, `heldout` discounts are fitted on a slice of the text, which is then counted too.
    `name` is what errors call the text, and `after_block` is told the words read so far.
    """
    _check_settings(order, discounts)
    tally = _Tally(order, vocabulary)
    held_out: list[Ids] = []
    for block in text:
        words = tally.read(block)
        if discounts == "heldout" and dev is None and sum(map(len, held_out)) < _MOST_HELD_OUT:
            words, aside = _set_aside(words)
            held_out.append(aside)
        tally.count(words)
        if after_block:
            after_block(tally.words)
    if not tally.words:
        raise InputError("there are no words to count", "Give text or trees", name)
    vocabulary = tally.vocabulary()
    outcomes = len(vocabulary.symbols) - END_ID
    if discounts == "heldout":
        dev_words = [block.without_empty_sentences().ids(vocabulary) for block in dev or ()]
        chosen = _fit(tally.events, np.concatenate([_NO_WORDS, *held_out, *dev_words]), outcomes)
        for words in held_out:
            tally.count(words)
    record = {"sentences": tally.sentences, "skipped": tally.skipped, "words": tally.words}
    levels = tally.events.levels(continuation=True, last_use=True)
    if discounts == "modified":
        chosen, unsafe = modified_discounts(levels)
        if unsafe and warns:
            logger.warning(
                "The text is too small or too regular to estimate discounts for its %s, "
                "so they take %g, %g and %g.",
                ", ".join(f"{level + 1}-grams" for level in unsafe),
                *SAFE_DISCOUNTS,
            )
    backoff = kneser_ney(levels, chosen, outcomes)
    training = {**record, "discounts": discounts, "discounts_by_order": chosen}
    return NgramModel(normaliser, tokeniser, vocabulary, backoff, training)


_NO_WORDS = np.zeros(0, np.int32)


class _Tally:
    """Numbers new words as they come, unless the vocabulary is fixed."""

    def __init__(self, order: int, vocabulary: Vocabulary | None) -> None:
        self.events = EventCounts(order - 1)
        self.sentences = self.skipped = self.words = 0
        self._fixed = vocabulary
        self._ids = dict.fromkeys(RESERVED, UNKNOWN_ID)

    def read(self, whole: TextBlock) -> Ids:
        block = whole.without_empty_sentences()
        self.sentences += len(block)
        self.skipped += len(whole) - len(block)
        self.words += len(block.tokens) - len(block)
        return block.ids(self._fixed) if self._fixed else block.ids_adding_to(self._ids)

    def count(self, words: Ids) -> None:
        self.events.add(histories(words, self.events.width), words - END_ID)

    def vocabulary(self) -> Vocabulary:
        return self._fixed or Vocabulary(list(self._ids)[len(RESERVED) :])


def _check_settings(order: int, discounts: str) -> None:
    if not 1 <= order <= HIGHEST_ORDER:
        raise SettingError(f"the order cannot be {order}", f"Make it from 1 to {HIGHEST_ORDER}")
    if discounts not in DISCOUNTS:
        raise SettingError(f"there are no {discounts!r} discounts", f"Use {' or '.join(DISCOUNTS)}")


def _set_aside(words: Ids) -> tuple[Ids, Ids]:
    """Cuts off the last few sentences, but never the first."""
    ends = np.flatnonzero(words == END_ID) + 1
    cut = ends[math.floor((1 - _HELD_OUT_SHARE) * (len(ends) - 1))] if len(ends) else 0
    return words[:cut], words[cut:]


def _fit(events: EventCounts, held_out: Ids, outcomes: int) -> list[Discounts]:
    if not len(held_out):
        logger.warning(
            "There is no held-out text to fit discounts on, so they are %g, %g and %g.",
            *SAFE_DISCOUNTS,
        )
        return [SAFE_DISCOUNTS] * (events.width + 1)
    sample = slice(None, None, math.ceil(len(held_out) / _MOST_HELD_OUT))
    levels = events.levels(continuation=True)
    trace = events.trace(histories(held_out, events.width)[sample], held_out[sample] - END_ID)
    return held_out_discounts(levels, trace, outcomes)
