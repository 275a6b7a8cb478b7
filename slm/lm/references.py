"""A mixture's members that stay in their own files, and are stored as a path and a checksum."""

import hashlib
import os
from pathlib import Path
from typing import Any

from slm.io.errors import ModelFileError, OutputError
from slm.lm.base import LanguageModel
from slm.lm.mixture import simple_members
from slm.lm.ngram.arpa import ArpaModel
from slm.lm.ngram.kenlm_binary import KenlmModel

MOST_NGRAMS_INSIDE = 1_000_000
_CHUNK_BYTES = 1 << 20


class MemberError(ModelFileError):
    """The fault is in a member's file, not in the mixture's."""


def referenced_path(model: LanguageModel) -> str | None:
    """None for a model that is stored whole."""
    if isinstance(model, ArpaModel) and sum(model.backoff.entry_counts) > MOST_NGRAMS_INSIDE:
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


def reference_to(path: str, folder: Path) -> dict[str, Any]:
    """The path is relative to the mixture's folder, so that the two can move together."""
    return {
        "path": Path(os.path.relpath(path, folder)).as_posix(),
        "sha256": file_digest(Path(path)),
    }


def follow_reference(reference: dict[str, Any], folder: Path) -> Path:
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
