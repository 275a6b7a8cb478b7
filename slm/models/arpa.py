"""An n-gram model in an ARPA file."""

from dataclasses import dataclass

from slm.models.ngram import NgramModel
from slm.models.outside import OutsideModel


@dataclass(eq=False)
class ArpaModel(NgramModel, OutsideModel):
    path: str | None
    has_unknown: bool
