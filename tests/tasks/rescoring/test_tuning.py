"""Line search beside a grid, and tuning on lists whose best weights are known."""

import random

import numpy as np
import pytest

from slm.tasks.rescoring.error_surface import ErrorSurface
from slm.tasks.rescoring.lattice import Lattice
from slm.tasks.rescoring.lists import NBest
from slm.tasks.rescoring.minimiser import minimise_errors
from slm.tasks.rescoring.rescorer import Rescorer
from slm.tasks.rescoring.scoring import Judge
from slm.tasks.rescoring.tuning import tune
from slm.tasks.rescoring.weights import UNKNOWN_SHARE, Choices, Weights
from slm.tasks.wer.transcripts import References, Transcript
from tests.tasks.rescoring.models import random_trigram
from tests.tasks.rescoring.test_lattices import all_paths, random_arcs

FREE = Choices([None], [None])
TRUE = Weights((2.0,), (-3.0,), 1.5, 0.5)


def planted(scale=1.0, noise=0.0, lists=400):
    """Lists in which the winner under TRUE has no errors, and every other has one."""
    rng = np.random.default_rng(0)
    features = [rng.normal(size=(rng.integers(1, 9), 5)) for _ in range(lists)]
    totals = [each @ TRUE.vector + rng.normal(0, noise, len(each)) for each in features]
    errors = [(each < each.max()).astype(int).tolist() for each in totals]
    return [each * [scale, scale, 1, 1, 1] for each in features], errors


def fitted(surface, choices=FREE):
    return minimise_errors(surface, choices, choices.with_defaults(0.3), seed=1)


def test_the_line_search_is_exact_even_with_ties():
    rng = np.random.default_rng(1)
    features = [rng.integers(-3, 4, (rng.integers(1, 12), 5)).astype(float) for _ in range(40)]
    errors = [rng.integers(0, 5, len(each)) for each in features]
    surface = ErrorSurface(features, errors)
    for _ in range(10):
        start, direction = rng.integers(-2, 3, (2, 5)).astype(float)
        steps = surface.along(start, direction, -4, 5)
        for t in rng.uniform(-4, 5, 30):
            winners = [(each @ start + t * (each @ direction)).argmax() for each in features]
            expected = sum(each[winner] for each, winner in zip(errors, winners, strict=True))
            assert steps.errors[np.searchsorted(steps.edges, t) - 1] == expected


@pytest.mark.parametrize("scale", [0.001, 1, 1000])
def test_planted_weights_are_found_at_any_scale_of_first_pass(scale):
    surface = ErrorSurface(*planted(scale))
    weights = fitted(surface)
    assert surface.errors(weights.vector) <= 2
    assert weights.vector / [1, 1, scale, scale, scale] == pytest.approx(TRUE.vector, rel=0.3)


def test_noisy_tuning_repeats_and_does_as_well_as_the_true_weights():
    surface = ErrorSurface(*planted(noise=2))
    weights = fitted(surface)
    assert weights == fitted(surface)
    assert surface.errors(weights.vector) <= surface.errors(TRUE.vector)


def test_given_weights_stay_and_a_harmful_model_gets_no_negative_weight():
    features, errors = planted()
    surface = ErrorSurface([each * [1, 1, 1, -1, 1] for each in features], errors)
    weights = fitted(surface, Choices([None], [-3.0], word_penalty=1.5))
    assert (weights.word_penalty, weights.unknown_penalties) == (1.5, (-3.0,))
    assert 0 <= weights.lm_weights[0] < 0.5


def test_weights_that_the_data_say_nothing_of_keep_their_defaults():
    features, errors = planted()
    weights = fitted(ErrorSurface([each * [1, 0, 0, 1, 0] for each in features], errors))
    assert (weights.old_lm_weight, weights.word_penalty) == (1, 0)
    assert weights.unknown_penalties[0] == pytest.approx(weights.lm_weights[0] * UNKNOWN_SHARE)


@pytest.mark.parametrize("as_lattices", [False, True])
def test_tuning_scores_each_hypothesis_once_and_reports_what_rescoring_gives(
    as_lattices, monkeypatch
):
    rng, judge = random.Random(4), Judge(random_trigram(), "")
    graphs = {f"u{n}": random_arcs(rng) for n in range(25)}
    lists = [NBest(name, all_paths(arcs), "") for name, arcs in graphs.items()]
    lattices = [Lattice.of(name, "", 1.0, arcs) for name, arcs in graphs.items()]
    rescorer = Rescorer([judge])
    said = [each.winner.text for _, each in rescorer.rescore(lists, TRUE._replace(word_penalty=4))]
    references = References(Transcript(*pair, "", 1) for pair in zip(graphs, said, strict=True))
    scored, score = [], Judge.score
    monkeypatch.setattr(Judge, "score", lambda *all: scored.extend(all[1]) or score(*all))
    utterances = lattices if as_lattices else lists
    tuned = tune(rescorer, utterances, references, FREE, seed=1)
    assert 0 < len(scored) <= sum(len(nbest.hypotheses) for nbest in lists)
    assert tuned.wer == 0 < tuned.wer_first_pass
    assert [each.winner.text for _, each in rescorer.rescore(utterances, tuned.weights)] == said
