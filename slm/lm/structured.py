"""The structured language model: three components and the search that joins them."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from slm._core.arrays import Doubles, Ids
from slm._core.kernels import ThreadPool
from slm._core.machine import Job, Result, map_in_threads, stop_if_cancelled
from slm._core.search import Beam, Component, Search
from slm.data.blocks import TextBlock
from slm.data.moves import Inventory, Step
from slm.data.text.normaliser import Normaliser
from slm.data.text.tokeniser import Tokeniser
from slm.data.text.vocabulary import END_ID, UNKNOWN_ID, Vocabulary
from slm.data.trees.heads import HeadRules
from slm.io.errors import InputError
from slm.io.settings import between, checked
from slm.lm.base import LanguageModel, Scores, restore_text_rules, stored_vocabulary
from slm.lm.container import Stored, UnknownKindError, prefixed, unprefixed
from slm.lm.mixture import MixtureModel
from slm.lm.ngram.component import CountComponent
from slm.lm.prefix_tree import runs_of_relatives
from slm.nn.network import Network

ROLES = ("predictor", "tagger", "constructor")
MAX_DEPTH = 100_000
LOOSE_POOL = 12  # it only keeps a long sentence's cost for each word flat

# A copy of the predictor that gives the words' probabilities, but has no say in the search.
SECOND_STAGE = "second_stage"
# A tagger and a constructor that also read the next words. They guide the search for a whole
# sentence's parses, which the model's own components then score.
LOOKAHEAD = ("lookahead_tagger", "lookahead_constructor")
ROLE_OF = {role: role for role in ROLES} | {
    SECOND_STAGE: "predictor",
    "lookahead_tagger": "tagger",
    "lookahead_constructor": "constructor",
}
MAX_SENTENCE_WORDS = 100_000  # the search keeps some kilobytes for each
_WORDS_QUOTED = 8

Estimate = Network | CountComponent
_COMPONENT_KINDS: dict[str, type[Estimate]] = {"neural": Network, "counts": CountComponent}


@dataclass(frozen=True)
class SearchSettings:
    depth: Annotated[int, between(1, MAX_DEPTH)]  # hypotheses in a stack
    threshold: Annotated[float, between(0)]  # nats below the best
    pool: Annotated[int, between(1, 1000)]  # the cap on all hypotheses after a word, in stacks


class Parse(NamedTuple):
    steps: list[Step]
    logprob: float  # of the words and the parse together


def outcome_counts(vocabulary: Vocabulary, inventory: Inventory) -> dict[str, int]:
    """How many words, tags or moves each role chooses among."""
    counts = len(vocabulary.symbols) - END_ID, inventory.table.tags, inventory.table.count
    return dict(zip(ROLES, counts, strict=True))


def check_lengths(sentences: Sequence[Sequence[str]]) -> None:
    for words in sentences:
        if len(words) > MAX_SENTENCE_WORDS:
            raise InputError(
                f"the sentence that starts {' '.join(words[:_WORDS_QUOTED])!r} has {len(words):,} "
                f"words, and a structured model reads up to {MAX_SENTENCE_WORDS:,}",
                "Put each sentence on a line of its own",
            )


@dataclass(eq=False)
class StructuredModel(LanguageModel):
    """A language model that can also parse."""

    KIND = "structured"

    normaliser: Normaliser
    tokeniser: Tokeniser
    head_rules: HeadRules
    vocabulary: Vocabulary
    inventory: Inventory
    components: Mapping[str, Estimate]  # the ROLES, and perhaps the others in ROLE_OF
    search: SearchSettings
    training: dict[str, Any]  # a record of how it was made, which no score depends on

    def __post_init__(self) -> None:
        self._compiled: dict[str, Component] = {}
        self._lock = threading.Lock()
        self._local = threading.local()

    def with_search(self, depth: int | None, threshold: float | None) -> "StructuredModel":
        search = SearchSettings(
            self.search.depth if depth is None else int(depth),
            self.search.threshold if threshold is None else float(threshold),
            self.search.pool,
        )
        model = replace(self, search=checked(search))
        model._compiled, model._lock = self._compiled, self._lock
        return model

    def first_stage(self) -> "StructuredModel":
        kept = {name: each for name, each in self.components.items() if name != SECOND_STAGE}
        return replace(self, components=kept)

    @property
    def looks_ahead(self) -> bool:
        """In parsing. No word's probability does."""
        return LOOKAHEAD[0] in self.components

    @property
    def method(self) -> str:
        pool = "" if self.search.pool == LOOSE_POOL else f"|pool:{self.search.pool}"
        return f"depth:{self.search.depth}|threshold:{self.search.threshold:g}{pool}"

    @property
    def pool_size(self) -> int:
        return self.search.pool * self.search.depth

    def prepare(self, threads: int) -> None:
        self._compile([name for name in self.components if name not in LOOKAHEAD], threads)

    def _compile(self, names: Sequence[str], threads: int) -> None:
        with self._lock:
            if missing := [name for name in names if name not in self._compiled]:
                pool = ThreadPool(threads)
                self._compiled |= {name: self.components[name].compile(pool) for name in missing}

    def start(self) -> Beam:
        return self.searcher().start()

    def advance(self, state: Beam, word: str) -> tuple[Beam, float]:
        return self.searcher().advance(state, self.vocabulary.input_ids([word])[0])

    def finish(self, state: Beam) -> float:
        return self.searcher().finish(state)

    def distribution(self, state: Beam) -> Doubles:
        return self.searcher().distribution(state)

    def partial_parses(self, state: Beam, words: Sequence[str], count: int) -> list[Parse]:
        """The best parses of `words`, which led to this state. Each counts those merged into it."""
        return self._decoded(words, self.searcher().partial_parses(state, min(count, len(state))))

    def _decoded(self, words: Sequence[str], found: list[tuple[Ids, float]]) -> list[Parse]:
        return [
            Parse(self.inventory.decode(words, numbers.tolist()), logprob)
            for numbers, logprob in found
        ]

    def score_block(self, block: TextBlock, threads: int) -> Scores:
        """Searches a prefix once, however many of the sentences start with it."""
        words = block.input_ids(self.vocabulary)
        sentences = [sentence[:-1] for sentence in block.by_sentence(words)]
        if block.lengths.max(initial=0) > MAX_SENTENCE_WORDS + 1:
            check_lengths(block.sentences())
        logprobs = np.empty(len(words))
        places = block.by_sentence(logprobs)
        runs, similar = runs_of_relatives(sentences, threads)
        waiting = iter(runs)  # runs differ in size, so each thread takes one when it is free

        def score_runs(search: Search, _: int) -> None:
            for run in waiting:
                scores = search.score_run([sentences[number] for number in run], similar)
                for number, values in zip(run, scores, strict=True):
                    places[number][:] = values

        self.search_each(score_runs, range(min(threads, len(runs))), threads)
        return self.scores_of(block, logprobs)

    def scores_of(self, block: TextBlock, logprobs: Doubles) -> Scores:
        return Scores(logprobs, block.ids(self.vocabulary) == UNKNOWN_ID)

    def parse(
        self, sentences: Sequence[Sequence[str]], count: int, threads: int
    ) -> list[list[Parse]]:
        """For each sentence, up to `count` complete parses, best first."""
        check_lengths(sentences)
        count = min(count, self.pool_size)

        def best_parses(_: Search, words: Sequence[str]) -> list[Parse]:
            ids = np.array(self.vocabulary.input_ids(words), np.int32)
            return self._decoded(words, self.parse_ids(ids, count))

        return self.search_each(best_parses, sentences, threads)

    def parse_ids(self, words: Ids, count: int) -> list[tuple[Ids, float]]:
        """The best (tags and moves, log P(words, parse)) pairs."""
        if not self.looks_ahead:
            return self.searcher().parse(words, count)
        if not hasattr(self._local, "lookahead"):
            self._local.lookahead = self._new_search("predictor", *LOOKAHEAD)
        proposed = [numbers for numbers, _ in self._local.lookahead.parse(words, self.pool_size)]
        logprobs = self.searcher().score_parses(words, proposed)[-1]
        best = np.argsort(-logprobs, kind="stable")[:count]
        return [(proposed[at], float(logprobs[at])) for at in best]

    def search_each(
        self, work: Callable[[Search, Job], Result], jobs: Sequence[Job], threads: int
    ) -> list[Result]:
        self.prepare(threads)
        return map_in_threads(lambda job: work(self.searcher(), job), jobs, threads)

    def searcher(self) -> Search:
        """The calling thread's own scratch space."""
        if not hasattr(self._local, "search"):
            self.prepare(1)
            self._local.search = self._new_search(*ROLES)
        search: Search = self._local.search
        return search

    def _new_search(self, *names: str) -> Search:
        self._compile(names, 1)
        predictor, tagger, constructor = (self._compiled[name] for name in names)
        return Search(
            self.inventory.table,
            predictor,
            tagger,
            constructor,
            self.search.depth,
            self.search.threshold,
            self.pool_size,
            stop_if_cancelled,
            self._compiled.get(SECOND_STAGE),
        )

    def store(self) -> Stored:
        fields = {
            "head_rules": self.head_rules.to_json(),
            **stored_vocabulary(self.vocabulary),
            "inventory": self.inventory.to_json(),
            "components": {name: each.to_json() for name, each in self.components.items()},
            "search": asdict(self.search),
            "training": self.training,
        }
        arrays = {name: each.arrays() for name, each in self.components.items()}
        return Stored(fields, prefixed(arrays))

    @classmethod
    def restore(cls, stored: Stored, members: Sequence[LanguageModel]) -> "StructuredModel":
        fields, arrays = stored
        normaliser, tokeniser, vocabulary = restore_text_rules(fields)
        if tokeniser is None:
            raise ValueError("it has no tokeniser")
        inventory = Inventory.from_json(fields["inventory"])
        outcomes, components = outcome_counts(vocabulary, inventory), {}
        needed = LOOKAHEAD if any(name in fields["components"] for name in LOOKAHEAD) else ()
        for name in dict.fromkeys([*ROLES, *fields["components"], *needed]):
            own, role = fields["components"][name], ROLE_OF.get(name, name)
            if role not in ROLES or own["kind"] not in _COMPONENT_KINDS:
                raise UnknownKindError(own["kind"] if role in ROLES else name)
            component = _COMPONENT_KINDS[own["kind"]].restore(role, own, unprefixed(arrays, name))
            if not component.fits(vocabulary, inventory.table.labels, outcomes[role]):
                raise ValueError(f"the {name} was made for other words or labels")
            if (
                name not in LOOKAHEAD
                and isinstance(component, Network)
                and component.shape.lookahead
            ):
                raise ValueError(f"the {name} reads words that are yet to come")
            components[name] = component
        msgspec.convert(fields["training"], _Record)
        return cls(
            normaliser,
            tokeniser,
            HeadRules.from_json(fields["head_rules"]),
            vocabulary,
            inventory,
            components,
            msgspec.convert({"pool": LOOSE_POOL, **fields["search"]}, SearchSettings),
            fields["training"],
        )


class _Record(msgspec.Struct):
    """The parts of a model's `training` that a run which goes on from it reads."""

    preset: str = ""
    words: Annotated[int, between(0, 1 << 62)] = 0
    most_words: Annotated[int, between(0, 1 << 62)] = 0
    settings: dict[str, Any] = {}
    additions: dict[str, Any] = {}


def parser_of(model: LanguageModel | None) -> StructuredModel | None:
    """The parser of a model that `slm train` made."""
    if model is None or isinstance(model, MixtureModel):
        return None
    return next(model.find(StructuredModel), None)


def parser_in(models: Sequence[LanguageModel]) -> StructuredModel:
    (model,) = models
    assert isinstance(model, StructuredModel)
    return model
