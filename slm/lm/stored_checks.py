"""What a stored model must satisfy before anything is built from it, or memory is set aside."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from slm.lm.container import Arrays
from slm.nn.network import Network, Shape

_ID_ARRAYS = ("class_of", "parents", "symbols", "starts", "outcomes")
# A label's share of the first layer is always tabled, so a small file could ask for much.
_MOST_LABEL_TABLE_BYTES = 1 << 31


def check_array_types(arrays: Arrays) -> None:
    for name, array in arrays.items():
        holds_ids = name.rpartition(".")[2] in _ID_ARRAYS
        if array.dtype != (np.int32 if holds_ids else np.float32) or (
            holds_ids and array.ndim != 1
        ):
            raise TypeError(f"{name} is the wrong kind of array")


def check_network(network: Network) -> None:
    shape = network.shape
    for field in fields(Shape):
        value = getattr(shape, field.name)
        if type(value) is not field.type or (field.type is int and not 0 <= value < 1 << 31):
            raise TypeError(f"a network's {field.name} cannot be {value!r}")
    tables = 4 * shape.labels * shape.hidden * len(network.context.label_columns)
    if tables > _MOST_LABEL_TABLE_BYTES:
        raise ValueError("a network has too many labels for its size")


def checked_words(words: Any) -> list[str]:
    if not isinstance(words, list | tuple):
        raise TypeError("the words are not a list")
    "".join(words).encode()  # which finds out all that is not text
    return list(words)


def checked_record(training: Any) -> dict[str, Any]:
    """No score depends on it, but training that goes on from the model reads these parts."""
    record = dict(training)
    memory = record.get("memory", {})
    sizes = memory.get("settings") or {"word_width": 1, "hidden": 1}
    counts = [record.get("words", 0), record.get("most_words", 0)]
    if not (
        all(isinstance(record.get(name, {}), Mapping) for name in ("settings", "additions"))
        and all(type(n) is int and 0 <= n < 1 << 63 for n in counts)
        and all(type(sizes[name]) is int for name in ("word_width", "hidden"))
        and isinstance(record.get("preset", ""), str)
    ):
        raise TypeError("the record of its training is malformed")
    return record
