"""Fits the weights to a development set, for the lowest word error rate."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from slm._core.arrays import Doubles
from slm.tasks.rescoring.error_surface import ErrorSurface
from slm.tasks.rescoring.lattice import Lattice, Utterance, with_default_lm_weight
from slm.tasks.rescoring.lists import Hypothesis, NBest
from slm.tasks.rescoring.minimiser import minimise_errors
from slm.tasks.rescoring.report import errors_of
from slm.tasks.rescoring.rescorer import Rescorer
from slm.tasks.rescoring.weights import FIXED, OLD_LM, Choices, Weights, weighted
from slm.tasks.wer.errors import Reference, WordErrors
from slm.tasks.wer.transcripts import References

_LATTICE_ROUNDS = 4


class Tuned(NamedTuple):
    weights: Weights
    wer: float
    wer_first_pass: float


class _Pool:
    """The hypotheses of one utterance that have been met so far."""

    def __init__(self, reference: Reference) -> None:
        self.reference = reference
        self.places: dict[Hypothesis, int] = {}
        self.rows: list[Doubles] = []
        self.errors: list[WordErrors] = []

    def unmet(self, nbest: NBest) -> NBest:
        new = (each for each in _bare(nbest) if each not in self.places)
        return nbest._replace(hypotheses=list(dict.fromkeys(new)))

    def add(self, nbest: NBest, features: Doubles) -> None:
        for hypothesis, row in zip(nbest.hypotheses, features, strict=True):
            self.places[hypothesis] = len(self.rows)
            self.rows.append(row)
            self.errors.append(errors_of(hypothesis, self.reference))

    def errors_of_winner(self, among: Iterable[Hypothesis], weights: Weights) -> WordErrors:
        places = [self.places[hypothesis] for hypothesis in among]
        totals = weighted(np.array([self.rows[place] for place in places]), weights.vector)
        return self.errors[places[totals.argmax()]]


def tune(
    rescorer: Rescorer,
    utterances: Sequence[Utterance],
    references: References,
    choices: Choices,
    seed: int,
    progress: Callable[[str], None] = lambda message: None,
) -> Tuned:
    """Each hypothesis is scored once.

    A lattice's are drawn by searching it, again with each better set of weights.
    """
    pools = [_Pool(references.take(utterance.id)) for utterance in utterances]
    references.check_all_taken()

    def wer_with(weights: Weights) -> float:
        drawn = []
        for pool, nbest in zip(pools, rescorer.lists(utterances, weights), strict=True):
            drawn.append((pool, nbest))
            progress(f"Tuning: searched {len(drawn):,} of {len(pools):,} utterances")
        _score_unmet(rescorer, drawn, progress)
        winners = [pool.errors_of_winner(_bare(nbest), weights) for pool, nbest in drawn]
        return WordErrors.total(winners).wer

    unchanged = np.zeros(len(choices.given))
    unchanged[[FIXED, OLD_LM]] = 1
    first_pass = Weights.of(unchanged)
    wer_first_pass = wer_with(first_pass)
    weights = choices.with_defaults(with_default_lm_weight(utterances)[0])
    tried = [Tuned(weights, wer_with(weights), wer_first_pass)]
    if choices.over(first_pass) == first_pass:
        tried.insert(0, Tuned(first_pass, wer_first_pass, wer_first_pass))
    for _ in range(_LATTICE_ROUNDS if isinstance(utterances[0], Lattice) else 1):
        surface = ErrorSurface(
            [np.array(pool.rows) for pool in pools],
            [[each.errors for each in pool.errors] for pool in pools],
        )
        before, weights = weights, minimise_errors(surface, choices, weights, seed)
        if weights == before:
            break
        tried.append(Tuned(weights, wer_with(weights), wer_first_pass))
    return min(reversed(tried), key=lambda each: each.wer)


def _bare(nbest: NBest) -> list[Hypothesis]:
    return [Hypothesis(each.text, each.score, each.old_lm) for each in nbest.hypotheses]


def _score_unmet(
    rescorer: Rescorer, drawn: Iterable[tuple[_Pool, NBest]], progress: Callable[[str], None]
) -> None:
    unmet = [(pool, new) for pool, nbest in drawn if (new := pool.unmet(nbest)).hypotheses]
    features = rescorer.features(nbest for _, nbest in unmet)
    for done, ((pool, nbest), rows) in enumerate(zip(unmet, features, strict=True), 1):
        pool.add(nbest, rows)
        progress(f"Tuning: scored {done:,} of {len(unmet):,} utterances")
