"""How a mixture stores other tools' models: as a path and a checksum, or whole if small."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from slm.io import input_encoding
from slm.io.errors import InputError, ModelFileError, OutputError
from slm.lm.base import LanguageModel, OutsideModel
from slm.lm.container import Stored, checked_words
from slm.lm.mixture import simple_members
from slm.lm.ngram.arpa import ArpaModel, load_arpa
from slm.lm.ngram.kenlm_binary import KenlmModel
from slm.lm.ngram.model import NgramModel

MOST_NGRAMS_INSIDE = 1_000_000
_CHUNK_BYTES = 1 << 20


class MemberError(ModelFileError):
    """The fault is in a member's file, not in the mixture's."""


def referenced_path(model: LanguageModel) -> str | None:
    """None for a model that is stored whole."""
    if isinstance(model, ArpaModel) and sum(model.table.layout.ngrams) > MOST_NGRAMS_INSIDE:
        return model.path
    return model.path if isinstance(model, KenlmModel) else None


def check_not_referenced(output: str | os.PathLike[str], model: LanguageModel) -> None:
    for path in filter(None, map(referenced_path, simple_members(model))):
        if Path(output).exists() and Path(output).samefile(path):
            raise OutputError(
                "the mixture refers to this file, so it cannot replace it",
                "Choose another path",
                output,
            )


def store_outside(model: OutsideModel, folder: Path) -> Stored:
    """A path is relative to the mixture's folder, so that the two can move together."""
    if (path := referenced_path(model)) is None:
        fields, arrays = model.store()
        return Stored({**fields, "kind": "arpa", "has_unknown": model.has_unknown}, arrays)
    fields = {
        "kind": "arpa_file",
        "path": Path(os.path.relpath(path, folder)).as_posix(),
        "sha256": file_digest(Path(path)),
    }
    if isinstance(model, KenlmModel):
        words = model.vocabulary.words if model.has_words else None
        fields |= {"kind": "kenlm_file", "vocabulary": words}
    return Stored(fields, {})


def restore_arpa(stored: Stored, members: Sequence[LanguageModel]) -> ArpaModel:
    model = NgramModel.restore(stored, members)
    parts = model.normaliser, model.tokeniser, model.table
    return ArpaModel(*parts, {}, None, bool(stored.fields["has_unknown"]))


def restore_reference(fields: dict[str, Any], folder: Path) -> OutsideModel:
    path = _follow(fields, folder)
    try:
        if fields["kind"] == "arpa_file":
            with input_encoding(None):
                return load_arpa(path)
        words = fields["vocabulary"]
        return KenlmModel(path, None if words is None else checked_words(words))
    except InputError as error:
        raise MemberError(f"in the mixture's member {path}, {error.cause}", error.remedy) from None


def _follow(reference: dict[str, Any], folder: Path) -> Path:
    """The member's file, where it was or else beside the mixture."""
    places = [Path(os.path.normpath(folder / reference["path"]))]
    places.append(folder / places[0].name)
    present = [place for place in dict.fromkeys(places) if place.is_file()]
    if not present:
        raise MemberError(
            f"the mixture's member {places[0]} is missing",
            "Put it back there, or beside the mixture",
        )
    for place in present:
        if file_digest(place) == reference["sha256"]:
            return place
    raise MemberError(
        f"the mixture's member {present[0]} has changed: its checksum does not match",
        "Put the old file back, or run `slm mix` again",
    )


def file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    try:
        with path.open("rb") as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                digest.update(chunk)
    except OSError as error:
        raise MemberError(
            f"the mixture's member {path} cannot be read ({error.strerror})",
            "Check its permissions",
        ) from None
    return digest.hexdigest()
