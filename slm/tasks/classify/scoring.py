"""How often a model is right."""

from functools import reduce
from typing import Any

import numpy as np

from slm.io.errors import InputError
from slm.tasks.classify.examples import UNLABELLED, Examples
from slm.tasks.classify.head import Tally
from slm.tasks.classify.labels import binary, conformed
from slm.tasks.classify.model import Classifier


def label_accuracy(model: Classifier, examples: Examples, name: str) -> dict[str, Any]:
    """Of whole examples. For a binary model, the neutral ones are dropped."""
    examples = conformed(
        binary(examples, model.scale, name) if model.scale else examples, model.classes, name
    )
    labels = examples.labels
    tallies = {
        examples.classes[label]: model.evaluate(examples.select(np.flatnonzero(labels == label)))
        for label in np.unique(labels[labels != UNLABELLED])
    }
    total = reduce(Tally.plus, tallies.values())
    by_class = {label: _figures(tally) for label, tally in tallies.items()}
    return {**_figures(total), "neutral": len(examples) - total.examples, "by_class": by_class}


def _figures(tally: Tally) -> dict[str, Any]:
    return {"examples": tally.examples, "accuracy": tally.accuracy}


def order_accuracy(model: Classifier, examples: Examples, seed: int, name: str) -> dict[str, Any]:
    """Of pairs: a document, and one permutation of it. A tie is no win."""
    tally = model.evaluate(examples, seed)
    if not tally.examples:
        raise no_orders(name)
    return {**_figures(tally), "ties": tally.ties, "documents": len(examples)}


def no_orders(name: str) -> InputError:
    return InputError(
        "no document has two sentences to put in another order",
        "Give a whole document in each row",
        name,
    )
