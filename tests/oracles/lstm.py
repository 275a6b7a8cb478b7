"""The LSTM, a word at a time in double precision."""

import numpy as np

from tests.oracles.network import lstm_outputs, output_logprobs


def distributions(network, words, values=None):
    """Every outcome's log probability after <s>, and after each of the word ids."""
    values = values or {name: array.astype(float) for name, array in network.parameters.items()}
    for output in lstm_outputs(values, words, "hidden"):
        yield output_logprobs(network, values, output)


def logprobs(network, words, values=None):
    """Of each word, and of </s>."""
    rows = distributions(network, words, values)
    return np.array([row[word - 2] for row, word in zip(rows, [*words, 2], strict=True)])
