"""Gives examples their classes, and makes two sets of classes agree."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from slm.classify.examples import UNLABELLED, Examples
from slm.errors import InputError

POLES = ("negative", "positive")
_NAMED_SCALE = ("very negative", "negative", "neutral", "positive", "very positive")


def sorted_classes(names: Iterable[str]) -> tuple[str, ...]:
    """Numbers come first, by value."""
    return tuple(sorted(set(names), key=lambda name: (_value(name), name)))


def _value(name: str) -> float:
    try:
        return value if math.isfinite(value := float(name)) else math.inf
    except ValueError:
        return math.inf


def labelled(examples: Examples, names: Sequence[str]) -> Examples:
    classes = sorted_classes(names)
    numbers = {name: number for number, name in enumerate(classes)}
    labels = np.array([numbers[name] for name in names], np.int32)
    return replace(examples, classes=classes, labels=labels)


def poles(classes: Sequence[str]) -> list[int]:
    """For each class of a scale, its position in POLES. The middle of the scale has none."""
    names = [name.lower().replace("_", " ") for name in classes]
    if set(names) <= set(_NAMED_SCALE):
        offsets = [_NAMED_SCALE.index(name) - 2.0 for name in names]
    elif math.inf not in (values := list(map(_value, names))):
        offsets = [value - (min(values) + max(values)) / 2 for value in values]
    else:
        raise InputError(
            f"--binary needs labels on a scale, and these are {', '.join(classes[:10])}",
            "Use numbers, or negative, neutral and positive; or drop --binary",
        )
    return [int(offset > 0) if offset else UNLABELLED for offset in offsets]


def binary(examples: Examples) -> Examples:
    """Neutral examples lose their labels, so they are not scored. Their phrases still teach."""
    return examples.relabelled(POLES, poles(examples.classes))
