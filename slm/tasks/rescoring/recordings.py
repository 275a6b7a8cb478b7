"""Scores each utterance after the earlier winners of its recording, as one document."""

import re
from collections.abc import Sequence

import numpy as np

from slm._core.arrays import Doubles
from slm.io import display_name, read_lines
from slm.io.errors import InputError, warn
from slm.io.seen import Seen
from slm.lm.base import LanguageModel, Scores
from slm.lm.documents import DocumentModel, following
from slm.tasks.rescoring.lattice import Utterance
from slm.tasks.rescoring.nbest import NBest
from slm.tasks.rescoring.scorer import Scorer, own_features, sums
from slm.tasks.wer.transcripts import plain_id

_RECORDING = re.compile(r"(.*)[-_]", re.DOTALL)
_IDS = "An id is its recording's, then - or _, and one more part, unless --recordings maps it"
_SEPARATORS = re.compile(r"[\s,;]+")
_MAP = "Give each utterance's id and then its recording's, on a line"


class Recordings:
    """Which recording each utterance is from: by a map, or else its id less the last part."""

    def __init__(self, path: str | None = None) -> None:
        """The map has `utterance recording` on each line, as in Kaldi's `segments`."""
        self._path = path and display_name(path)
        self._map: dict[str, str] = {}
        for number, line in enumerate(read_lines(path) if path else (), 1):
            fields = [field.strip('" ') for field in _SEPARATORS.split(line.strip()) if field]
            if len(fields) == 1 or (fields and self._add(*fields[:2]) != fields[1]):
                cause = f"utterance {fields[0][:80]!r} has no recording, or has two"
                raise InputError(cause, _MAP, self._path, number)

    def _add(self, utterance: str, recording: str) -> str:
        return self._map.setdefault(utterance, recording)

    def of(self, utterance: str) -> str:
        """Ids that have only one part share the empty name."""
        if not self._path:
            return found[1] if (found := _RECORDING.match(utterance)) else ""
        if (name := self._map.get(plain_id(utterance))) is None:
            raise InputError(f"utterance {utterance!r} has no recording", _MAP, self._path)
        return name


class OrderCheck:
    """Warns if the ids do not make documents."""

    def __init__(self, recordings: Recordings) -> None:
        self._recordings, self._seen, self._count = recordings, Seen(), 0
        self._last: str | None = None
        self._has_followed = self._has_returned = False

    def see(self, utterance: Utterance) -> None:
        recording = self._recordings.of(utterance.id)
        if recording == self._last:
            self._has_followed = True
        elif self._seen.add(recording) is not None and not self._has_returned:
            self._has_returned = True
            warn(
                f"utterance {utterance.id!r} is apart from the others of its recording, so it "
                f"starts a new document. Sort the input by recording and time. {_IDS}.",
                utterance.path,
            )
        self._count, self._last = self._count + 1, recording

    def finish(self) -> None:
        if self._count > 1 and not (self._has_followed or self._has_returned):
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

    def __init__(self, scorers: Sequence[Scorer], recordings: Recordings) -> None:
        self._scorers, self._recordings = scorers, recordings
        self._name: str | None = None
        self._models: list[LanguageModel] = []

    def features(self, nbest: NBest, rows: Doubles) -> Doubles:
        """From the list's `token_rows`. A list of another recording starts afresh."""
        if (name := self._recordings.of(nbest.id)) != self._name:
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
