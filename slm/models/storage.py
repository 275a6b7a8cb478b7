"""Saves a model as one file that holds everything needed to use it, and loads it."""

from os import PathLike

from slm.errors import InputError, ModelFileError, SlmError
from slm.models.container import RESTORE, read_container, write_container
from slm.models.protocol import LanguageModel
from slm.models.stored_forms import Stored, UnknownKindError, restore, stored_form
from slm.models.structured import StructuredModel


def save_model(model: LanguageModel, path: str | PathLike[str]) -> None:
    write_container(path, *stored_form(model))


def load_model(path: str | PathLike[str]) -> LanguageModel:
    stored = Stored(*read_container(path))
    try:
        return restore(stored)
    except UnknownKindError as error:
        raise ModelFileError(
            f"this slm has no {error.args[0]!r} models or components", "Upgrade slm", path
        ) from None
    except (SlmError, ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise ModelFileError(
            f"the model's parts do not fit together ({error!r})", RESTORE, path
        ) from None


def load_parser(path: str | PathLike[str]) -> StructuredModel:
    model = load_model(path)
    if not isinstance(model, StructuredModel):
        raise InputError(
            "this is not a structured model, so it has no parses",
            "Give a model that `slm train` wrote",
            path,
        )
    return model
