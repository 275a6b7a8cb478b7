"""Rescores a stream of lists or lattices, a block at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from slm.arrays import Doubles
from slm.blocks import blocks
from slm.machine import map_in_threads
from slm.rescoring.lattice import Lattice, Utterance
from slm.rescoring.lattice_search import Pruning, best_paths
from slm.rescoring.lists import NBest, Rescored
from slm.rescoring.scoring import Judge, list_features
from slm.rescoring.weights import LOGPROBS, Weights, weighted


@dataclass(frozen=True)
class Rescorer:
    judges: Sequence[Judge]
    threads: int = 1
    pruning: Pruning = field(default_factory=Pruning)

    def rescore(
        self, utterances: Iterable[Utterance], weights: Weights, varied: bool = False
    ) -> Iterator[tuple[Utterance, Rescored]]:
        """In order. A lattice's list is the best paths of a search, scored as whole sentences."""
        vector = weights.vector
        for block in blocks(utterances, lambda utterance: utterance.size):
            lists = self.lists(block, weights, varied)
            for utterance, nbest, features in zip(block, lists, self.features(lists), strict=True):
                yield utterance, Rescored(nbest, weighted(features, vector), features[:, LOGPROBS])

    def lists(self, utterances: Sequence[Utterance], weights: Weights, varied: bool) -> list[NBest]:
        def as_list(utterance: Utterance) -> NBest:
            if isinstance(utterance, Lattice):
                return best_paths(utterance, self.judges, weights, self.pruning, varied)
            return utterance

        searches = any(isinstance(utterance, Lattice) for utterance in utterances)
        return map_in_threads(as_list, utterances, self.threads if searches else 1)

    def features(self, lists: Iterable[NBest]) -> Iterator[Doubles]:
        for block in blocks(lists, lambda nbest: nbest.size):
            yield from list_features(self.judges, block, self.threads)
