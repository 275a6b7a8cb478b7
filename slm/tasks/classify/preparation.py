"""Reads and checks all that a training run needs, with the quick checks first."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from slm.io import display_name
from slm.io.errors import InputError
from slm.tasks.classify.examples import UNLABELLED, Examples
from slm.tasks.classify.labels import binary, conformed, is_named_pair, listed
from slm.tasks.classify.reading import Reading, examples_of, read_entries
from slm.tasks.classify.rows import Row
from slm.tasks.classify.scoring import no_orders
from slm.tasks.classify.settings import COHERENCE

_MANY_CLASSES = 20  # with fewer than two examples each, the column is probably not the labels

logger = logging.getLogger(__name__)


class Material(NamedTuple):
    examples: Examples
    dev: Examples | None
    trees: str  # given, parsed or balanced


def prepare(
    paths: Sequence[str], dev_paths: Sequence[str], reading: Reading, as_binary: bool
) -> Material:
    name, dev_name = (", ".join(map(display_name, each)) for each in (paths, dev_paths))
    entries = read_entries(paths, reading)
    dev_entries = read_entries(dev_paths, reading) if dev_paths else None
    if rows := [entry for entry in entries if isinstance(entry, Row)]:
        if reading.task != COHERENCE:
            _check_classes([row.label for row in rows], name)
        if reading.parser is None:
            logger.info("With no --parser, each sentence gets a balanced binary tree.")
    trees = ("parsed" if reading.parser else "balanced") if rows else "given"
    examples = examples_of(entries, reading)
    dev = examples_of(dev_entries, reading) if dev_entries else None
    if reading.task == COHERENCE:
        return Material(_orderable(examples, name), dev and _orderable(dev, dev_name), trees)
    if as_binary and not is_named_pair(examples.classes):
        examples = binary(examples, (), name)
        dev = dev and binary(dev, examples.scale, dev_name)
    _check_classes([examples.classes[at] for at in examples.labels if at != UNLABELLED], name)
    return Material(examples, dev and conformed(dev, examples.classes, dev_name), trees)


def _check_classes(labels: list[str], name: str) -> None:
    classes = list(dict.fromkeys(labels))
    if len(classes) < 2:
        raise InputError(
            f"every example has the label {classes[0] if classes else 'neutral'!r}",
            "Give examples of two classes or more",
            name,
        )
    if len(classes) > max(_MANY_CLASSES, len(labels) / 2):
        raise InputError(
            f"{len(labels):,} examples have {len(classes):,} labels ({listed(classes[:3])})",
            "Give several examples of each class, or another --label-column",
            name,
        )
    spellings: dict[str, str] = {}
    for label in classes:
        if (other := spellings.setdefault(label.casefold(), label)) != label:
            logger.warning("%s: the labels %r and %r are different classes.", name, other, label)


def _orderable(examples: Examples, name: str) -> Examples:
    chosen = np.flatnonzero(examples.sizes > 1)
    if not len(chosen):
        raise no_orders(name)
    if skipped := len(examples) - len(chosen):
        logger.warning("%s: skipped %d documents of one sentence.", name, skipped)
    return examples.select(chosen)
