"""Gives examples their classes, and makes two sets of classes agree."""

import logging
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from slm.io.errors import InputError
from slm.io.numbers import with_decimal_point
from slm.tasks.classify.examples import UNLABELLED, Examples

POLES = ("negative", "positive")
_NAMED_SCALE = ("very negative", "negative", "neutral", "positive", "very positive")
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")  # as pandas and spreadsheets write one

logger = logging.getLogger(__name__)


def plain_label(label: str) -> str:
    """One spelling for what programs write in several."""
    if label.lower() in ("true", "false"):
        return label.lower()
    if whole := _WHOLE_NUMBER.fullmatch(label):
        return whole[1]
    return with_decimal_point(label)


def sorted_classes(names: Iterable[str]) -> tuple[str, ...]:
    """Numbers come first, by value."""
    return tuple(sorted(set(names), key=lambda name: (_value(name), name)))


def _value(name: str) -> float:
    try:
        return value if math.isfinite(value := float(name)) else math.inf
    except ValueError:
        return math.inf


def is_number(name: str) -> bool:
    return _value(name) < math.inf


def listed(classes: Sequence[str]) -> str:
    return ", ".join(name[:30] for name in classes[:10]) + ", ..." * (len(classes) > 10)


def labelled(examples: Examples, names: Sequence[str], others: Iterable[str] = ()) -> Examples:
    """`others` are classes too, though no example may have them."""
    classes = sorted_classes([*names, *others])
    numbers = {name: number for number, name in enumerate(classes)}
    labels = np.array([numbers[name] for name in names], np.int32)
    return replace(examples, classes=classes, labels=labels)


def _offset(name: str, scale: Sequence[str]) -> float | None:
    """How far above the middle of the scale a label is, if it is on one."""
    if (words := name.lower().replace("_", " ")) in _NAMED_SCALE:
        return _NAMED_SCALE.index(words) - 2
    if not all(map(is_number, [name, *scale])):
        return None
    return _value(name) - (min(map(_value, scale)) + max(map(_value, scale))) / 2


def is_named_pair(classes: Sequence[str]) -> bool:
    """Such as ham and spam, which --binary leaves as they are."""
    return len(classes) == 2 and any(_offset(name, classes) is None for name in classes)


def poles(classes: Sequence[str], scale: Sequence[str], name: str | None = None) -> list[int]:
    """For each class, its position in POLES. The middle of the scale has none."""
    offsets = [_offset(each, scale) for each in classes]
    if None in offsets:
        found = listed(sorted_classes([*classes, *scale]))
        raise InputError(
            f"--binary needs labels on one scale, and there are {found}",
            "Use numbers, or negative, neutral and positive; or drop --binary",
            name,
        )
    return [int(offset > 0) if offset else UNLABELLED for offset in offsets]


def _is_another_scale(classes: Sequence[str], scale: Sequence[str]) -> bool:
    """Numbers beyond the model's range; or 0 and 1 alone, which are likelier poles than grades."""
    if not all(map(is_number, [*classes, *scale])):
        return False
    values = list(map(_value, scale))
    is_beyond = any(not min(values) <= _value(each) <= max(values) for each in classes)
    return is_beyond or (tuple(classes) == ("0", "1") and len(scale) > 2)


def binary(examples: Examples, scale: Sequence[str] = (), name: str | None = None) -> Examples:
    """Neutral examples lose their labels, so they are not scored. They still teach."""
    is_foreign = bool(scale) and _is_another_scale(examples.classes, scale)
    sides = poles(examples.classes, scale if scale and not is_foreign else examples.classes, name)
    cut = "; ".join(
        f"{pole}: {listed(list(compress(examples.classes, np.equal(sides, side)))) or 'none'}"
        for side, pole in [*enumerate(POLES), (UNLABELLED, "not scored")]
    )
    if is_foreign:
        logger.warning(
            "%s: the model's scale is %s, and these are cut at their own middle (%s).",
            name,
            listed(scale),
            cut,
        )
    elif name:
        logger.info("%s: labels that are %s.", name, cut)
    graded = replace(examples, scale=examples.classes, grades=examples.labels)
    return graded.relabelled(POLES, sides)


def conformed(examples: Examples, classes: tuple[str, ...], name: str) -> Examples:
    """Numbered by these classes. Other labels come after them, and can never be predicted."""
    present = [examples.classes[at] for at in np.unique(examples.labels) if at != UNLABELLED]
    if not present:
        raise InputError("every example is neutral", "Give others, or drop --binary", name)
    foreign = [label for label in present if label not in classes]
    if foreign == present:
        raise InputError(
            f"the labels are {listed(foreign)}, and the model's are {listed(classes)}",
            "Spell them as in training",
            name,
        )
    if foreign:
        logger.warning("%s: training had no %s, so these count as errors.", name, listed(foreign))
    every = (*classes, *(label for label in examples.classes if label not in classes))
    numbers = {label: number for number, label in enumerate(every)}
    return examples.relabelled(every, [numbers[label] for label in examples.classes])
