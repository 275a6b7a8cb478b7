"""How often a model is right."""

from typing import Any

import numpy as np

from slm.classify.examples import UNLABELLED, Examples
from slm.classify.labels import binary, conformed
from slm.classify.model import Classifier
from slm.errors import InputError


def label_accuracy(model: Classifier, examples: Examples, name: str) -> dict[str, Any]:
    """Of whole examples. For a binary model, the neutral ones are dropped."""
    examples = conformed(
        binary(examples, model.scale, name) if model.scale else examples, model.classes, name
    )
    scored = examples.select(np.flatnonzero(examples.labels != UNLABELLED))
    is_right = model.probabilities(scored).argmax(axis=1) == scored.labels
    by_class = {
        scored.classes[label]: _figures(is_right[scored.labels == label])
        for label in np.unique(scored.labels)
    }
    return {**_figures(is_right), "neutral": len(examples) - len(scored), "by_class": by_class}


def _figures(is_right: np.typing.NDArray[np.bool_]) -> dict[str, Any]:
    return {"examples": len(is_right), "accuracy": float(is_right.mean())}


def order_accuracy(model: Classifier, examples: Examples, seed: int, name: str) -> dict[str, Any]:
    """Of pairs: a document, and one permutation of it. A tie is no win."""
    margins = np.concatenate([each[0] - each[1:] for each in model.order_scores(examples, seed)])
    if not len(margins):
        raise no_orders(name)
    return {**_figures(margins > 0), "ties": int((margins == 0).sum()), "documents": len(examples)}


def no_orders(name: str) -> InputError:
    return InputError(
        "no document has two sentences to put in another order",
        "Give a whole document in each row",
        name,
    )
