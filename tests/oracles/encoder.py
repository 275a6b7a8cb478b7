"""The tree encoders, a node at a time in double precision."""

from itertools import product

import numpy as np


def gate(parameters, h, name="encoder"):
    units = np.tanh(h @ parameters[f"{name}_gate_weights"] + parameters[f"{name}_gate_bias"])
    return 1 / (1 + np.exp(-units @ parameters[f"{name}_gate_vector"]))


def parent(cell, parameters, left, right, name="encoder"):
    def plain(a, c):
        joined = np.concatenate([a * left, c * right])
        return np.tanh(joined @ parameters[f"{name}_weights"] + parameters[f"{name}_bias"])

    if cell == "recursive":
        return plain(1, 1)
    m, n = gate(parameters, left, name), gate(parameters, right, name)
    if cell == "wnn":
        return plain(m, n)
    return sum(
        (m if a else 1 - m) * (n if c else 1 - n) * plain(a, c) for a, c in product((0, 1), (0, 1))
    )


def encode(cell, parameters, leaves, children, name="encoder"):
    vectors = list(np.asarray(leaves, np.float64))
    for left, right in children:
        vectors.append(parent(cell, parameters, vectors[left], vectors[right], name))
    return np.array(vectors)
