"""Line search beside a grid, and tuning on lists whose best weights are known."""

import random
from math import nan

import numpy as np
import pytest

from slm.tasks.rescoring.lattice import Lattice
from slm.tasks.rescoring.mert import ErrorCount, minimise_errors
from slm.tasks.rescoring.metrics import ErrorRate
from slm.tasks.rescoring.nbest import NBest
from slm.tasks.rescoring.rescorer import Rescorer
from slm.tasks.rescoring.scorer import Scorer
from slm.tasks.rescoring.tuning import tune
from slm.tasks.rescoring.weights import UNKNOWN_SHARE, Weights
from slm.tasks.wer.errors import Reference
from slm.tasks.wer.word_graph import WordGraph
from tests.tasks.rescoring.models import random_trigram
from tests.tasks.rescoring.test_lattices import all_paths, random_arcs

FREE = Weights((nan,), (nan,), nan, nan)
TRUE = Weights((2.0,), (-3.0,), 1.5, 0.5)


def planted(scale=1.0, noise=0.0, lists=400):
    """Lists in which the winner under TRUE has no errors, and every other has one."""
    rng = np.random.default_rng(0)
    features = [rng.normal(size=(rng.integers(1, 9), 5)) for _ in range(lists)]
    totals = [each @ TRUE.vector + rng.normal(0, noise, len(each)) for each in features]
    errors = [(each < each.max()).astype(int).tolist() for each in totals]
    return [each * [scale, scale, 1, 1, 1] for each in features], errors


def fitted(count, given=FREE):
    return minimise_errors(count, given, given.with_defaults(0.3), seed=1)


def test_the_line_search_is_exact_even_with_ties():
    rng = np.random.default_rng(1)
    features = [rng.integers(-3, 4, (rng.integers(1, 12), 5)).astype(float) for _ in range(40)]
    errors = [rng.integers(0, 5, len(each)) for each in features]
    count = ErrorCount(features, errors)
    for _ in range(10):
        start, direction = rng.integers(-2, 3, (2, 5)).astype(float)
        steps = count.line_search(start, direction, -4, 5)
        for t in rng.uniform(-4, 5, 30):
            winners = [(each @ start + t * (each @ direction)).argmax() for each in features]
            expected = sum(each[winner] for each, winner in zip(errors, winners, strict=True))
            assert steps.errors[np.searchsorted(steps.edges, t) - 1] == expected


@pytest.mark.parametrize("scale", [0.001, 1000])
def test_planted_weights_are_found_at_any_scale_of_first_pass(scale):
    count = ErrorCount(*planted(scale))
    weights = fitted(count)
    assert count.errors(weights.vector) <= 2
    assert weights.vector / [1, 1, scale, scale, scale] == pytest.approx(TRUE.vector, rel=0.3)


def test_noisy_tuning_repeats_and_does_as_well_as_the_true_weights():
    count = ErrorCount(*planted(noise=2))
    weights = fitted(count)
    assert weights == fitted(count)
    assert count.errors(weights.vector) <= count.errors(TRUE.vector)


def test_given_weights_stay_and_a_harmful_model_gets_no_negative_weight():
    features, errors = planted()
    count = ErrorCount([each * [1, 1, 1, -1, 1] for each in features], errors)
    weights = fitted(count, Weights((nan,), (-3.0,), 1.5, nan))
    assert (weights.word_penalty, weights.unknown_penalties) == (1.5, (-3.0,))
    assert 0 <= weights.lm_weights[0] < 0.5


def test_weights_that_the_data_say_nothing_of_keep_their_defaults():
    features, errors = planted()
    weights = fitted(ErrorCount([each * [1, 0, 0, 1, 0] for each in features], errors))
    assert (weights.old_lm_weight, weights.word_penalty) == (1, 0)
    assert weights.unknown_penalties[0] == pytest.approx(weights.lm_weights[0] * UNKNOWN_SHARE)


@pytest.mark.parametrize("as_lattices", [False, True])
def test_tuning_scores_a_list_once_and_reports_what_rescoring_gives(as_lattices, monkeypatch):
    rng, scorer = random.Random(4), Scorer(random_trigram(), "")
    graphs = {f"u{n}": random_arcs(rng) for n in range(12)}
    lists = [NBest(name, all_paths(arcs), "") for name, arcs in graphs.items()]
    lattices = [Lattice.of(name, "", 1.0, arcs) for name, arcs in graphs.items()]
    rescorer = Rescorer([scorer])
    said = [each.winner.text for _, each in rescorer.rescore(lists, TRUE._replace(word_penalty=4))]
    scored, score = [], Scorer.score
    monkeypatch.setattr(Scorer, "score", lambda *all: scored.extend(all[1]) or score(*all))
    utterances = lattices if as_lattices else lists
    dev = [(u, [Reference(WordGraph.of(text))]) for u, text in zip(utterances, said, strict=True)]
    tuned = tune(rescorer, dev, ErrorRate(), FREE, FREE.with_defaults(0.3), seed=1)
    assert as_lattices or len(scored) == sum(len(nbest.hypotheses) for nbest in lists)
    assert tuned.score == 0 < tuned.first_pass
    assert [each.winner.text for _, each in rescorer.rescore(utterances, tuned.weights)] == said
