"""Rescores a stream of lists or lattices, a piece at a time, wherever the runner works."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from slm._core.arrays import Doubles
from slm._core.machine import map_in_threads
from slm.data.blocks import blocks
from slm.io.errors import warn
from slm.lm.container import Stored
from slm.parallel.jobs import Job, Models, Workers, runner_of
from slm.tasks.rescoring.lattice import Lattice, Utterance
from slm.tasks.rescoring.lattice_search import Pruning, best_paths
from slm.tasks.rescoring.nbest import Hypothesis, NBest, Rescored
from slm.tasks.rescoring.recordings import OrderCheck, Recording, token_rows
from slm.tasks.rescoring.scorer import Scorer, list_features
from slm.tasks.rescoring.weights import Weights, weighted


class Scored(NamedTuple):
    utterance: Utterance
    nbest: NBest
    rows: Doubles  # the hypotheses' features, or for documents their `token_rows`


@dataclass(frozen=True)
class Rescorer:
    scorers: Sequence[Scorer]
    workers: Workers = 1
    pruning: Pruning = field(default_factory=Pruning)
    documents: bool = False

    @property
    def spelled(self) -> list[bool]:
        return [scorer.model.has_speller for scorer in self.scorers]

    def rescore(
        self, utterances: Iterable[Utterance], weights: Weights, varied: bool = False
    ) -> Iterator[tuple[Utterance, Rescored]]:
        """In order. A lattice's list is what `best_paths` finds, scored as whole sentences."""
        return self.ranked(self.scored(utterances, weights, varied), weights)

    def ranked(
        self, scored: Iterable[Scored], weights: Weights
    ) -> Iterator[tuple[Utterance, Rescored]]:
        """What depends on the earlier winners is added here, so any runner gives one result."""
        vector = weights.vector
        recording = Recording(self.scorers) if self.documents else None
        for utterance, nbest, rows in scored:
            features = recording.features(nbest, rows) if recording else rows
            rescored = Rescored(nbest, features, weighted(features, vector))
            if recording:
                recording.add(rescored.winner.text)
            yield utterance, rescored

    def scored(
        self, utterances: Iterable[Utterance], weights: Weights, varied: bool
    ) -> Iterator[Scored]:
        """Only a lattice's search needs the weights."""
        varied |= self.documents  # the search does not see the document, so it must leave a choice
        rest = iter(utterances)
        first = next(rest)
        job = (DocumentsJob if self.documents else RescoringJob)(
            [scorer.raw for scorer in self.scorers],
            [scorer.case for scorer in self.scorers],
            (weights, self.pruning, varied) if isinstance(first, Lattice) else None,
        )
        runner, order = runner_of(self.workers), OrderCheck()
        models = [scorer.model for scorer in self.scorers]
        pieces = runner.cut(chain([first], rest), lambda each: each.size)
        for piece, answer in runner.map(job, models, ((piece, piece) for piece in pieces)):
            for scorer, mismatch in zip(self.scorers, answer.mismatches, strict=True):
                if mismatch and not scorer.mismatch:
                    scorer.mismatch = mismatch
                    warn(f"{scorer.name} {mismatch}.")
            for utterance, paths, rows in zip(piece, answer.paths, answer.features, strict=True):
                if self.documents:
                    order.see(utterance)
                yield Scored(utterance, _as_list(utterance, paths), rows)
        order.finish()


class Answer(NamedTuple):
    paths: list[list[Hypothesis]]  # by utterance; a list needs no search, and has none
    features: list[Doubles]  # by utterance, as `Scored.rows`
    mismatches: list[str | None]  # by model


@dataclass(frozen=True)
class RescoringJob(Job[list[Utterance], Answer]):
    """A piece has whole utterances, so their hypotheses still share their prefixes' search."""

    NAME = "rescore"
    _rows = staticmethod(list_features)

    raw: Sequence[bool]  # by model
    case: Sequence[str | None]
    lattice_search: tuple[Weights, Pruning, bool] | None  # the last arguments of `best_paths`
    with_features: bool = field(default=True, init=False)  # a setting that part files hold

    def run(self, models: Models, piece: list[Utterance], threads: int) -> Answer:
        settings = zip(models, self.raw, self.case, strict=True)
        scorers = [Scorer(model, "", raw, case) for model, raw, case in settings]

        def paths_of(utterance: Utterance) -> list[Hypothesis]:
            if isinstance(utterance, NBest):
                return []
            assert self.lattice_search
            return best_paths(utterance, scorers, *self.lattice_search)

        paths = map_in_threads(paths_of, piece, threads if self.lattice_search else 1)
        features = []
        for block in blocks(map(_as_list, piece, paths), lambda nbest: nbest.size):
            features += self._rows(scorers, block, threads)
        return Answer(paths, features, [scorer.mismatch for scorer in scorers])

    def content(self, piece: list[Utterance]) -> list[Any]:
        return list(map(_content, piece))

    def stored(self, answer: Answer) -> Stored:
        fields = {
            "paths": [[path.text_and_scores for path in paths] for paths in answer.paths],
            "rows": list(map(len, answer.features)),
            "complaints": answer.mismatches,
        }
        return Stored(fields, {"features": np.ascontiguousarray(np.vstack(answer.features))})

    def restored(self, stored: Stored) -> Answer:
        return Answer(
            [[Hypothesis(*each) for each in paths] for paths in stored.fields["paths"]],
            np.split(stored.arrays["features"], np.cumsum(stored.fields["rows"])[:-1]),
            stored.fields["complaints"],
        )


@dataclass(frozen=True)
class DocumentsJob(RescoringJob):
    _rows = staticmethod(token_rows)

    documents: bool = field(default=True, init=False)  # so that parts of the two are not mixed


def _as_list(utterance: Utterance, paths: list[Hypothesis]) -> NBest:
    if isinstance(utterance, NBest):
        return utterance
    return NBest(utterance.id, paths, utterance.path, utterance.lm_scale)


def _content(utterance: Utterance) -> list[Any]:
    if isinstance(utterance, NBest):
        return [utterance.id, *(each.text_and_scores for each in utterance.hypotheses)]
    arcs = utterance.sources, utterance.targets, utterance.scores, utterance.old_lm
    return [utterance.id, utterance.lm_scale, utterance.words, *(each.tolist() for each in arcs)]
