"""The LSTM, a word at a time in double precision."""

import numpy as np

from tests.oracles.network import output_logprobs


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def distributions(network, words, values=None):
    """Every outcome's log probability after <s>, and after each of the word ids."""
    values = values or {name: array.astype(float) for name, array in network.parameters.items()}
    output = cell = np.zeros(network.shape.hidden)
    for word in [1, *words]:
        logits = values["word_vectors"][word] @ values["hidden_weights"] + values["hidden_bias"]
        admit, keep, show, candidate = np.split(logits + output @ values["recurrent_weights"], 4)
        cell = sigmoid(keep) * cell + sigmoid(admit) * np.tanh(candidate)
        output = sigmoid(show) * np.tanh(cell)
        yield output_logprobs(network, values, output)


def logprobs(network, words, values=None):
    """Of each word, and of </s>."""
    rows = distributions(network, words, values)
    return np.array([row[word - 2] for row, word in zip(rows, [*words, 2], strict=True)])
