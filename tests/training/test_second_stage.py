from dataclasses import replace

import numpy as np
import pytest

from slm._core.kernels import ThreadPool
from slm.data.blocks import TextBlock
from slm.lm.storage import load_model, save_model
from slm.lm.structured import SECOND_STAGE
from slm.nn.backpropagation import Backpropagation
from slm.nn.layers import Events
from slm.nn.parameters import Parameters
from slm.training.stages.second_stage import Beams, find_beams
from tests.tiny import random_model, random_sentences
from tests.training.small import trained

MODEL = random_model(activation="sigmoid")
OTHER = random_model(activation="sigmoid", seed=1).components["predictor"]
STAGED = replace(MODEL, components={**MODEL.components, SECOND_STAGE: OTHER})
SENTENCES = random_sentences(MODEL, 6, 6)


def beams():
    return Beams.joined(find_beams(MODEL, TextBlock.of(SENTENCES).ids(MODEL.vocabulary), 0, 1))


def test_its_loss_is_what_perplexity_measures():
    for model, network in ((MODEL, MODEL.components["predictor"]), (STAGED, OTHER)):
        _, loss = beams().posterior(Backpropagation(network, ThreadPool(1)))
        assert -loss == pytest.approx(np.concatenate(model.score(SENTENCES, 1)).sum(), abs=1e-3)


def test_events_weighted_by_their_posteriors_give_that_losses_gradient():
    found, network = beams(), OTHER.copy()
    backpropagation = Backpropagation(network, ThreadPool(1))
    gradients = Parameters(network.parameters.shapes)
    weights, _ = found.posterior(backpropagation)
    backpropagation.loss(
        Events(found.contexts, found.outcomes, None, weights, found.phrases), gradients
    )
    direction = gradients.flat / np.linalg.norm(gradients.flat)
    losses = []
    for step in (0.01, -0.01):
        network.parameters.flat[:] = OTHER.parameters.flat + step * direction
        losses.append(found.posterior(backpropagation)[1])
    assert (losses[0] - losses[1]) / 0.02 == pytest.approx(gradients.flat @ direction, rel=0.01)


def test_it_gives_proper_probabilities_and_has_no_say_in_parsing(tmp_path):
    save_model(STAGED, tmp_path / "model")
    model, words = load_model(tmp_path / "model"), ["w1", "w2", "w0"]
    state, logprobs = model.start(), []
    for word in words:
        probabilities = dict(model.next_words(state))
        state, logprob = model.advance(state, word)
        assert sum(probabilities.values()) == pytest.approx(1, abs=1e-5)
        assert np.log(probabilities[word]) == pytest.approx(logprob, abs=1e-5)
        logprobs.append(logprob)
    assert [*logprobs, model.finish(state)] == model.score([words], 1)[0].tolist()
    assert model.parse([words], 5, 1) == MODEL.parse([words], 5, 1)


def test_it_is_kept_only_if_it_helps(files, tmp_path):
    flags = {"trees": files.more, "dev": files.dev, "init": str(tmp_path / "start")}
    before = trained(trees=files.more, dev=files.dev, output=flags["init"]).training["held_out_ppl"]
    better = trained(second_stage=True, **flags)
    assert SECOND_STAGE in better.components
    assert better.training["held_out_ppl"] < before
    spoiled = trained("predictor.weight_decay=100", second_stage=True, **flags)
    assert SECOND_STAGE not in spoiled.components
    assert spoiled.training["held_out_ppl"] == before
