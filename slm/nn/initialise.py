"""A new network's word classes and first weights."""

import math

import numpy as np

from slm._core.arrays import Doubles, Ids
from slm._core.ngram import Exchange
from slm._core.nn import Classes
from slm.nn.network import Network

_MOST_SWEEPS = 10
_LARGEST_CLASS = 4  # times the mean size; a word costs time in proportion to its class
_VECTOR_RANGE = {"relu": 0.1, "sigmoid": 1.0, "lstm": 0.1}


def cluster_words(outcomes: Ids, count: int, classes: int) -> Classes:
    """`outcomes` is running text, as the predictor's outcomes. 0 classes asks for √count."""
    classes = min(classes or round(math.sqrt(count)), count)
    exchange = Exchange(outcomes, count, classes, _LARGEST_CLASS * math.ceil(count / classes))
    for _ in range(_MOST_SWEEPS):
        if exchange.sweep() < count / 100:
            break
    return Classes(exchange.assignment())


def initialise(network: Network, frequencies: Doubles, random: np.random.Generator) -> None:
    """Uniform weights, and output biases that make the untrained network a unigram model."""
    parameters = network.parameters
    for name, values in parameters.items():
        if name in ("word_vectors", "label_vectors"):
            reach = _VECTOR_RANGE[network.shape.activation]
        elif name in ("hidden_weights", "recurrent_weights", "projection"):
            reach = math.sqrt(6 / sum(values.shape))
        elif name in ("output_vectors", "class_vectors"):
            reach = 1 / math.sqrt(values.shape[1])
        else:
            continue
        values[...] = random.uniform(-reach, reach, values.shape)
    if network.shape.cell:
        network.shape.cell.initialise(parameters, random)
    smoothed = frequencies + 1
    parameters["output_bias"][...] = np.log(smoothed / smoothed.sum())
    if network.classes:
        of_class = np.bincount(network.classes.class_of, smoothed)
        parameters["class_bias"][...] = np.log(of_class / of_class.sum())
