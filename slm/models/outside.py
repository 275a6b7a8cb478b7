"""What the models in other tools' files share."""

import math

from slm.models.protocol import LanguageModel

# What KenLM gives an unknown word when the model lists no `<unk>`.
UNLISTED_UNKNOWN_LOGPROB10 = -100.0
LN_10 = math.log(10)


class OutsideModel(LanguageModel):
    """Its file stores no normaliser or tokeniser, so it takes whatever tokens it is given."""

    path: str | None  # absolute; None if there is no file to read again
    has_unknown: bool  # whether it lists `<unk>`
