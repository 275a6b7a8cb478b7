"""Saves a model as one file, and loads a model of any kind."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from slm.data.text.characters import split_at_spaces
from slm.io import NotTextError, display_name, is_stream, read_lines, uncomposed
from slm.io.errors import InputError, ModelFileError, SlmError
from slm.io.resources import model_file
from slm.lm.base import LanguageModel, OutsideModel
from slm.lm.cache import CacheModel
from slm.lm.container import (
    RESTORE,
    Arrays,
    Stored,
    UnknownKindError,
    check_array_types,
    first_bytes,
    opens_as_model,
    prefixed,
    read_container,
    unprefixed,
    write_container,
)
from slm.lm.lstm import LstmModel
from slm.lm.mixture import Ensemble, MixtureModel
from slm.lm.ngram import kenlm_binary
from slm.lm.ngram.arpa import load_arpa
from slm.lm.ngram.arpa_reader import NotArpaError
from slm.lm.ngram.kenlm_binary import KenlmModel
from slm.lm.ngram.model import NgramModel
from slm.lm.quantisation import dequantised, quantised
from slm.lm.references import (
    MemberError,
    check_not_referenced,
    restore_arpa,
    restore_reference,
    store_outside,
)
from slm.lm.speller import SpellerModel
from slm.lm.structured import StructuredModel, parser_of

File = str | PathLike[str]

# A kind of model has `KIND`, `store` and `restore`, and an entry here.
KINDS: dict[str, Callable[[Stored, Sequence[LanguageModel]], LanguageModel]] = {
    "structured": StructuredModel.restore,
    "lstm": LstmModel.restore,
    "trie": NgramModel.restore,
    "ngram": NgramModel.restore,
    "arpa": restore_arpa,
    "ensemble": Ensemble.restore,
    "mixture": MixtureModel.restore,
    "cache": CacheModel.restore,
    "speller": SpellerModel.restore,
}

# Bytes that are not text, any later than this, are damage to a text file.
_HEADER_LINES = 5
_MISFITS = (SlmError, ValueError, LookupError, TypeError, AttributeError, OverflowError, OSError)
CLASSIFIER_KINDS = ("classifier", "coherence")


class ClassifierGivenError(ModelFileError):
    """A language model was wanted."""


def save_model(model: LanguageModel, path: File, quantise: bool = False) -> None:
    check_not_referenced(path, model)
    for each in model.find(NgramModel):
        each.table.check()
    fields, arrays = stored_form(model, Path(path).resolve().parent)
    if quantise:
        fields, arrays = {**fields, "quantised": True}, quantised(arrays)
    write_container(path, fields, arrays)


def load_model(path: File, words: File | None = None) -> LanguageModel:
    """Any kind, told apart by content. `words` lists a KenLM binary's words; others ignore it."""
    path = model_file(path)
    # A stream can be read only once, and only an ARPA file can come from one.
    if not is_stream(path):
        if opens_as_model(path):
            return _load_stored(path)
        if first_bytes(path, len(kenlm_binary.MAGIC)) == kenlm_binary.MAGIC:
            return _load_binary(path, words)
    try:
        return load_arpa(path)
    except (NotArpaError, NotTextError) as error:
        if isinstance(error, NotTextError) and (error.line or 0) > _HEADER_LINES:
            raise
        raise ModelFileError(
            "this is not an slm model, an ARPA file or a KenLM binary, or its start is damaged",
            "Give the model before any other file; only ARPA may be compressed or piped",
            display_name(path),
        ) from None


def load_mixture(
    paths: Sequence[File], weights: Sequence[float] | None = None, words: File | None = None
) -> MixtureModel:
    members = [load_model(path, words) for path in paths]
    mixture = MixtureModel(members, weights, list(map(display_name, paths)))
    mixture.report_differences()
    return mixture


def _load_binary(path: File, words: File | None) -> KenlmModel:
    if words is None:
        return KenlmModel(path)
    with uncomposed():
        lines = read_lines(words)
    model = KenlmModel(path, (word for line in lines for word in split_at_spaces(line)))
    if not model.vocabulary.words:
        raise InputError(
            f"this file has none of the words of {path}",
            "List the words as the model spells them",
            display_name(words),
        )
    model.warn_of_missing_words()
    return model


