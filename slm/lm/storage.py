"""Saves a model as one file, and loads a model of any kind."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from slm.data.text.characters import split_at_spaces
from slm.io import NotTextError, display_name, is_stream, read_lines
from slm.io.errors import InputError, ModelFileError, SlmError
from slm.lm.base import LanguageModel
from slm.lm.container import RESTORE, first_bytes, opens_as_model, read_container, write_container
from slm.lm.ensemble import Ensemble
from slm.lm.mixture import MixtureModel
from slm.lm.ngram import kenlm_binary
from slm.lm.ngram.arpa import load_arpa
from slm.lm.ngram.arpa_sections import NotArpaError
from slm.lm.ngram.kenlm_binary import KenlmModel
from slm.lm.references import MemberError, check_not_referenced
from slm.lm.stored_forms import Stored, UnknownKindError, restore, stored_form
from slm.lm.structured import StructuredModel

File = str | PathLike[str]

# Bytes that are not text, any later than this, are damage to a text file.
_HEADER_LINES = 5
_MISFITS = (SlmError, ValueError, LookupError, TypeError, AttributeError, OverflowError, OSError)
CLASSIFIER_KINDS = ("classifier", "coherence")


class ClassifierGivenError(ModelFileError):
    """A language model was wanted."""


def save_model(model: LanguageModel, path: File) -> None:
    check_not_referenced(path, model)
    write_container(path, *stored_form(model, Path(path).resolve().parent))


def load_model(path: File, words: File | None = None) -> LanguageModel:
    """Any kind, told apart by content. `words` lists a KenLM binary's words; others ignore it."""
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
    model = KenlmModel(path, (word for line in read_lines(words) for word in split_at_spaces(line)))
    if not model.vocabulary.words:
        raise InputError(
            f"this file has none of the words of {path}",
            "List the words as the model spells them",
            display_name(words),
        )
    model.warn_of_missing_words()
    return model


def _load_stored(path: File) -> LanguageModel:
    stored = Stored(*read_container(path))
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
    model = load_trained(path)
    return model.parser if isinstance(model, Ensemble) else model


def load_trained(path: File) -> StructuredModel | Ensemble:
    model = load_model(path)
    if not isinstance(model, StructuredModel | Ensemble):
        raise InputError(
            "this is not a structured model, so it has no parses",
            "Give a model that `slm train` wrote",
            path,
        )
    return model
