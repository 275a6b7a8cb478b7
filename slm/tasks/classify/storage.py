"""A classifier as one file, with its parser inside."""

from dataclasses import asdict, replace
from os import PathLike
from typing import Any

import msgspec
import numpy as np

from slm.data.text.normaliser import Normaliser
from slm.data.text.vocabulary import Vocabulary
from slm.io.errors import ModelFileError
from slm.io.settings import checked
from slm.lm.container import (
    Arrays,
    Stored,
    opens_as_model,
    prefixed,
    read_container,
    unprefixed,
    write_container,
)
from slm.lm.storage import CLASSIFIER_KINDS, restore, restoring, stored_form
from slm.lm.structured import StructuredModel
from slm.tasks.classify.coherence import CoherenceModel
from slm.tasks.classify.label_model import LabelModel
from slm.tasks.classify.model import WORDS, Classifier
from slm.tasks.classify.settings import LABELS, PRESETS

# The settings that a prediction depends on.
_SHAPE = ("encoder", "gate_width", "keep_case", "window", "hidden")


class _Header(msgspec.Struct):
    kind: str
    shape: dict[str, Any]
    classes: tuple[str, ...]  # of the outputs
    binary: bool
    vocabulary: list[str]
    parser: dict[str, Any] | None
    training: dict[str, Any]
    normaliser: dict[str, Any] = {}  # none is stored for the first version of its rules


def kind_of(model: Classifier) -> str:
    return CLASSIFIER_KINDS[model.task != LABELS]


def save_classifier(model: Classifier, path: str | PathLike[str]) -> None:
    parser = stored_form(model.parser) if model.parser else None
    fields = {
        "kind": kind_of(model),
        "shape": {name: getattr(model.settings, name) for name in _SHAPE},
        "classes": model.scale or model.classes,
        "binary": bool(model.scale),
        "normaliser": model.normaliser.to_json(),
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
            return _restored(msgspec.convert(fields, _Header), arrays, threads)
    raise ModelFileError("this is a language model, not a classifier", remedy, path)


def _restored(header: _Header, arrays: Arrays, threads: int) -> Classifier:
    "".join([*header.vocabulary, *header.classes]).encode()  # which finds out what is not text
    shape = {name: header.shape[name] for name in _SHAPE}
    settings = checked(replace(PRESETS[LABELS]["default"], **shape))
    normaliser = Normaliser.from_json({**header.normaliser, "keep_case": settings.keep_case})
    vocabulary, width = Vocabulary(header.vocabulary), arrays[WORDS].shape[1]
    model = (LabelModel if header.classes else CoherenceModel)(
        settings, header.classes, normaliser, vocabulary, width, threads
    )
    for name, size in {**model.shapes(), WORDS: (len(vocabulary.symbols), width)}.items():
        values = model.values[name] = arrays[name]
        if values.shape != size or values.dtype != np.float32 or not np.isfinite(values).all():
            raise ValueError(f"{name} has the wrong shape or type, or is not finite")
    model.training = header.training
    if header.binary and isinstance(model, LabelModel):
        model.make_binary()
    if header.parser:
        if header.parser["kind"] != "structured":
            raise TypeError("the parser is not a structured model")
        parser = restore(Stored(header.parser, unprefixed(arrays, "parser")))
        assert isinstance(parser, StructuredModel)
        model.parser = parser
    return model
