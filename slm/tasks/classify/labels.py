"""Gives examples their classes, and makes two sets of classes agree."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from slm.data.text.characters import visible
from slm.io.errors import InputError, first_few, warn
from slm.io.numbers import read_number, with_decimal_point
from slm.io.progress import inform
from slm.tasks.classify.examples import UNLABELLED, Examples

POLES = ("negative", "positive")
_NAMED_SCALE = ("very negative", "negative", "neutral", "positive", "very positive")
# As pandas and spreadsheets write numbers. `01` and `1.10` may be codes, and stay as they are.
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")
_SCIENTIFIC = re.compile(r"-?\d(\.\d+)?[Ee][-+]\d\d")
_SPREADSHEET_ERROR = re.compile(r"#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|N/A)")
_MISSING = ("", "NA", "<NA>", "NaN", "nan")  # as R and pandas write no value
_MAYBE_MISSING = ("n/a", "null", "-", "?", "inf", "-inf")


def plain_label(label: str) -> str:
    """One spelling for what programs write in several."""
    if label.lower() in ("true", "false"):
        return label.lower()
    if not label.isascii():
        label = " ".join(visible(label).split())
        narrow = unicodedata.normalize("NFKC", label).replace("−", "-")
        label = narrow if read_number(label) is not None else label
    label = with_decimal_point(label)
    if _SCIENTIFIC.fullmatch(label):
        label = repr(float(label))
    whole = _WHOLE_NUMBER.fullmatch(label)
    return whole[1] if whole else label


def is_missing(label: str) -> bool:
    return label in _MISSING or _SPREADSHEET_ERROR.fullmatch(label) is not None


def warn_of_doubtful(places: Mapping[str, str]) -> None:
    """Of a label that is a class of its own, and may not be meant as one. Each has its place."""
    numbers = sum(map(is_number, places))
    first: dict[str | float, str] = {}
    for label, place in places.items():
        folded = unicodedata.normalize("NFKC", label).casefold().replace(" ", "").rstrip(".,;")
        other = first.setdefault(_value(label) if is_number(label) else folded, label)
        if other != label:
            warn(
                f"{other[:60]!r} and {label[:60]!r} are two labels. If they mean one, spell them "
                "alike.",
                place,
            )
            return
        if folded in _MAYBE_MISSING or (not is_number(label) and 2 * numbers > len(places)):
            warn(
                f"{label[:60]!r} is read as a class of its own. If it is none, correct or remove "
                "it.",
                place,
            )
            return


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
    return first_few([name[:30] for name in classes], 10)


def labelled(examples: Examples, names: Sequence[str], others: Iterable[str] = ()) -> Examples:
    """`others` are classes too, though no example may have them."""
    classes = sorted_classes([*names, *others])
    numbers = {name: number for number, name in enumerate(classes)}
    labels = np.array([numbers[name] for name in names], np.int32)
    return replace(examples, classes=classes, labels=labels)


def _offsets(classes: Sequence[str], scale: Sequence[str]) -> list[float | None]:
    """How far above the middle of the scale each class is, if it is on one."""
    values = list(map(_value, scale))
    middle = (min(values) + max(values)) / 2

    def offset(name: str) -> float | None:
        if (words := name.lower().replace("_", " ")) in _NAMED_SCALE:
            return _NAMED_SCALE.index(words) - 2
        return _value(name) - middle if is_number(name) and middle < math.inf else None

    return list(map(offset, classes))


def is_named_pair(classes: Sequence[str]) -> bool:
    """Such as ham and spam, which --binary leaves as they are."""
    return len(classes) == 2 and None in _offsets(classes, classes)


def poles(classes: Sequence[str], scale: Sequence[str], name: str | None = None) -> list[int]:
    """For each class, its position in POLES. The middle of the scale has none."""
    offsets = _offsets(classes, scale)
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
    least, most = min(map(_value, scale)), max(map(_value, scale))
    is_beyond = any(not least <= _value(each) <= most for each in classes)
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
        warn(
            f"the model's scale is {listed(scale)}, and these are cut at their own middle ({cut}).",
            name,
        )
    elif name:
        inform(f"labels that are {cut}.", name)
    graded = replace(examples, scale=examples.classes, grades=examples.labels)
    return graded.relabelled(POLES, sides)


def conformed(examples: Examples, classes: tuple[str, ...], name: str) -> Examples:
    """Numbered by these classes. Other labels come after them, and can never be predicted."""
    present = [examples.classes[at] for at in np.unique(examples.labels) if at != UNLABELLED]
    if not present:
        raise InputError("every example is neutral", "Give others, or drop --binary", name)
    # A stored model's classes may be spelled as they were typed.
    numbers = {plain_label(label): number for number, label in enumerate(classes)}
    numbers |= {label: number for number, label in enumerate(classes)}
    foreign = [label for label in present if label not in numbers]
    if foreign == present:
        raise InputError(
            f"the labels are {listed(foreign)}, and the model's are {listed(classes)}",
            "Spell them as in training",
            name,
        )
    if foreign:
        warn(f"training had no {listed(foreign)}, so these count as errors.", name)
    others = [label for label in examples.classes if label not in numbers]
    numbers |= {label: number for number, label in enumerate(others, len(classes))}
    return examples.relabelled((*classes, *others), [numbers[label] for label in examples.classes])
