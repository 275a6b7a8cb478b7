"""A cache over a document: its earlier words help to predict its later ones, new words too.

The core counts several estimates in the document's latest tokens. Two gates, each a softmax over
features of those counts, say how far to trust them:

    P(w)  = λ₀ · P_model(w) · S(w)  +  Σ λᵢ · estimateᵢ(w)
    S(w)  = μ₀ · P_speller(w)  +  Σ μᵢ · estimateᵢ(w | unknown)     or 1, if w is known

So the model says when an unknown word is due, and the document which one it is. A document's first
sentence keeps the model's own scores.
"""

import copy
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slm._core.arrays import Doubles, Floats, Ids
from slm._core.ngram import DOCUMENT_WINDOW, DocumentCounts
from slm.data.blocks import TextBlock
from slm.data.text.vocabulary import END_ID, UNKNOWN_ID
from slm.lm.base import CompositeModel, LanguageModel, Scores
from slm.lm.cache import CacheModel

_END = ""  # of a sentence, among a document's words; no token is spelled so
_RANGES = 3  # the first estimates; the others are from matches of the last words

Places = NDArray[np.intp]

# (gate, feature, estimate). They suit several corpora roughly, and a fit starts from them.
# fmt: off
DEFAULT_WEIGHTS = np.array([
    [  # λ
        [-2.9, -3.1, -3.2, -6.6, -6.2, -4.4, -2.7],  # bias
        [ 0.0, -0.2, -0.2,  0.3,  1.2,  0.8, -1.0],  # log of its count
        [ 0.4,  1.1,  0.2,  1.2,  3.4,  2.3,  1.0],  # steadiness
        [ 2.0,  2.2,  0.7,  0.2,  0.0,  1.0,  0.2],  # its share of unknown words
        [-0.7,  0.2,  0.4, -0.2,  0.0,  0.8,  0.0],  # a longer match exists
        [ 0.1,  0.3,  1.1,  0.2, -0.1,  0.4,  0.2],  # the last word is unknown
        [ 0.4,  1.1,  0.2,  3.9,  2.0,  0.6,  0.4],  # the rate of repeats
        [ 0.1,  0.0, -0.1,  0.3,  0.2,  0.2, -0.1],  # log of the last word's count
        [ 0.4, -0.2,  0.0,  1.2,  0.8,  1.4,  0.9],  # that word's steadiness
    ],
    [  # μ
        [-3.0, -3.0, -3.1, -4.0, -3.4, -3.0, -3.0],
        [-0.2, -0.2, -0.1, -0.5,  0.1,  0.0,  0.0],
        [ 0.9,  0.4,  0.9, -0.3, -0.1,  0.0,  0.0],
        [-0.5, -0.1, -0.7, -0.3, -0.1,  0.0,  0.0],
        [ 0.3,  0.3,  0.4, -0.2,  0.0,  0.0,  0.0],
        [-0.4, -0.4, -0.8,  0.0,  0.0,  0.0,  0.0],
        [ 0.9,  0.4,  0.9, -0.7, -0.3,  0.0,  0.0],
        [ 0.2,  0.1,  0.0, -0.5, -0.8,  0.0,  0.0],
        [ 0.5,  0.2,  0.1, -0.3, -0.1,  0.0,  0.0],
    ],
], np.float32)
# fmt: on


class Evidence(NamedTuple):
    """What a document says of some tokens. The last axis is the tokens."""

    features: Doubles  # (feature, estimate, token)
    own: Doubles  # (estimate, token): the count of the token's word
    total: Doubles
    unknown: Doubles  # the count of all unknown words

    @classmethod
    def of(cls, tokens: "Tokens", positions: Ids, candidates: Ids) -> "Evidence":
        counts = DocumentCounts(tokens.words, len(tokens.numbers), tokens.unknown, tokens.starts)
        own, total, unknown, steady = np.moveaxis(counts.tally(positions, candidates), 0, -1)
        steadiness, matched = _share(steady, total), total[_RANGES:] > 0
        features = (
            1.0,
            np.log(total + 0.1),
            steadiness,
            _share(unknown, total),
            np.vstack([matched[[0] * _RANGES], matched[1:], np.zeros(len(positions))]),  # longer
            tokens.unknown[positions - 1],
            steadiness[0],  # the rate of repeats
            np.log(total[_RANGES] + 0.1),  # how common the last word is
            steadiness[_RANGES],  # and how sure of its follower
        )
        return cls(np.stack(np.broadcast_arrays(*features)), own, total, unknown)

    def selected(self, chosen: NDArray[Any]) -> "Evidence":
        return Evidence(*(np.ascontiguousarray(each[..., chosen]) for each in self))


class Mixed(NamedTuple):
    """The terms of P(w) and of S(w), each with the model's or the speller's first."""

    gate: Doubles  # λ: (1 + estimates, token)
    terms: Doubles  # their logarithms
    spelling_gate: Doubles  # μ, for the spelled tokens alone
    spelling_terms: Doubles
    closed: Doubles  # log P(w), or log P(<unk>) for an unknown word
    whole: Doubles


