"""Seeded changes to a model's fields and arrays."""

import math

import numpy as np

ODD_VALUES = [
    *(None, True, False, 0, 1, -1, 2, 65, 4096, 16384, 10**5, 2**31, 2**63, 10**400),
    *(0.5, 2.0, -1e300, math.inf, math.nan),
    *("", " ", "x", "<s>", "\0", "\ud800", "(", "x" * 5000, "/", "64W", "word", "w-99.tag"),
    *("lstm", "benn", "recursive", "counts", "neural", "ngram", "mixture", "ensemble", "arpa_file"),
    *([], [[]], [None], ["x", "x"], [-1, 2], {}, {"kind": None}),
]
ODD_NUMBERS = [
    0,
    1,
    -1,
    2,
    7,
    100,
    -1000,
    2**31 - 1,
    -(2**31),
    1e20,
    3e38,
    -3e38,
    math.inf,
    math.nan,
]
TYPES = ["bool", "int8", "uint32", "int32", "int64", "float16", "float32", "float64"]


def mutate(fields, arrays, random):
    """Changes them in place, and says how."""
    if arrays and random.random() < 0.4:
        name = random.choice(sorted(arrays))
        return f"{name}: {_change_array(arrays, name, random)}"
    holder, path = fields, [random.choice(list(fields))]
    while isinstance(inner := holder[path[-1]], dict | list) and inner and random.random() < 0.9:
        holder = inner
        path.append(random.choice(list(inner) if isinstance(inner, dict) else range(len(inner))))
    return f"{path}: {_change_field(holder, path[-1], random)}"


def _change_field(holder, key, random):
    value = holder[key]
    change = random.choice(["delete", "nest", "near", "near", "odd", "odd", "odd", "odd"])
    if change == "delete":
        del holder[key]
    elif change == "nest":
        for _ in range(random.choice([1, 80, 600])):
            holder[key] = [holder[key]]
    elif change == "near" and type(value) in (int, float):
        holder[key] = random.choice(
            [value + 1, value - 1, -value, 2 * value, str(value), value / 1]
        )
    elif change == "near" and isinstance(value, list):
        holder[key] = random.choice([value[1:], value[::-1], value * 2])
    else:
        holder[key] = random.choice(ODD_VALUES)
    return f"{change} {holder[key]!r:.40}" if change in ("near", "odd") else change


def _change_array(arrays, name, random):
    array = arrays[name].copy()
    change = random.choice(["delete", "type", "shape", "negate", "reverse", "all", "one", "one"])
    number = random.choice(ODD_NUMBERS)
    with np.errstate(all="ignore"):
        if change == "type":
            array = array.astype(random.choice(TYPES))
        elif change == "shape":
            empty = np.zeros((0, 2**30), array.dtype)
            longer, single = np.concatenate([array, array]), np.ones((), array.dtype)
            array = random.choice([array[1:], array[..., None], array.T, longer, single, empty])
        elif change == "negate":
            array = -array
        elif change == "reverse":
            array = array[::-1]
        elif array.size:
            place = slice(None) if change == "all" else random.randrange(array.size)
            array.reshape(-1)[place] = np.array(number).astype(array.dtype)
    arrays[name] = array.copy()
    if change == "delete":
        del arrays[name]
    return f"{change} {number} {array.dtype} {array.shape}"
