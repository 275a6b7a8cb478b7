"""A classifier as one file, with its parser inside."""

from dataclasses import asdict, replace
from os import PathLike
from typing import Any

import numpy as np

from slm.data.text.vocabulary import Vocabulary
from slm.io.errors import ModelFileError
from slm.lm.container import Arrays, opens_as_model, read_container, write_container
from slm.lm.storage import CLASSIFIER_KINDS, restoring
from slm.lm.stored_checks import check_array_types, checked_words
from slm.lm.stored_forms import Stored, prefixed, restore, stored_form, unprefixed
from slm.lm.structured import StructuredModel
from slm.tasks.classify.model import WORDS, Classifier
from slm.tasks.classify.settings import LABELS, PRESETS

# The settings that a prediction depends on.
_SHAPE = ("encoder", "gate_width", "keep_case", "window", "hidden")


def kind_of(model: Classifier) -> str:
    return CLASSIFIER_KINDS[model.task != LABELS]


def save_classifier(model: Classifier, path: str | PathLike[str]) -> None:
    parser = stored_form(model.parser) if model.parser else None
    fields = {
        "kind": kind_of(model),
        "shape": {name: getattr(model.settings, name) for name in _SHAPE},
        "classes": model.scale or model.classes,
        "binary": bool(model.scale),
        "vocabulary": model.vocabulary.words,
        "parser": parser and parser.fields,
        "training": {"settings": asdict(model.settings), **model.training},
    }
    write_container(
        path, fields, {**model.values, **prefixed({"parser": parser.arrays} if parser else {})}
    )


def load_classifier(path: str | PathLike[str], threads: int = 1) -> Classifier:
    remedy = "Give a model that `slm classify train` wrote, before any other file"
    if not opens_as_model(path):
        raise ModelFileError("this is not a classifier, or its start is damaged", remedy, path)
    fields, arrays = read_container(path)
    with restoring(path):
        if fields["kind"] in CLASSIFIER_KINDS:
            return _restored(fields, arrays, threads)
    raise ModelFileError("this is a language model, not a classifier", remedy, path)


def _restored(fields: dict[str, Any], arrays: Arrays, threads: int) -> Classifier:
    shape = {name: fields["shape"][name] for name in _SHAPE}
    vocabulary = Vocabulary(checked_words(fields["vocabulary"]))
    classes = tuple(checked_words(fields["classes"]))
    check_array_types(arrays)
    _check_sizes(shape, classes, len(vocabulary.symbols), arrays)
    model = Classifier(
        replace(PRESETS[LABELS]["default"], **shape),
        classes,
        vocabulary,
        np.zeros((len(vocabulary.symbols), arrays[WORDS].shape[1]), np.float32),
        threads,
    )
    for name, values in model.values.items():
        if arrays[name].shape != values.shape or not np.isfinite(arrays[name]).all():
            raise ValueError(f"{name} has the wrong shape, or is not finite")
        values[...] = arrays[name]
    model.training = dict(fields["training"])
    if fields["binary"] and model.classes:
        model.make_binary()
    if fields["parser"]:
        if fields["parser"]["kind"] != "structured":
            raise TypeError("the parser is not a structured model")
        parser = restore(Stored(fields["parser"], unprefixed(arrays, "parser")))
        assert isinstance(parser, StructuredModel)
        model.parser = parser
    return model


def _check_sizes(
    shape: dict[str, Any], classes: tuple[str, ...], words: int, arrays: Arrays
) -> None:
    """Of the largest arrays, before memory is set aside for them."""
    if not all(type(shape[name]) is int for name in ("gate_width", "window", "hidden")):
        raise TypeError("a size is not a whole number")
    width = arrays[WORDS].shape[1]
    sizes = {WORDS: (words, width), "encoder_weights": (2 * width, width)}
    if classes:
        sizes["output_weights"] = width, len(classes)
    elif shape["hidden"]:
        sizes["hidden_weights"] = shape["window"] * width, shape["hidden"]
    if any(arrays[name].shape != size for name, size in sizes.items()):
        raise ValueError("an array has the wrong shape")
