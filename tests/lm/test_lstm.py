"""The LSTM against a plain LSTM: in scoring, in stepping and in training."""

import numpy as np
import pytest

from slm._core.kernels import ThreadPool
from slm.data.blocks import TextBlock
from slm.nn.backpropagation import Backpropagation
from slm.nn.layers import Dropout
from slm.nn.parameters import Parameters
from tests.oracles import lstm
from tests.tiny import random_lstm, random_sentences

pytestmark = pytest.mark.usefixtures("each_instruction_set")
SIZES = {"narrow": ({}, 1e-5), "wide": ({"words": 120, "hidden": 50, "word_width": 33}, 2e-3)}


def events(model, sentences):
    return model.network.events(TextBlock.of(sentences).ids(model.vocabulary))


def gradients_of(network, events, *dropout, threads=2):
    gradients = Parameters(network.parameters.shapes)
    return Backpropagation(network, ThreadPool(threads)).loss(
        events, gradients, *dropout
    ), gradients


@pytest.mark.parametrize("size", SIZES)
def test_scores_and_distributions_are_the_equations(size):
    model, tolerance = random_lstm(**SIZES[size][0]), SIZES[size][1]
    sentences = random_sentences(model, 8, 12)
    for words, scores in zip(sentences, model.score(sentences, 1), strict=True):
        ids = model.vocabulary.ids(words)
        np.testing.assert_allclose(scores, lstm.logprobs(model.network, ids), atol=tolerance)
        state = model.start()
        for word, expected in zip(
            [*words, "w0"], lstm.distributions(model.network, ids), strict=True
        ):
            probabilities = model.distribution(state)
            assert probabilities.sum() == pytest.approx(1, abs=1e-5)
            np.testing.assert_allclose(np.log(probabilities), expected, atol=2 * tolerance)
            state, _ = model.advance(state, word)


@pytest.mark.parametrize("size", SIZES)
def test_no_bit_depends_on_the_batch_the_threads_or_shared_prefixes(size):
    model = random_lstm(**SIZES[size][0])
    starts, ends = random_sentences(model, 40, 6), random_sentences(model, 6, 3, seed=1)
    sentences = [start + end for start in starts for end in [[], *ends]]

    def stepped(words):
        state = model.start()
        for word in words:
            state, logprob = model.advance(state, word)
            yield logprob
        yield model.finish(state)

    alone = [list(stepped(words)) for words in sentences]
    for threads in (1, 3):
        assert [each.tolist() for each in model.score(sentences, threads)] == alone
    reader, ids = model._reader(), TextBlock.of(sentences)
    places = ids.by_sentence(np.empty(len(ids.tokens)))
    reader.score(ids.by_sentence(ids.ids(model.vocabulary)), places)  # not sorted
    assert [each.tolist() for each in places] == alone


@pytest.mark.parametrize("size", SIZES)
def test_gradients_agree_with_finite_differences(size):
    model, tolerance = random_lstm(**SIZES[size][0]), SIZES[size][1]
    network, sentences = model.network, random_sentences(model, 7, 12)
    loss, gradients = gradients_of(network, events(model, sentences))

    def exact_loss(values):
        ids = map(model.vocabulary.ids, sentences)
        return -sum(lstm.logprobs(network, words, values).sum() for words in ids)

    values = {name: array.astype(float) for name, array in network.parameters.items()}
    assert loss == pytest.approx(exact_loss(values), rel=1e-4)
    for name, array in values.items():
        direction = np.random.default_rng(0).normal(size=array.shape)
        above, below = (exact_loss({**values, name: array + s * direction}) for s in (1e-6, -1e-6))
        error = (gradients[name] * direction).sum() - (above - below) / 2e-6
        assert abs(error) <= tolerance * np.linalg.norm(gradients[name]), name


def test_gradients_under_dropout_agree_with_finite_differences_on_any_threads():
    model, dropout = random_lstm(), Dropout(0.3, 0.4, 1, 2, 0.5)
    network, batch = model.network, events(model, random_sentences(model, 5, 8))
    _, gradients = gradients_of(network, batch, dropout)
    assert 0.3 < (gradients["recurrent_weights"] == 0).mean() < 0.7
    assert (gradients.flat == gradients_of(network, batch, dropout, threads=1)[1].flat).all()
    for name in ("word_vectors", "hidden_weights", "recurrent_weights"):
        length, losses = np.linalg.norm(gradients[name]), []
        for step in (0.02, -0.04):
            network.parameters[name] += step * gradients[name] / length
            losses.append(gradients_of(network, batch, dropout)[0])
        network.parameters[name] += 0.02 * gradients[name] / length
        assert (losses[0] - losses[1]) / 0.04 == pytest.approx(length, rel=0.01), name
