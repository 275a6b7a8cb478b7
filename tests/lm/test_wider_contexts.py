"""Components that read signatures, an LSTM's output or, in parsing, the next words."""

from dataclasses import replace

import numpy as np
import pytest

from slm._core.kernels import ThreadPool
from slm.data.blocks import TextBlock
from slm.data.moves import MoveKind
from slm.io.errors import SlmError
from slm.lm.storage import load_model, save_model
from slm.lm.structured import LOOKAHEAD, ROLES, SearchSettings
from slm.nn.backpropagation import Backpropagation
from slm.training.examples import Examples
from tests.nn.test_backpropagation import loss_and_gradients
from tests.oracles import exhaustive_search as exhaustive
from tests.oracles import network as plain
from tests.tiny import random_model, random_sentences

SIGNATURES = ("a-ed", "a-")
OPTIONS = [
    {"signatures": SIGNATURES},
    {"lstm_units": 5},
    {"signatures": SIGNATURES, "lstm_units": 5},
]
UNPRUNED = SearchSettings(1000, 100.0, 12)


def scores(model, sentences, threads=1):
    return model.score_block(TextBlock.of(sentences), threads).logprobs


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("words", [["hunted", "w1"], ["w2", "cat"], ["TP53"], []])
def test_the_search_agrees_with_the_sum_over_every_parse(options, words):
    model = replace(random_model(**options), search=UNPRUNED)
    np.testing.assert_allclose(
        scores(model, [words]), exhaustive.search(model, words)[0], atol=2e-3
    )


@pytest.mark.parametrize("options", OPTIONS)
def test_blocks_threads_and_single_steps_agree_and_sum_to_one(options):
    model = random_model(**options)
    sentences, stepped = random_sentences(model, 60, 7), []
    for words in sentences:
        state = model.start()
        for word in words:
            assert model.distribution(state).sum() == pytest.approx(1, abs=1e-4)
            state, logprob = model.advance(state, word)
            stepped.append(logprob)
        stepped.append(model.finish(state))
    np.testing.assert_allclose(scores(model, sentences), stepped, atol=1e-4)
    np.testing.assert_array_equal(scores(model, sentences), scores(model, sentences, 2))


def test_a_signature_changes_what_follows_but_not_the_probability_of_unk():
    model = random_model(signatures=SIGNATURES)
    verb, noun = (scores(model, [[word, "w1"]]) for word in ("hunted", "cat"))
    assert verb[0] == noun[0]
    assert abs(verb[1] - noun[1]) > 1e-3


@pytest.mark.parametrize("role", ROLES)
def test_the_lstm_reads_each_event_s_own_prefix_and_has_the_right_gradient(role):
    model = random_model(lstm_units=3, activation="sigmoid", signatures=SIGNATURES)
    network, sentences = model.components[role], [["w1", "hunted", "w0"], ["w3"], ["w2", "w2"]]
    parses = [found[0].steps for found in model.parse(sentences, 1, 1)]
    examples = Examples.from_treebank(parses, model.vocabulary, model.inventory)
    order = np.array([2, 0, 1], np.int32)
    events = examples.with_text(examples.events(role, network.reader(), order), role, order)
    events = events.closed(network.outcomes)
    prefixes = []
    for steps in (parses[at] for at in order):
        ids = model.vocabulary.input_ids([step.word for step in steps])
        heads = 0
        for read, step in enumerate(steps):
            heads += 1 - sum(move.kind != MoveKind.UNARY for move in step.moves)
            # The null move is no event where nothing else is legal.
            choices = len(step.moves) + (heads > 1 or not step.moves)
            prefixes += [ids[: read + 1]] * choices if role == "constructor" else [ids[:read]]
        prefixes += [ids] * (role == "predictor")

    def loss(values):
        total = 0.0
        for row, prefix in zip(range(len(events.outcomes)), prefixes, strict=True):
            legal = None if events.legal is None else np.arange(*events.legal[row])
            logprobs = plain.logprobs(network, events.contexts[row], legal, values, prefix=prefix)
            total -= logprobs[events.outcomes[row]]
        return total

    values = {name: array.astype(float) for name, array in network.parameters.items()}
    assert Backpropagation(network, ThreadPool(1)).loss(events) == pytest.approx(loss(values), 1e-5)
    gradients, random = loss_and_gradients(network, events)[1], np.random.default_rng(0)
    for name, array in values.items():
        step = random.normal(0, 1e-6, array.shape)
        change = loss(values | {name: array + step}) - loss(values | {name: array - step})
        assert np.sum(gradients[name] * step) == pytest.approx(change / 2, abs=1e-10), name


def test_looking_ahead_changes_no_word_s_probability():
    model, without = random_model(lookahead=2), random_model()
    sentences = random_sentences(model, 30, 7)
    np.testing.assert_array_equal(scores(model, sentences), scores(without, sentences))


@pytest.mark.parametrize("options", [{}, OPTIONS[-1]])
def test_a_guided_parse_has_the_model_s_own_probability(options):
    model, words = random_model(lookahead=2, **options), ["w1", "hunted", "w0"]
    exact, (parses,) = exhaustive.search(model, words)[1], model.parse([words], 10, 1)
    logprobs = [parse.logprob for parse in parses]
    assert len({tuple(parse.steps) for parse in parses}) == len(parses) > 5
    assert logprobs == sorted(logprobs, reverse=True)
    np.testing.assert_allclose(logprobs, [exact[tuple(each.steps)] for each in parses], atol=2e-3)


def test_the_next_words_steer_the_first_word_s_tag():
    greedy = SearchSettings(1, 100.0, 1)

    def first_tags(model):
        sentences = [["w0", *rest] for rest in random_sentences(model, 60, 3)]
        return {found[0].steps[0].tag for found in model.parse(sentences, 1, 1)}

    def steered(lookahead):
        models = (random_model(lookahead=lookahead, seed=seed) for seed in range(10))
        return any(len(first_tags(replace(each, search=greedy))) > 1 for each in models)

    assert steered(2)
    assert not steered(0)


def test_all_of_it_is_stored(tmp_path):
    model = random_model(signatures=SIGNATURES, lstm_units=4, lookahead=2)
    save_model(model, tmp_path / "m.slm")
    loaded, sentences = load_model(tmp_path / "m.slm"), random_sentences(model, 20, 6)
    np.testing.assert_array_equal(scores(loaded, sentences), scores(model, sentences))
    assert loaded.parse(sentences, 3, 1) == model.parse(sentences, 3, 1)


def test_a_file_whose_own_tagger_looks_ahead_is_refused(tmp_path):
    model = random_model(lookahead=2)
    components = {**model.components, "tagger": model.components[LOOKAHEAD[0]]}
    save_model(replace(model, components=components), tmp_path / "m.slm")
    with pytest.raises(SlmError, match="yet to come"):
        load_model(tmp_path / "m.slm")
