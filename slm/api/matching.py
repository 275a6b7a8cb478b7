"""The parts of the kenlm package's interface that speak of n-grams, for models of any kind."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from slm.data.blocks import TextBlock
from slm.lm.base import LanguageModel, Scores
from slm.lm.mixture import MixtureModel, simple_members
from slm.lm.ngram.kenlm_binary import KenlmModel
from slm.lm.ngram.model import NgramModel
from slm.lm.speller import SpellerModel

# A structured model forgets nothing. Decoders merge hypotheses that end in order - 1 equal words.
UNBOUNDED_ORDER = 1_000_000


def order_of(model: LanguageModel) -> int:
    return max(
        member.order if isinstance(member, NgramModel | KenlmModel) else UNBOUNDED_ORDER
        for member in simple_members(model)
    )


def without_context(model: LanguageModel) -> Any:
    """The state before any word, as `score_words` takes it without `bos`."""
    if isinstance(model, SpellerModel):
        return without_context(model.members[0])
    if isinstance(model, MixtureModel):
        return tuple(map(without_context, model.members))
    return model.start(False) if isinstance(model, NgramModel | KenlmModel) else model.start()


def score_words(model: LanguageModel, words: Sequence[str], bos: bool) -> Scores:
    """Of the words and `</s>`, always with `orders`. A parser ignores `bos`."""
    block = TextBlock.of([words])
    if isinstance(model, SpellerModel):
        return model.from_members(block, [score_words(model.members[0], words, bos)])
    if isinstance(model, MixtureModel):
        members = [score_words(member, words, bos) for member in model.members]
        orders = np.max([np.asarray(member.orders) for member in members], axis=0)
        return model.combine(members)._replace(orders=orders)
    if not bos and isinstance(model, NgramModel | KenlmModel):
        return model.score_block(block, 1, bos=False)
    scores = model.score_block(block, 1)
    if scores.orders is None:
        return scores._replace(orders=np.arange(2, len(words) + 3, dtype=np.int32))
    return scores
