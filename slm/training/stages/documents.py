"""Fits how far a document's earlier words are to be trusted, on held-out text in its order."""

import numpy as np

from slm._core.arrays import Doubles, Floats
from slm.lm.base import LanguageModel, Scores
from slm.lm.cache import CacheModel
from slm.lm.documents import DEFAULT_WEIGHTS, DocumentReader, Evidence, mix
from slm.training.resolve import RunSettings
from slm.training.stage import Run, Stage

_MOST_TOKENS = 60_000
_MOST_STEPS = 40
_PRIOR_PRECISION = 2.0  # so that a small held-out text leaves the weights near the usual ones


class FitDocuments(Stage[LanguageModel]):
    name = "documents"

    def describe(self, settings: RunSettings) -> str:
        return "the weights of earlier sentences' words, on held-out text"

    def run(self, model: LanguageModel, run: Run) -> LanguageModel:
        text = run.held_out.selected(run.held_out.ends - run.held_out.lengths < _MOST_TOKENS)
        scores = run.score(model).at(np.arange(len(text.tokens)))
        evidence, places = DocumentReader(model).evidence(text, scores.unknown)
        weights = fit_documents(evidence, scores.at(places))
        next(model.find(CacheModel)).document_weights = weights
        return model


def fit_documents(evidence: Evidence, scores: Scores, start: Floats = DEFAULT_WEIGHTS) -> Floats:
    """By the whole probability of each word."""
    from scipy.optimize import minimize

    spelled = np.flatnonzero([] if scores.spelling is None else scores.spelling)
    features = evidence.features, evidence.selected(spelled).features

    def loss_and_gradient(flat: Doubles) -> tuple[float, Doubles]:
        mixed = mix(flat.reshape(start.shape), evidence, scores)
        # The slope of a logit is its share of the gate, less its share of the word's probability.
        shares = np.exp(mixed.terms - mixed.whole)
        within = np.exp(mixed.spelling_terms - np.logaddexp.reduce(mixed.spelling_terms))
        slopes = mixed.gate - shares, shares[0, spelled] * (mixed.spelling_gate - within)
        # Not by BLAS, whose sums depend on its threads.
        gradient = [
            np.einsum("fet,et->fe", *each)
            for each in zip(features, (s[1:] for s in slopes), strict=True)
        ]
        moved = flat - start.ravel()
        loss = -mixed.whole.sum() + _PRIOR_PRECISION / 2 * np.square(moved).sum()
        return loss, np.ravel(gradient) + _PRIOR_PRECISION * moved

    options = {"maxiter": _MOST_STEPS, "ftol": 1e-6}
    found = minimize(
        loss_and_gradient, start.ravel().astype(float), jac=True, method="L-BFGS-B", options=options
    )
    return np.array(found.x.round(3).reshape(start.shape), np.float32)