def mix(weights: NDArray[Any], evidence: Evidence, scores: Scores) -> Mixed:
    """In logarithms, since a long word's spelling can be too improbable for a float."""
    features, own, total, unknown = evidence
    spelling = np.zeros(len(own[0])) if scores.spelling is None else scores.spelling
    spelled = np.flatnonzero(spelling)
    gate = _gate(weights[0], features, total)
    own_gate = _gate(weights[1], features[..., spelled], unknown[:, spelled])
    terms = _log_terms(gate, scores.closed, np.where(scores.unknown, unknown, own), total)
    closed = _log_sum(terms)
    own, total, unknown = own[:, spelled], total[:, spelled], unknown[:, spelled]
    own_terms = _log_terms(own_gate, spelling[spelled], own, unknown)
    model = scores.closed[spelled] + _log_sum(own_terms)
    terms[:, spelled] = _log_terms(gate[:, spelled], model, own, total)
    whole = closed.copy()
    whole[spelled] = _log_sum(terms[:, spelled])
    return Mixed(gate, terms, own_gate, own_terms, closed, whole)


def _share(counts: Doubles, totals: Doubles) -> Doubles:
    return counts / np.where(totals > 0, totals, 1)


def _gate(weights: NDArray[Any], features: Doubles, totals: Doubles) -> Doubles:
    """Summed row by row, so that no bit depends on the number of tokens."""
    logits = sum(own[:, None] * feature for own, feature in zip(weights, features, strict=True))
    odds = np.vstack([np.ones(totals.shape[1]), np.exp(np.minimum(logits, 30)) * (totals > 0)])
    return odds / sum(odds)


def _log_terms(gate: Doubles, first: Doubles, counts: Doubles, totals: Doubles) -> Doubles:
    with np.errstate(divide="ignore"):
        return np.vstack([np.log(gate[0]) + first, np.log(gate[1:] * _share(counts, totals))])


def _log_sum(terms: Doubles) -> Doubles:
    most = np.maximum(terms.max(axis=0), np.finfo(float).min)
    with np.errstate(divide="ignore"):
        total: Doubles = most + np.log(sum(np.exp(terms - most)))
    return total


class Tokens(NamedTuple):
    """Running text of one or more documents, in numbers of its own."""

    numbers: dict[str, int]
    words: Ids
    unknown: Ids  # 1 or 0
    starts: Ids  # of each token's document

    @classmethod
    def empty(cls) -> "Tokens":
        return cls({_END: 0}, *np.zeros((3, 0), np.int32))

    def extended(self, words: Sequence[str], unknown: ArrayLike) -> "Tokens":
        """With more of its one document."""
        numbers = dict(self.numbers)
        added = np.array([numbers.setdefault(word, len(numbers)) for word in words], np.int32)
        flags = np.concatenate([self.unknown, np.asarray(unknown, np.int32)])
        return Tokens(numbers, np.concatenate([self.words, added]), flags, np.zeros_like(flags))

    def window(self) -> "Tokens":
        """All of its last document that can still matter."""
        first = max(len(self.words) - DOCUMENT_WINDOW, self.starts[-1])
        used, words = np.unique(self.words[first:], return_inverse=True)
        spellings = list(self.numbers)
        numbers = {spellings[number]: at for at, number in enumerate(used.tolist())}
        flags = self.unknown[first:].copy()
        return Tokens(numbers, words.astype(np.int32), flags, np.zeros_like(flags))


def _weights_of(model: LanguageModel) -> Floats:
    fitted = (cache.document_weights for cache in model.find(CacheModel))
    return next((weights for weights in fitted if weights is not None), DEFAULT_WEIGHTS)


def _running_words(block: TextBlock) -> list[str]:
    words: list[str] = np.array([_END, *block.words[1:]], object)[block.tokens].tolist()
    return words


class DocumentReader:
    """Turns the scores of sentences into those of documents, block after block.

    The sentences may have been scored anywhere, so the result depends on no thread or cluster.
    """

    def __init__(self, model: LanguageModel) -> None:
        self._weights = _weights_of(model)
        self._past, self._document = Tokens.empty(), -1

    def evidence(self, block: TextBlock, unknown: NDArray[np.bool_]) -> tuple[Evidence, Places]:
        """Moves on past the block. Gives its tokens that follow a sentence of their document.

        A sentence with no words is passed over.
        """
        places = np.flatnonzero((block.lengths > 1).repeat(block.lengths))
        block, first = block.without_empty_sentences(), len(self._past.words)
        tokens = self._past.extended(_running_words(block), unknown[places])
        is_first = np.diff(block.documents, prepend=self._document) != 0
        starts = np.maximum.accumulate(is_first * (first + block.ends - block.lengths))
        tokens.starts[first:] = starts.repeat(block.lengths)
        if block:
            self._past, self._document = tokens.window(), int(block.documents[-1])
        later = np.flatnonzero(~is_first.repeat(block.lengths))
        positions = (first + later).astype(np.int32)
        return Evidence.of(tokens, positions, positions), places[later]

    def rescore(self, block: TextBlock, scores: Scores) -> Scores:
        """`scores` are the model's own."""
        evidence, places = self.evidence(block, scores.unknown)
        *_, closed, whole = mix(self._weights, evidence, scores.at(places))
        logprobs, spelling = scores.logprobs.copy(), copy.copy(scores.spelling)
        logprobs[places] = whole
        if spelling is not None:
            spelling[places] = whole - closed
        return Scores(logprobs, scores.unknown, scores.orders, spelling)


