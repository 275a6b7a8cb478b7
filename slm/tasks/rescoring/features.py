"""The features that have names: hot words, agreement within a list, and the decoder's columns."""

from collections.abc import Iterable

import numpy as np

from slm._core.arrays import Doubles
from slm.io.errors import InputError
from slm.tasks.rescoring.hotwords import Hotwords
from slm.tasks.rescoring.nbest import NBest
from slm.tasks.rescoring.weights import AGREEMENT, HOTWORDS
from slm.tasks.wer.subwords import joined

_MOST_VOTERS = 20


def named_features(
    nbest: NBest, names: Iterable[str], hotwords: Hotwords | None
) -> list[list[float] | Doubles]:
    """A column for each name."""

    def column(name: str) -> list[float] | Doubles:
        if name == HOTWORDS:
            return [hotwords.count(text) if hotwords else 0.0 for text in nbest.texts]
        if name == AGREEMENT:
            return agreement(nbest)
        try:
            return [each.columns[name] for each in nbest.hypotheses]
        except KeyError:
            raise InputError(
                f"a hypothesis of {nbest.id!r} lacks the score {name!r}, which has a weight",
                f"Give it to each, or weigh only these: {', '.join([*nbest.columns, AGREEMENT])}",
                nbest.path,
                nbest.line,
            ) from None

    return list(map(column, names))


def agreement(nbest: NBest) -> Doubles:
    """Minus each hypothesis's expected word errors, if the first pass's best were the truth."""
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cdist

    words = [joined(text).lower().split() for text in nbest.texts]
    scores = np.array([each.first_pass for each in nbest.hypotheses]) / nbest.lm_scale
    voters = np.argsort(-scores, kind="stable")[:_MOST_VOTERS]
    odds = np.exp(scores[voters] - scores[voters[0]])
    distances = cdist(words, [words[at] for at in voters], scorer=Levenshtein.distance)
    expected: Doubles = (distances * odds).sum(axis=1) / odds.sum()
    return -expected
