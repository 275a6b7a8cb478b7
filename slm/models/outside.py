"""What the models in other tools' files share."""

from slm.models.protocol import LanguageModel


class OutsideModel(LanguageModel):
    """Its file stores no normaliser or tokeniser, so it takes whatever tokens it is given."""

    path: str | None  # absolute; None if there is no file to read again
    has_unknown: bool  # whether it lists `<unk>`
