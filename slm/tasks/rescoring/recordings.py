"""Scores each utterance after the earlier winners of its recording, as one document."""

import re
from collections.abc import Sequence

import numpy as np

from slm._core.arrays import Doubles
from slm.io.errors import warn
from slm.lm.base import LanguageModel, Scores
from slm.lm.documents import DocumentModel, following
from slm.tasks.rescoring.lattice import Utterance
from slm.tasks.rescoring.nbest import NBest
from slm.tasks.rescoring.scorer import Scorer, own_features, sums

_RECORDING = re.compile(r"(.*)[-_]", re.DOTALL)
_IDS = "An id is its recording's, then - or _, and one more part"


def recording_of(utterance: str) -> str:
    """All but the id's last part. Ids that have only one share the empty name."""
    return found[1] if (found := _RECORDING.match(utterance)) else ""


class OrderCheck:
    """Warns if the ids do not make documents."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._last: str | None = None
        self._has_followed = self._has_returned = False

    def see(self, utterance: Utterance) -> None:
        recording = recording_of(utterance.id)
        if recording == self._last:
            self._has_followed = True
        elif recording in self._seen and not self._has_returned:
            self._has_returned = True
            warn(
                f"utterance {utterance.id!r} is apart from the others of its recording, so it "
                f"starts a new document. Sort the input by recording and time. {_IDS}.",
                utterance.path,
            )
        self._seen.add(recording)
        self._last = recording

    def finish(self) -> None:
        if len(self._seen) > 1 and not (self._has_followed or self._has_returned):
            warn(f"No two utterances share a recording, so --documents changes nothing. {_IDS}.")


def token_rows(scorers: Sequence[Scorer], lists: Sequence[NBest], threads: int) -> list[Doubles]:
    """For each list, a row for each token of each model: log probability, unknown, spelling."""
    by_model = []
    for scorer in scorers:
        block = scorer.block(text for nbest in lists for text in nbest.texts)
        scores = scorer.token_scores(block, threads)
        spelling = np.zeros(len(block.tokens)) if scores.spelling is None else scores.spelling
        rows = np.column_stack([scores.logprobs, scores.unknown, spelling])
        last_hypotheses = np.cumsum([len(nbest.hypotheses) for nbest in lists]) - 1
        by_model.append(np.split(rows, block.ends[last_hypotheses[:-1]]))
    return [np.vstack(parts) for parts in zip(*by_model, strict=True)]


class Recording:
    """The models as they are after the winners so far."""

    def __init__(self, scorers: Sequence[Scorer]) -> None:
        self._scorers = scorers
        self._name: str | None = None
        self._models: list[LanguageModel] = []

    def features(self, nbest: NBest, rows: Doubles) -> Doubles:
        """From the list's `token_rows`. A list of another recording starts afresh."""
        if (name := recording_of(nbest.id)) != self._name:
            self._name, self._models = name, [scorer.model for scorer in self._scorers]
        columns = [own_features(nbest.hypotheses)]
        for scorer, model in zip(self._scorers, self._models, strict=True):
            block = scorer.block(nbest.texts)
            own, rows = np.split(rows, [len(block.tokens)])
            scores = Scores(own[:, 0], own[:, 1] > 0, None, own[:, 2])
            if isinstance(model, DocumentModel):
                scores = model.from_members(block, [scores])
            columns.append(sums(block, scores))
        return np.hstack(columns)

    def add(self, winner: str) -> None:
        pairs = zip(self._scorers, self._models, strict=True)
        self._models = [following(model, [scorer.tokens(winner)]) for scorer, model in pairs]
