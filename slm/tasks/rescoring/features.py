"""The features that have names: hot words, and the decoder's columns."""

from collections.abc import Iterable

from slm.io.errors import InputError
from slm.tasks.rescoring.hotwords import Hotwords
from slm.tasks.rescoring.nbest import NBest
from slm.tasks.rescoring.weights import HOTWORDS


def named_features(
    nbest: NBest, names: Iterable[str], hotwords: Hotwords | None
) -> list[list[float]]:
    """A column for each name."""

    def column(name: str) -> list[float]:
        if name == HOTWORDS:
            return [hotwords.count(text) if hotwords else 0.0 for text in nbest.texts]
        try:
            return [each.columns[name] for each in nbest.hypotheses]
        except KeyError:
            raise InputError(
                f"a hypothesis of {nbest.id!r} lacks the score {name!r}, which has a weight",
                f"Give it to each. Those to weigh are: {', '.join(nbest.columns) or 'none'}",
                nbest.path,
                nbest.line,
            ) from None

    return list(map(column, names))
