"""Leaves out what is too long for a batch, so that one odd line or tree does not end a run."""

import logging
from collections.abc import Sequence

from slm.data.blocks import TextBlock
from slm.data.moves import Step
from slm.io.errors import InputError

LONGEST_KEPT = 10_000  # words

logger = logging.getLogger(__name__)


def without_long_trees(trees: list[list[Step]], name: str) -> list[list[Step]]:
    kept = [steps for steps in trees if len(steps) <= LONGEST_KEPT]
    _report(len(trees), len(kept), "trees", name)
    return kept


def without_long_sentences(blocks: Sequence[TextBlock], name: str) -> list[TextBlock]:
    kept = [block.selected(block.lengths <= LONGEST_KEPT + 1) for block in blocks]
    _report(sum(map(len, blocks)), sum(map(len, kept)), "held-out sentences", name)
    return [block for block in kept if block]


def _report(given: int, kept: int, things: str, name: str) -> None:
    if given and not kept:
        raise InputError(
            f"all the {things} have over {LONGEST_KEPT:,} words", "Split them into sentences", name
        )
    if kept < given:
        logger.warning(
            "%s: %s skipped for having over %d words: %d.", name, things, LONGEST_KEPT, given - kept
        )
