"""Fits how likely a sentence is to repeat its words, beyond what a model already expects."""

import numpy as np

from slm._core.arrays import Doubles, Ids
from slm._core.ngram import DEFAULT_CACHE_WEIGHTS, cache_entries
from slm.lm.base import LanguageModel
from slm.lm.cache import CacheModel
from slm.training.resolve import RunSettings
from slm.training.stage import Run, Stage

_MOST_TOKENS = 60_000
_PRIOR_PRECISION = 2.0  # so that a small held-out text leaves the weights near the usual ones


class FitCache(Stage[LanguageModel]):
    name = "cache"

    def describe(self, settings: RunSettings) -> str:
        return "the weights of recent words, on held-out text"

    def run(self, model: LanguageModel, run: Run) -> LanguageModel:
        text = run.held_out.ids(model.vocabulary)
        return CacheModel(model, fit_cache(text, run.score(model).closed))


def fit_cache(text: Ids, logprobs: Doubles) -> dict[str, float]:
    """The text must be held out: a model expects its own training text."""
    from scipy.optimize import minimize

    text, logprobs = text[:_MOST_TOKENS], logprobs[:_MOST_TOKENS]
    positions, words, features = cache_entries(text, logprobs)
    came, usual = words == text[positions], np.array(list(DEFAULT_CACHE_WEIGHTS.values()))
    features = np.ascontiguousarray(features.T, np.float64)
    own = np.exp(logprobs.clip(-500))

    def loss_and_gradient(weights: Doubles) -> tuple[float, Doubles]:
        # Not by BLAS, whose sums depend on its threads.
        masses = np.exp(np.minimum(np.einsum("f,fe->e", weights, features), 50))
        totals = 1 + np.bincount(positions, masses, len(text))
        right = own + np.bincount(positions, masses * came, len(text))
        slopes = masses * (1 / totals[positions] - came / right[positions])
        loss = (
            np.log(totals / right).sum() + _PRIOR_PRECISION / 2 * np.square(weights - usual).sum()
        )
        return loss, np.einsum("fe,e->f", features, slopes) + _PRIOR_PRECISION * (weights - usual)

    found = minimize(loss_and_gradient, usual, jac=True, method="L-BFGS-B", tol=1e-6)
    return dict(zip(DEFAULT_CACHE_WEIGHTS, found.x.round(4).tolist(), strict=True))
