"""The job of searching lattices and scoring hypotheses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from slm._core.arrays import Doubles
from slm._core.machine import map_in_threads
from slm.data.blocks import blocks
from slm.lm.stored_forms import Stored
from slm.parallel.jobs import Job, Models
from slm.tasks.rescoring.lattice import Lattice, Utterance
from slm.tasks.rescoring.lattice_search import Pruning, best_paths
from slm.tasks.rescoring.lists import Hypothesis, NBest
from slm.tasks.rescoring.scoring import Judge, list_features
from slm.tasks.rescoring.weights import Weights


class LatticeSearch(NamedTuple):
    weights: Weights
    pruning: Pruning
    varied: bool


class Judged(NamedTuple):
    paths: list[list[Hypothesis]]  # by utterance; a list needs no search, and has none
    features: list[Doubles]  # by utterance, if they were asked for
    complaints: list[str | None]  # by model


def as_list(utterance: Utterance, paths: list[Hypothesis]) -> NBest:
    if isinstance(utterance, NBest):
        return utterance
    return NBest(utterance.id, paths, utterance.path, utterance.lm_scale)


@dataclass(frozen=True)
class Judging(Job[list[Utterance], Judged]):
    """A piece has whole utterances, so their hypotheses still share their prefixes' search."""

    NAME = "rescore"

    raw: Sequence[bool]  # by model
    case: Sequence[str | None]
    lattice_search: LatticeSearch | None  # None if there are only lists
    with_features: bool

    def run(self, models: Models, piece: list[Utterance], threads: int) -> Judged:
        readings = zip(models, self.raw, self.case, strict=True)
        judges = [Judge(model, "", raw, case) for model, raw, case in readings]

        def paths_of(utterance: Utterance) -> list[Hypothesis]:
            if isinstance(utterance, NBest):
                return []
            assert self.lattice_search
            return best_paths(utterance, judges, *self.lattice_search).hypotheses

        paths = map_in_threads(paths_of, piece, threads if self.lattice_search else 1)
        features = []
        if self.with_features:
            for block in blocks(map(as_list, piece, paths), lambda nbest: nbest.size):
                features += list_features(judges, block, threads)
        return Judged(paths, features, [judge.complaint for judge in judges])

    def content(self, piece: list[Utterance]) -> list[Any]:
        return list(map(_content, piece))

    def stored(self, answer: Judged) -> Stored:
        fields = {
            "paths": [list(map(_triple, paths)) for paths in answer.paths],
            "rows": list(map(len, answer.features)),
            "complaints": answer.complaints,
        }
        return Stored(fields, {"features": np.ascontiguousarray(np.vstack(answer.features))})

    def restored(self, stored: Stored) -> Judged:
        return Judged(
            [[Hypothesis(*each) for each in paths] for paths in stored.fields["paths"]],
            np.split(stored.arrays["features"], np.cumsum(stored.fields["rows"])[:-1]),
            stored.fields["complaints"],
        )


def _content(utterance: Utterance) -> list[Any]:
    if not isinstance(utterance, Lattice):
        return [utterance.id, *map(_triple, utterance.hypotheses)]
    arcs = utterance.sources, utterance.targets, utterance.scores, utterance.old_lm
    return [utterance.id, utterance.lm_scale, utterance.words, *(each.tolist() for each in arcs)]


def _triple(hypothesis: Hypothesis) -> tuple[str, float, float]:
    return hypothesis.text, hypothesis.score, hypothesis.old_lm
