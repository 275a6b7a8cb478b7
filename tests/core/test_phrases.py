"""A tree encoder as the predictor's context: in the search, and in training."""

import math
from dataclasses import replace

import numpy as np
import pytest

from slm._core.kernels import ThreadPool
from slm._core.search import Derivations
from slm.data.blocks import TextBlock
from slm.lm.structured import SECOND_STAGE
from slm.nn.backpropagation import Backpropagation
from slm.nn.encoder import CELLS
from slm.nn.parameters import Parameters
from slm.training.examples import LEADING_IDS, Examples
from slm.training.stages.second_stage import Beams, find_beams
from tests.oracles import exhaustive_search
from tests.oracles import network as plain
from tests.tiny import random_model, random_sentences

POOR_CONTEXTS = ("1H", "2H", "2H")


@pytest.mark.parametrize("cell", CELLS)
def test_unpruned_search_keeps_apart_what_only_the_encoder_tells_apart(cell):
    model = random_model(("1W", "1W", "1L"), encoder=cell).with_search(100_000, math.inf)
    words = ["w1", "w0", "w4"]
    logprobs, _ = exhaustive_search.search(model, words)
    np.testing.assert_allclose(model.score([words], 1)[0], logprobs, atol=1e-5)


@pytest.mark.parametrize("cell", CELLS)
def test_pruned_search_merges_and_keeps_the_likelier_parses_vectors(cell):
    def visible(hypothesis):
        return tuple((phrase.word, phrase.label) for phrase in hypothesis.stack)

    model = random_model(POOR_CONTEXTS, encoder=cell).with_search(4, 8)
    for words in random_sentences(model, 6, 10):
        logprobs, _ = exhaustive_search.search(model, words, 4, 8, visible)
        np.testing.assert_allclose(model.score([words], 1)[0], logprobs, atol=1e-4)


@pytest.mark.parametrize("staged", [False, True])
def test_no_score_depends_on_what_the_thread_did_before(staged):
    """There are enough phrases here for the remembered ones to be dropped several times."""
    model = random_model(encoder="wnn", words=40)
    if staged:
        other = random_model(encoder="benn", words=40, seed=1).components["predictor"]
        model = replace(model, components={**model.components, SECOND_STAGE: other})
    starts = random_sentences(model, 20, 60)
    sentences = [start + end for start in starts for end in random_sentences(model, 3, 40, 1)]
    alone = [model.with_search(None, None).score([words], 1)[0].tolist() for words in sentences]
    for threads in (1, 2):
        assert [each.tolist() for each in model.score(sentences, threads)] == alone
    states, stepped = [model.start()] * len(sentences), [[] for _ in sentences]
    for position in range(max(map(len, sentences))):
        model.score(sentences[:1], 1)
        for at, words in enumerate(sentences):
            if position < len(words):
                states[at], logprob = model.advance(states[at], words[position])
                stepped[at].append(logprob)
    assert [[*each, model.finish(end)] for each, end in zip(stepped, states, strict=True)] == alone


def parsed_events(model, sentences, count):
    """The predictor's events, from each sentence's best parses."""
    derivations = Derivations(model.inventory.table)
    for words, parses in zip(sentences, model.parse(sentences, count, 1), strict=True):
        numbered = [(model.inventory.encode(steps), 1 / len(parses)) for steps, _ in parses]
        derivations.add(len(words), numbered)
    ids = [*LEADING_IDS, *(each for words in sentences for each in model.vocabulary.ids(words))]
    order = np.arange(len(sentences), dtype=np.int32)[::-1].copy()
    reader = model.components["predictor"].reader()
    return Examples(derivations, np.array(ids, np.int32)).events("predictor", reader, order)


@pytest.mark.parametrize("cell", CELLS)
def test_training_reads_the_vectors_that_the_search_does(cell):
    model = random_model(encoder=cell).with_search(1, 0)
    sentences = random_sentences(model, 10, 15)
    events = parsed_events(model, sentences, 1)
    loss = Backpropagation(model.components["predictor"], ThreadPool(2)).loss(events)
    assert len(events.phrases) > 10
    assert -loss == pytest.approx(np.concatenate(model.score(sentences, 1)).sum(), abs=1e-3)


@pytest.mark.parametrize("cell", CELLS)
def test_gradients_through_shared_trees_agree_with_finite_differences(cell):
    model = random_model(POOR_CONTEXTS, activation="sigmoid", encoder=cell)
    network = model.components["predictor"]
    events = parsed_events(model, [["w0", "w1", "w2", "w3", "w1"], [], ["w2", "w2"]], 4)
    gradients = Parameters(network.parameters.shapes)
    Backpropagation(network, ThreadPool(2)).loss(events, gradients)
    random = np.random.default_rng(0)
    values = {name: array.astype(float) for name, array in network.parameters.items()}
    for name, array in values.items():
        direction = random.normal(size=array.shape)
        above, below = (
            plain.loss(network, events, {**values, name: array + step * direction})
            for step in (1e-6, -1e-6)
        )
        assert gradients[name].any()
        slope = (gradients[name] * direction).sum()
        assert slope == pytest.approx((above - below) / 2e-6, abs=1e-4), name


def test_the_second_stages_loss_is_what_perplexity_measures():
    model = random_model(encoder="wnn")
    sentences = random_sentences(model, 6, 12)
    beams = Beams.joined(find_beams(model, TextBlock.of(sentences).ids(model.vocabulary), 0, 2))
    _, loss = beams.posterior(Backpropagation(model.components["predictor"], ThreadPool(1)))
    assert -loss == pytest.approx(np.concatenate(model.score(sentences, 1)).sum(), abs=1e-3)
