"""Fits how likely a sentence is to repeat its words, beyond what a model already expects."""

from typing import NamedTuple

import numpy as np

from slm._core.arrays import Doubles, Floats, Ids
from slm._core.kernels import ThreadPool
from slm._core.ngram import USUAL_WEIGHTS, list_offers

_MOST_TOKENS = 60_000
_PRIOR_PRECISION = 2.0  # so that a small held-out text leaves the weights near the usual ones
_MOST_STEPS = 12
_HALVINGS = 8
_TOLERANCE = 1e-5  # nats a token


class _Point(NamedTuple):
    weights: Doubles
    loss: float
    shares: Doubles  # by offer: of all the probability at its position
    posteriors: Doubles  # by offer: of the probability of the word that came


def fit_repeats(text: Ids, logprobs: Doubles, thread_pool: ThreadPool) -> dict[str, float]:
    """By Newton's steps. The text must be held out: a model expects its own training text."""
    text, logprobs = text[:_MOST_TOKENS], logprobs[:_MOST_TOKENS]
    positions, words, features = list_offers(text, logprobs)
    came, usual = words == text[positions], np.array(list(USUAL_WEIGHTS.values()))

    def product(a: Floats | Doubles, b: Floats | Doubles) -> Doubles:
        """Not by BLAS, whose sums depend on its threads."""
        out = np.empty((len(a), b.shape[1]), np.float32)
        thread_pool.matmul(np.asarray(a, np.float32), np.asarray(b, np.float32), out)
        return out.astype(np.float64)

    def point(weights: Doubles) -> _Point:
        offers = np.exp(np.minimum(product(features, weights[:, None])[:, 0], 50))
        totals = 1 + np.bincount(positions, offers, len(text))
        own = np.exp(logprobs.clip(-500)) + np.bincount(positions, offers * came, len(text))
        loss = np.log(totals / own).sum() + _PRIOR_PRECISION / 2 * np.square(weights - usual).sum()
        return _Point(weights, loss, offers / totals[positions], offers * came / own[positions])

    best, firsts = point(usual), np.flatnonzero(np.diff(positions, prepend=-1))
    for _ in range(_MOST_STEPS):
        slope = product((best.shares - best.posteriors)[None], features)[0]
        slope += _PRIOR_PRECISION * (best.weights - usual)
        weighted = features * best.shares[:, None].astype(np.float32)
        means = np.add.reduceat(weighted, firsts) if len(firsts) else weighted
        curvature = product(features.T, weighted) - product(means.T, means)
        step = np.linalg.solve(curvature + _PRIOR_PRECISION * np.eye(len(usual)), slope)
        trials = (point(best.weights - 1.5 * step / 2**times) for times in range(_HALVINGS))
        before, best = best, next((each for each in trials if each.loss < best.loss), best)
        if before.loss - best.loss < _TOLERANCE * len(text):
            break
    return dict(zip(USUAL_WEIGHTS, best.weights.round(4).tolist(), strict=True))
