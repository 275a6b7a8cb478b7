"""A network in plain float64 NumPy."""

import numpy as np

from tests.oracles import encoder


def log_softmax(logits):
    return logits - np.logaddexp.reduce(logits)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def lstm_outputs(values, words, name):
    """After <s>, and after each of the word ids."""
    output = cell = np.zeros(len(values["recurrent_weights"]))
    for word in [1, *words]:
        logits = values["word_vectors"][word] @ values[f"{name}_weights"] + values[f"{name}_bias"]
        admit, keep, show, candidate = np.split(logits + output @ values["recurrent_weights"], 4)
        cell = sigmoid(keep) * cell + sigmoid(admit) * np.tanh(candidate)
        output = sigmoid(show) * np.tanh(cell)
        yield output


def phrase_vector(network, values, tree):
    """A tree is a word, or a pair of trees."""
    if not isinstance(tree, tuple):
        return values["word_vectors"][tree]
    children = (phrase_vector(network, values, child) for child in tree)
    return encoder.parent(network.shape.encoder, values, *children)


def logprobs(network, context, legal=None, values=None, trees=(), prefix=()):
    """Every outcome's log probability after one context; -inf where it is not legal."""
    values = values or {name: array.astype(float) for name, array in network.parameters.items()}
    items = list(zip(network.context.items, context, strict=True))
    words = [values["word_vectors"][symbol] for item, symbol in items if item.field == "word"]
    labels = [values["label_vectors"][symbol] for item, symbol in items if item.field != "word"]
    phrases = [phrase_vector(network, values, tree) for tree in trees]
    read = list(lstm_outputs(values, prefix, "lstm"))[-1:] if network.shape.lstm_units else []
    inputs = np.concatenate(words + labels + phrases + read)
    total = inputs @ values["hidden_weights"] + values["hidden_bias"]
    relu = network.shape.activation == "relu"
    features = np.maximum(total, 0) if relu else sigmoid(total)
    return output_logprobs(network, values, features, legal)


def output_logprobs(network, values, features, legal=None):
    if "projection" in values:
        features = features @ values["projection"]
    vectors = values["word_vectors"][2:] if "projection" in values else values["output_vectors"]
    vectors = vectors[: network.outcomes]  # signatures are only read
    logits = vectors @ features + values["output_bias"]
    result = np.full(len(logits), -np.inf)
    if network.classes:
        of_class = log_softmax(values["class_vectors"] @ features + values["class_bias"])
        for group, logprob in enumerate(of_class):
            members = network.classes.class_of == group
            result[members] = logprob + log_softmax(logits[members])
    else:
        allowed = np.arange(len(logits)) if legal is None else legal
        result[allowed] = log_softmax(logits[allowed])
    return result


def loss(network, events, values=None):
    def tree(symbol):
        return symbol if symbol >= 0 else tuple(map(tree, events.phrases[-1 - symbol]))

    total, items = 0.0, len(network.context.items)
    for row, (context, outcome) in enumerate(zip(events.contexts, events.outcomes, strict=True)):
        legal = None if events.legal is None else np.arange(*events.legal[row])
        scores = logprobs(network, context[:items], legal, values, map(tree, context[items:]))
        total -= float(events.weights[row]) * scores[outcome]
    return total