State = tuple[Any, tuple[str, ...]]  # the wrapped model's, and the sentence so far


class DocumentModel(CompositeModel):
    """A model whose every sentence comes next in one document, as rival hypotheses do."""

    KIND = "document"

    def __init__(self, model: LanguageModel, past: Tokens) -> None:
        super().__init__([model])
        self._weights, self._past = _weights_of(model), past

    @property
    def method(self) -> str:
        return f"{self.members[0].method}|documents:yes"

    def start(self) -> State:
        return self.members[0].start(), ()

    def advance(self, state: State, word: str) -> tuple[State, float]:
        inner, logprob = self.members[0].advance(state[0], word)
        return (inner, (*state[1], word)), self._logprob(state[1], word, logprob)

    def finish(self, state: State) -> float:
        return self._logprob(state[1], _END, self.members[0].finish(state[0]))

    def _logprob(self, before: Sequence[str], word: str, logprob: float) -> float:
        tokens = _followed(self._past, self, [*before, word])
        at = np.array([len(tokens.words) - 1], np.int32)
        spelling = np.array([self.spelling(word) if word else 0.0])
        scores = Scores(np.array([logprob]), tokens.unknown[at] > 0, None, spelling)
        return float(mix(self._weights, Evidence.of(tokens, at, at), scores).whole[0])

    def from_members(self, block: TextBlock, scores: Sequence[Scores]) -> Scores:
        (own,), parts = scores, []
        for words in block.sentences():
            tokens = _followed(self._past, self, [*words, _END])
            positions = np.arange(len(self._past.words), len(tokens.words), dtype=np.int32)
            parts.append(Evidence.of(tokens, positions, positions))
        if not parts:
            return own
        evidence = Evidence(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))
        *_, closed, whole = mix(self._weights, evidence, own)
        spelling = None if own.spelling is None else whole - closed
        return Scores(whole, own.unknown, own.orders, spelling)

    def distribution(self, state: State) -> Doubles:
        return self._next(state)[0]

    def next_words(self, state: State) -> list[tuple[str, float]]:
        """With a speller, the document's new words are listed apart from the rest of `<unk>`."""
        probabilities, new = self._next(state)
        probabilities[UNKNOWN_ID - END_ID] -= sum(new.values())
        words = zip(self.vocabulary.symbols[END_ID:], probabilities.tolist(), strict=True)
        return sorted([*words, *new.items()], key=lambda each: -each[1])

    def _next(self, state: State) -> tuple[Doubles, dict[str, float]]:
        """The probability of each outcome, and of each new word of the document."""
        base = self.members[0].distribution(state[0])
        tokens = _followed(self._past, self, [*state[1], _END])
        now, words = len(tokens.words) - 1, list(tokens.numbers)
        latest = np.zeros(len(words), np.int32)
        np.maximum.at(latest, tokens.words[:now], np.arange(now, dtype=np.int32))
        evidence = Evidence.of(tokens, np.full(len(words), now, np.int32), latest)
        outcomes = np.array([END_ID, *self.vocabulary.ids(words[1:])]) - END_ID
        spelling = np.array([0.0, *map(self.spelling, words[1:])])
        with np.errstate(divide="ignore"):
            logprobs = np.log(base[outcomes]) + spelling
        scores = Scores(logprobs, outcomes == UNKNOWN_ID - END_ID, None, spelling)
        mixed = mix(self._weights, evidence, scores)
        probabilities = mixed.gate[0, 0] * base
        probabilities[outcomes] = np.exp(mixed.closed)
        new = {words[at]: math.exp(mixed.whole[at]) for at in np.flatnonzero(spelling)}
        return probabilities, new


def _followed(past: Tokens, model: LanguageModel, words: Sequence[str]) -> Tokens:
    return past.extended(words, [bool(word) and not model.knows(word) for word in words])


def following(model: LanguageModel, sentences: Iterable[Sequence[str]]) -> LanguageModel:
    """The model of what follows these sentences in a document. `model` may be such a one itself."""
    words = [word for sentence in sentences if sentence for word in (*sentence, _END)]
    if not words:
        return model
    if isinstance(model, DocumentModel):
        return DocumentModel(model.members[0], _followed(model._past, model, words).window())
    return DocumentModel(model, _followed(Tokens.empty(), model, words).window())
