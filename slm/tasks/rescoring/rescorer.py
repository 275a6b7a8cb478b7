"""Rescores a stream of lists or lattices, a piece at a time."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from slm._core.arrays import Doubles
from slm.parallel.jobs import Workers, runner_of
from slm.tasks.rescoring.job import Judged, Judging, LatticeSearch, as_list
from slm.tasks.rescoring.lattice import Utterance, are_lattices
from slm.tasks.rescoring.lattice_search import Pruning
from slm.tasks.rescoring.lists import NBest, Rescored
from slm.tasks.rescoring.scoring import Judge
from slm.tasks.rescoring.weights import LOGPROBS, Weights, weighted

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Rescorer:
    """The first utterance tells whether there are lattices to search."""

    judges: Sequence[Judge]
    workers: Workers = 1
    pruning: Pruning = field(default_factory=Pruning)

    def rescore(
        self, utterances: Iterable[Utterance], weights: Weights, varied: bool = False
    ) -> Iterator[tuple[Utterance, Rescored]]:
        """In order. A lattice's list is the best paths of a search, scored as whole sentences."""
        searches, utterances = are_lattices(utterances)
        search = LatticeSearch(weights, self.pruning, varied) if searches else None
        vector = weights.vector
        for piece, judged in self._judged(utterances, search, with_features=True):
            for utterance, paths, rows in zip(piece, judged.paths, judged.features, strict=True):
                nbest = as_list(utterance, paths)
                yield utterance, Rescored(nbest, weighted(rows, vector), rows[:, LOGPROBS])

    def lists(self, utterances: Iterable[Utterance], weights: Weights) -> Iterator[NBest]:
        """A lattice's has rivals that could never win with these weights too."""
        searches, utterances = are_lattices(utterances)
        if not searches:
            yield from (as_list(utterance, []) for utterance in utterances)
            return
        search = LatticeSearch(weights, self.pruning, varied=True)
        for piece, judged in self._judged(utterances, search, with_features=False):
            yield from map(as_list, piece, judged.paths)

    def features(self, lists: Iterable[NBest]) -> Iterator[Doubles]:
        for _, judged in self._judged(lists, None, with_features=True):
            yield from judged.features

    def _judged(
        self, utterances: Iterable[Utterance], search: LatticeSearch | None, with_features: bool
    ) -> Iterator[tuple[list[Utterance], Judged]]:
        runner, judges = runner_of(self.workers), self.judges
        raw, case = [judge.raw for judge in judges], [judge.case for judge in judges]
        job = Judging(raw, case, search, with_features)
        pieces = ((piece, piece) for piece in runner.cut(utterances, lambda each: each.size))
        for piece, judged in runner.map(job, [judge.model for judge in judges], pieces):
            for judge, complaint in zip(judges, judged.complaints, strict=True):
                if complaint and not judge.complaint:
                    judge.complaint = complaint
                    logger.warning("%s %s.", judge.name, complaint)
            yield piece, judged