def _load_stored(path: File) -> LanguageModel:
    stored = read_container(path)
    with restoring(path):
        if stored.fields["kind"] not in CLASSIFIER_KINDS:
            return restore(stored, Path(path).resolve().parent)
    raise ClassifierGivenError(
        "this is a classifier, not a language model",
        "Use it with `slm classify`, or give a model that `slm train` wrote",
        path,
    )


@contextmanager
def restoring(path: File) -> Iterator[None]:
    """Blames the file for whatever goes wrong in putting its parts together."""
    try:
        yield
    except MemberError as error:
        raise ModelFileError(error.cause, error.remedy, path) from None
    except UnknownKindError as error:
        raise ModelFileError(
            f"this slm has no {error.args[0]!r} models or components", "Upgrade slm", path
        ) from None
    except _MISFITS as error:
        raise ModelFileError(
            f"the model's parts do not fit together ({error!r:.200})", RESTORE, path
        ) from None


def load_parser(path: File) -> StructuredModel:
    return load_trained(path)[1]


def load_trained(path: File) -> tuple[LanguageModel, StructuredModel]:
    """A model that `slm train` wrote, and the parser in it."""
    model = load_model(path)
    if (parser := parser_of(model)) is None:
        raise InputError(
            "this is not a structured model, so it has no parses",
            "Give a model that `slm train` wrote",
            path,
        )
    return model, parser


def stored_form(model: LanguageModel, folder: Path = Path()) -> Stored:
    """The model's whole tree. `folder` is that of its file, from which any other file is found."""
    if isinstance(model, OutsideModel):
        fields, arrays = store_outside(model, folder)
    else:
        fields, arrays = model.store()
        fields["kind"] = model.KIND
    fields |= {
        "normaliser": model.normaliser.to_json(),
        "tokeniser": model.tokeniser and model.tokeniser.to_json(),
    }
    return _with_members(fields, arrays, [stored_form(member, folder) for member in model.members])


def _with_members(fields: dict[str, Any], arrays: Arrays, members: Sequence[Stored]) -> Stored:
    if not members:
        return Stored(fields, arrays)
    inner = prefixed({str(at): member.arrays for at, member in enumerate(members)})
    return Stored({**fields, "members": [each.fields for each in members]}, {**arrays, **inner})


def restore(stored: Stored, folder: Path = Path()) -> LanguageModel:
    """Parts that do not fit together raise whichever built-in error finds them out."""
    if stored.fields.get("quantised"):
        stored = Stored(stored.fields, dequantised(stored.arrays))
    check_array_types(stored.arrays)
    if stored.fields["kind"] == "ensemble" and "memories" in stored.fields:
        stored = _ensemble_as_tree(stored)
    kind = stored.fields["kind"]
    if kind in ("arpa_file", "kenlm_file"):
        return restore_reference(stored.fields, folder)
    if kind not in KINDS:
        raise UnknownKindError(kind)
    members = [
        restore(Stored(member, unprefixed(stored.arrays, str(at))), folder)
        for at, member in enumerate(stored.fields.get("members", ()))
    ]
    return KINDS[kind](stored, members)


def _ensemble_as_tree(stored: Stored) -> Stored:
    """Format 1 has a parser, its LSTMs and its cache as one flat model."""
    fields, arrays = stored
    model = Stored({**fields, "kind": "structured"}, arrays)
    lstms = [
        Stored({**fields, **lstm, "kind": "lstm"}, unprefixed(arrays, f"memory{at}"))
        for at, lstm in enumerate(fields["memories"])
    ]
    if lstms:
        model = _with_members(
            {"kind": "ensemble", "weights": fields["weights"]}, {}, [model, *lstms]
        )
    if fields["repeats"] is not None:
        model = _with_members({"kind": "cache", "weights": fields["repeats"]}, {}, [model])
    return model
