"""Estimates a Kneser-Ney word n-gram model from a stream of text."""

import logging
import math
from collections.abc import Iterable, Sequence
from tempfile import gettempdir
from typing import NamedTuple

import numpy as np

from slm._core.arrays import Ids
from slm._core.machine import available_memory
from slm._core.ngram import histories
from slm.data.blocks import TextBlock
from slm.data.text.normaliser import AS_TYPED, Normaliser
from slm.data.text.tokeniser import Tokeniser
from slm.data.text.vocabulary import END_ID, RESERVED, UNKNOWN_ID, Vocabulary
from slm.io.errors import InputError, SettingError
from slm.io.output import output_errors
from slm.io.progress import tick
from slm.lm.ngram.counts import EventCounts
from slm.lm.ngram.model import NgramModel
from slm.lm.ngram.packing import check_bits, packed
from slm.lm.ngram.smoothing import (
    SAFE_DISCOUNTS,
    Discounts,
    from_counts_of_counts,
    held_out_discounts,
)
from slm.training.counting import Counting
from slm.training.settings import DISCOUNTS

HIGHEST_ORDER = 32
_HELD_OUT_SHARE = 0.05
_MOST_HELD_OUT = 200_000  # tokens; more would not move a discount

logger = logging.getLogger(__name__)


class Resources(NamedTuple):
    memory: int | None = None  # in bytes; by default, half of what the process may use
    threads: int = 1
    folder: str | None = None  # for scratch files


def train_ngram(
    text: Iterable[TextBlock],
    order: int = 3,
    discounts: str = "modified",
    *,
    dev: Iterable[TextBlock] | None = None,
    vocabulary: Vocabulary | None = None,
    normaliser: Normaliser = AS_TYPED,
    tokeniser: Tokeniser | None = None,
    prune: Sequence[int] = (),
    bits: int | None = None,
    resources: Resources | None = None,
    name: str | None = None,
    warns: bool = True,
) -> NgramModel:
    """The text is already normalised. Without a `vocabulary`, every word of it is kept.

    Without `dev`, `heldout` discounts are fitted on a slice of the text, which is counted too.
    `prune` has lmplz's thresholds. `name` is what errors call the text.
    """
    _check_settings(order, discounts)
    check_bits(bits)
    thresholds, resources = _thresholds(prune, order), resources or Resources()
    memory = resources.memory or available_memory() // 2
    record = dict.fromkeys(("sentences", "skipped", "words"), 0)
    ids = dict.fromkeys(RESERVED, UNKNOWN_ID)
    fitting = _HeldOutFit(order, dev is None) if discounts == "heldout" else None
    with (
        output_errors(resources.folder or gettempdir()),
        Counting(order, memory, resources.threads, resources.folder) as counting,
    ):
        for whole in text:
            block = whole.without_empty_sentences()
            record["sentences"] += len(block)
            record["skipped"] += len(whole) - len(block)
            record["words"] += len(block.tokens) - len(block)
            counting.add(
                tokens := block.ids(vocabulary) if vocabulary else block.ids_adding_to(ids)
            )
            if fitting:
                fitting.add(tokens)
            tick(f"Read {record['words']:,} words.")
        if not record["words"]:
            raise InputError("there are no words to count", "Give text or trees", name)
        symbols = vocabulary.symbols if vocabulary else tuple(ids)
        ids.clear()
        counts_of_counts = counting.merge(len(symbols), thresholds)
        if fitting:
            chosen = fitting.discounts(
                dev or (), vocabulary or Vocabulary(symbols[len(RESERVED) :])
            )
        else:
            chosen = _modified_discounts(counts_of_counts, warns)
        words = [symbols[number] for number in counting.kept_words[len(RESERVED) :].tolist()]
        table = packed(words, counting.sources(chosen), bits, resources.folder)
    training = {**record, "discounts": discounts, "discounts_by_order": chosen}
    return NgramModel(
        normaliser, tokeniser, table, training | {"prune": thresholds} if prune else training
    )


def _thresholds(prune: Sequence[int], order: int) -> list[int]:
    """The last holds for all higher orders."""
    if (
        len(prune) > order
        or list(prune) != sorted(prune)
        or not all(0 <= x < 1 << 31 for x in prune)
    ):
        raise SettingError(
            f"--prune cannot be {','.join(map(str, prune))} for order {order}",
            "Give at most one count for each order, none lower than the one before, as in 0,1,1",
        )
    return [*prune, *[prune[-1] if prune else 0] * (order - len(prune))]


def _modified_discounts(counts_of_counts: Sequence[Sequence[int]], warns: bool) -> list[Discounts]:
    found = list(map(from_counts_of_counts, counts_of_counts))
    unsafe = [at for at, each in enumerate(found, 1) if not each and any(counts_of_counts[at - 1])]
    if unsafe and warns:
        logger.warning(
            "The text is too small or too regular to estimate discounts for its %s, "
            "so they take %g, %g and %g.",
            ", ".join(f"{order}-grams" for order in unsafe),
            *SAFE_DISCOUNTS,
        )
    return [each or SAFE_DISCOUNTS for each in found]


class _HeldOutFit:
    """Counts the text again in memory, where held-out n-grams can be looked up."""

    def __init__(self, order: int, sets_aside: bool) -> None:
        self._events, self._sets_aside = EventCounts(order - 1), sets_aside
        self._held_out = [np.zeros(0, np.int32)]

    def add(self, words: Ids) -> None:
        if self._sets_aside and sum(map(len, self._held_out)) < _MOST_HELD_OUT:
            words, aside = _set_aside(words)
            self._held_out.append(aside)
        self._events.add(histories(words, self._events.width), words - END_ID)

    def discounts(self, dev: Iterable[TextBlock], vocabulary: Vocabulary) -> list[Discounts]:
        dev_words = [block.without_empty_sentences().ids(vocabulary) for block in dev]
        held_out = np.concatenate([*self._held_out, *dev_words])
        return _fit(self._events, held_out, len(vocabulary.symbols) - END_ID)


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
