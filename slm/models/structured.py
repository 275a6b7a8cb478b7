"""The structured language model: three components and the search that joins them."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from slm._native.component import Component
from slm._native.search import Beam, Search
from slm._native.team import Team
from slm.arrays import Doubles, Ids
from slm.config.settings import ROLES, SearchSettings
from slm.inventory import Inventory
from slm.machine import map_in_threads, stop_if_cancelled
from slm.neural.network import Network
from slm.text.normaliser import Normaliser
from slm.text.tokeniser import Tokeniser
from slm.text.vocabulary import END_ID, Vocabulary
from slm.transitions import Step
from slm.trees.heads import HeadRules

# The pool's cap, in stacks. It is loose, and only keeps a long sentence's cost for each word flat.
POOL_STACKS = 12


class Parse(NamedTuple):
    steps: list[Step]
    logprob: float  # of the words and the parse together


def outcome_counts(vocabulary: Vocabulary, inventory: Inventory) -> dict[str, int]:
    """How many words, tags or moves each role chooses among."""
    counts = len(vocabulary.symbols) - END_ID, inventory.table.tags, inventory.table.count
    return dict(zip(ROLES, counts, strict=True))


@dataclass(eq=False)
class StructuredModel:
    """A LanguageModel that can also parse. Threads may share one."""

    normaliser: Normaliser
    tokeniser: Tokeniser
    head_rules: HeadRules
    vocabulary: Vocabulary
    inventory: Inventory
    networks: Mapping[str, Network]  # by role
    search: SearchSettings
    training: Mapping[str, Any]  # a record of how it was made, which no score depends on

    def __post_init__(self) -> None:
        self._components: list[Component] = []
        self._lock = threading.Lock()
        self._local = threading.local()

    def with_search(self, depth: int | None, threshold: float | None) -> "StructuredModel":
        """None keeps the model's own value."""
        search = SearchSettings(
            self.search.depth if depth is None else depth,
            self.search.threshold if threshold is None else threshold,
        )
        model = replace(self, search=search)
        model._components, model._lock = self._components, self._lock
        return model

    @property
    def signature(self) -> str:
        return (
            f"vocab:{self.vocabulary.size}-{self.vocabulary.digest}|norm:{self.normaliser.name}"
            f"|depth:{self.search.depth}|threshold:{self.search.threshold:g}|eos:yes"
        )

    @property
    def pool_size(self) -> int:
        return POOL_STACKS * self.search.depth

    def prepare(self, threads: int) -> None:
        with self._lock:
            if not self._components:
                team = Team(threads)
                self._components += [self.networks[role].compile(team) for role in ROLES]

    def start(self) -> Beam:
        return self._search().start()

    def advance(self, state: Beam, word: str) -> tuple[Beam, float]:
        return self._search().advance(state, self.vocabulary.ids([word])[0])

    def next_words(self, state: Beam) -> list[tuple[str, float]]:
        probabilities = self._search().distribution(state)
        order = np.argsort(-probabilities, kind="stable")
        words = self.vocabulary.symbols[END_ID:]
        return [(words[outcome], float(probabilities[outcome])) for outcome in order]

    def score(self, sentences: Sequence[Sequence[str]], threads: int) -> list[Doubles]:
        self.prepare(threads)
        ids = list(map(self._ids, sentences))
        return map_in_threads(lambda words: self._search().score(words), ids, threads)

    def parse(
        self, sentences: Sequence[Sequence[str]], count: int, threads: int
    ) -> list[list[Parse]]:
        """For each sentence, up to `count` complete parses, best first."""

        def best_parses(words: Sequence[str]) -> list[Parse]:
            found = self._search().parse(self._ids(words), count)
            return [Parse(self.inventory.decode(words, moves), logprob) for moves, logprob in found]

        self.prepare(threads)
        return map_in_threads(best_parses, sentences, threads)

    def _ids(self, words: Sequence[str]) -> Ids:
        return np.array(self.vocabulary.ids(words), np.int32)

    def _search(self) -> Search:
        """The calling thread's own scratch space."""
        if not hasattr(self._local, "search"):
            self.prepare(1)
            predictor, tagger, constructor = self._components
            pruning = self.search.depth, self.search.threshold, self.pool_size
            self._local.search = Search(
                self.inventory.table, predictor, tagger, constructor, *pruning, stop_if_cancelled
            )
        search: Search = self._local.search
        return search
