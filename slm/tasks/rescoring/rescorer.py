"""Rescores a stream of lists or lattices, a piece at a time, wherever the runner works."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np

from slm._core.arrays import Doubles
from slm._core.machine import map_in_threads
from slm.data.blocks import blocks
from slm.io.errors import warn
from slm.lm.container import Stored
from slm.parallel.jobs import Job, Models, Workers, runner_of
from slm.tasks.rescoring.causal import DEFAULT_DOUBT, CausalScorer
from slm.tasks.rescoring.features import WORD_FEATURES, WordFeatures, named_features
from slm.tasks.rescoring.hotwords import Hotwords
from slm.tasks.rescoring.lattice import Lattice, Utterance
from slm.tasks.rescoring.lattice_search import Pruning, best_paths
from slm.tasks.rescoring.nbest import Hypothesis, NBest, Rescored
from slm.tasks.rescoring.recordings import OrderCheck, Recording, Recordings, token_rows
from slm.tasks.rescoring.scorer import Scorer, list_features
from slm.tasks.rescoring.weights import FIRST_MODEL, HOTWORDS, Weights, weighted
from slm.tasks.wer.subwords import has_pieces


class Scored(NamedTuple):
    utterance: Utterance
    nbest: NBest
    rows: Doubles  # the hypotheses' features, or for documents their `token_rows`

    # By causal model, the texts that it has scored, which tuning would ask for again.
    causal: defaultdict[str, dict[str, float]]


@dataclass(frozen=True)
class Rescorer:
    scorers: Sequence[Scorer | CausalScorer]
    workers: Workers = 1
    pruning: Pruning = field(default_factory=Pruning)
    recordings: Recordings | None = None  # if utterances follow each other, as documents
    hotwords: Hotwords | None = None
    doubt: float = DEFAULT_DOUBT

    @property
    def spelled(self) -> list[bool]:
        return [not isinstance(each, Scorer) or each.model.has_speller for each in self.scorers]

    @property
    def own(self) -> list[Scorer]:
        """slm's models, which score every hypothesis."""
        return [each for each in self.scorers if isinstance(each, Scorer)]

    @property
    def features_follow_weights(self) -> bool:
        return bool(self.recordings) or len(self.own) < len(self.scorers)

    def rescore(
        self, utterances: Iterable[Utterance], weights: Weights, varied: bool = False
    ) -> Iterator[tuple[Utterance, Rescored]]:
        """In order. A lattice's list is what `best_paths` finds, scored as whole sentences."""
        return self.ranked(self.scored(utterances, weights, varied), weights)

    def ranked(
        self, scored: Iterable[Scored], weights: Weights
    ) -> Iterator[tuple[Utterance, Rescored]]:
        """What depends on the weights or on earlier winners is added here, in one process."""
        recording = self.recordings and Recording(self.own, self.recordings)
        causal = {
            FIRST_MODEL + 2 * at: each
            for at, each in enumerate(self.scorers)
            if isinstance(each, CausalScorer)
        }
        vector, words = weights.vector, WordFeatures(self.own[0])
        own = [at for at in range(weights.logprobs.stop) if not {at, at - 1} & causal.keys()]
        for utterance, nbest, rows, known in scored:
            features = np.zeros((len(nbest.hypotheses), len(vector)))
            features[:, own] = recording.features(nbest, rows) if recording else rows
            named = named_features(nbest, dict(weights.features), self.hotwords, words)
            for at, column in enumerate(named, weights.logprobs.stop):
                features[:, at] = column
            for at in filter(vector.__getitem__, causal):
                totals, scorer = weighted(features, vector), causal[at]
                in_doubt = (totals >= totals.max() - self.doubt * nbest.lm_scale).tolist()
                features[:, at] = scorer.settle(nbest.texts, in_doubt, known[scorer.name])
            rescored = Rescored(nbest, features, weights)
            if recording:
                recording.add(rescored.winner.text)
            yield utterance, rescored

    def _lattice_search(self, weights: Weights, varied: bool) -> tuple[Any, ...]:
        """As JSON, which part files hold."""
        is_own = [isinstance(each, Scorer) for each in self.scorers]
        by_model = (tuple(compress(each, is_own)) for each in weights[:2])
        own = *by_model, weights.word_penalty, weights.old_lm_weight
        # The search does not see every feature, so it must leave a choice.
        varied |= self.features_follow_weights
        if any(map(dict(weights.features).get, WORD_FEATURES)):
            varied = True
            warn(
                "a lattice's search does not see word features, and may miss the best path. "
                "Tune the weights on lattices, or give n-best lists."
            )
        if not self.hotwords:
            return own, self.pruning, varied
        weight = dict(weights.features).get(HOTWORDS, 0.0)
        return own, self.pruning, varied, [(x, weight * y) for x, y in self.hotwords.phrases]

    def scored(
        self, utterances: Iterable[Utterance], weights: Weights, varied: bool
    ) -> Iterator[Scored]:
        """Only a lattice's search needs the weights."""
        rest, scorers = iter(utterances), self.own
        first = next(rest)
        if isinstance(first, Lattice) and has_pieces(" ".join(first.words)):
            warn(
                "a lattice's search scores pieces of words one by one, and may miss the best "
                "path. Give n-best lists instead, or raise --lattice-paths.",
                first.path,
            )
        job = (DocumentsJob if self.recordings else RescoringJob)(
            [scorer.raw for scorer in scorers],
            [scorer.case for scorer in scorers],
            self._lattice_search(weights, varied) if isinstance(first, Lattice) else None,
        )
        runner, order = runner_of(self.workers), self.recordings and OrderCheck(self.recordings)
        models = [scorer.model for scorer in scorers]
        pieces = runner.cut(chain([first], rest), lambda each: each.size)
        for piece, answer in runner.map(job, models, ((piece, piece) for piece in pieces)):
            for scorer, mismatch in zip(scorers, answer.mismatches, strict=True):
                if mismatch and not scorer.mismatch:
                    scorer.mismatch = mismatch
                    warn(f"{scorer.name} {mismatch}.")
            for utterance, paths, rows in zip(piece, answer.paths, answer.features, strict=True):
                if order:
                    order.see(utterance)
                yield Scored(utterance, _as_list(utterance, paths), rows, defaultdict(dict))
        if order:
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
    lattice_search: tuple[Any, ...] | None  # weights, pruning, `varied`, and any hot words
    with_features: bool = field(default=True, init=False)  # a setting that part files hold

    def run(self, models: Models, piece: list[Utterance], threads: int) -> Answer:
        settings = zip(models, self.raw, self.case, strict=True)
        scorers = [Scorer(model, "", raw, case) for model, raw, case in settings]

        paths: list[list[Hypothesis]] = [[] for _ in piece]
        if self.lattice_search:
            weights, pruning, varied, *phrases = self.lattice_search
            hotwords = Hotwords(*phrases) if phrases else None
            search = scorers, Weights(*weights), pruning, varied, hotwords
            paths = map_in_threads(
                lambda each: best_paths(each, *search) if isinstance(each, Lattice) else [],
                piece,
                threads,
            )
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
