"""The compiled search against the model's definition."""

import contextlib
import math
import signal
import threading

import numpy as np
import pytest

from slm._core.kernels import ThreadPool
from slm._core.machine import stop_if_cancelled
from slm._core.search import Search
from slm.lm import structured
from slm.lm.structured import ROLES
from slm.tasks.generation import predict_next
from tests.oracles import exhaustive_search
from tests.tiny import RICH_CONTEXTS, random_model, random_sentences

NO_PRUNING = 100_000, math.inf
KINDS = {
    "tied, with classes": {},
    "the paper's": {"activation": "sigmoid", "tied": False, "classes": 0},
    "untied, with classes": {"tied": False},
    "wide": {"words": 70, "hidden": 150, "classes": 2},
    "with an encoder": {"encoder": "benn"},
}


@pytest.mark.usefixtures("each_instruction_set")
@pytest.mark.parametrize("kind", KINDS)
def test_unpruned_search_equals_enumeration(kind):
    model = random_model(**KINDS[kind]).with_search(*NO_PRUNING)
    words = ["w1", "unseen", "w4"]
    logprobs, parses = exhaustive_search.search(model, words)
    np.testing.assert_allclose(model.score([words], 1)[0], logprobs, atol=1e-4)
    (found,) = model.parse([words], 10**6, 1)
    assert len(found) == len(parses) == 4**3 * 13
    assert {tuple(steps): score for steps, score in found} == pytest.approx(parses, abs=2e-4)
    assert [parse.logprob for parse in found] == sorted((p.logprob for p in found), reverse=True)


@pytest.mark.parametrize(
    "contexts",
    [
        ("1H", "1H", "1H"),
        ("2H", "2H", "3H"),
        ("4W", "1L", "2L"),
        ("op0.tag,w-3.tag", "1W", "1L"),
        ("h-1.label", "first-1.tag", "op-1.word"),
    ],
)
def test_recombining_hypotheses_changes_no_unpruned_score(contexts):
    """The poorer the contexts, the more parses are merged."""
    model = random_model(contexts).with_search(*NO_PRUNING)
    words = ["w0", "w1", "w2", "w3"]
    (parses,) = model.parse([words], 10**6, 1)
    state = model.start()
    for word in words:
        state, _ = model.advance(state, word)
    assert len(state) < len(parses)
    total = np.logaddexp.reduce([parse.logprob for parse in parses])
    assert model.score([words], 1)[0].sum() == pytest.approx(total, abs=1e-6)
    exact, _ = exhaustive_search.search(model, words[:3])
    np.testing.assert_allclose(model.score([words[:3]], 1)[0], exact, atol=1e-4)


@pytest.mark.parametrize("depth", [1, 3, 5])
@pytest.mark.parametrize("threshold", [1, 2, 6, math.inf])
def test_pruned_parsing_keeps_what_the_plain_search_keeps(depth, threshold):
    model = random_model().with_search(depth, threshold)
    for words in random_sentences(model, 4, 18):
        _, parses = exhaustive_search.search(model, words, depth, threshold)
        (found,) = model.parse([words], 10**6, 1)
        assert {tuple(steps): score for steps, score in found} == pytest.approx(parses, abs=2e-4)


@pytest.mark.parametrize(("depth", "threshold"), [(3, 6), (3, math.inf), (8, 20)])
def test_pruned_scoring_recombines_as_the_plain_search_does(depth, threshold):
    def visible(hypothesis):
        return tuple((phrase.word, phrase.label) for phrase in hypothesis.stack)

    model = random_model(("2H", "2H", "3H")).with_search(depth, threshold)
    merging_mattered = False
    for words in random_sentences(model, 5, 10):
        logprobs, _ = exhaustive_search.search(model, words, depth, threshold, visible)
        np.testing.assert_allclose(model.score([words], 1)[0], logprobs, atol=1e-4)
        apart, _ = exhaustive_search.search(model, words, depth, threshold)
        merging_mattered |= not np.allclose(logprobs, apart, atol=1e-3)
    assert merging_mattered


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_search_in_the_middle_of_a_sentence(threads, monkeypatch, request):
    # A job in a shell's background starts with the signal ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    polls = []

    def interrupt_at_first_poll():
        polls.append(None)
        with contextlib.suppress(IndexError):
            signal.pthread_kill(threading.main_thread().ident, signals.pop())
        stop_if_cancelled()

    signals = [signal.SIGINT]
    monkeypatch.setattr(structured, "stop_if_cancelled", interrupt_at_first_poll)
    with pytest.raises(KeyboardInterrupt):
        random_model().with_search(100, math.inf).score([["w1"] * 20_000] * 2, threads)
    assert 0 < len(polls) < 20  # the whole job would poll hundreds of times


@pytest.mark.usefixtures("each_instruction_set")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("depth", "threshold"), [(1, 0), (1, 6.91), (3, 2), (10, 6.91), (50, 99)])
def test_next_words_sum_to_one_and_agree_with_scores(kind, depth, threshold):
    model = random_model(**KINDS[kind]).with_search(depth, threshold)
    for words in random_sentences(model, 2, 12):
        (logprobs,) = model.score([words], 1)
        for end, word in enumerate([*words, "</s>"]):
            distribution = dict(predict_next(model, words[:end]))
            assert sum(distribution.values()) == pytest.approx(1, abs=1e-5)
            probability = distribution.get(word, distribution["<unk>"])
            assert math.log(probability) == pytest.approx(logprobs[end], abs=1e-4)


def test_a_prefix_scores_the_same_whatever_follows():
    model = random_model()
    prefix = ["w0", "w3", "w3", "w5", "w1"]
    scores = model.score([prefix + rest for rest in random_sentences(model, 20, 6)], 1)
    assert len({logprobs[: len(prefix)].tobytes() for logprobs in scores}) == 1


@pytest.mark.usefixtures("each_instruction_set")
def test_scores_are_bit_identical_in_any_batch_order_or_thread_count():
    model = random_model(**KINDS["wide"])
    sentences = random_sentences(model, 80, 25)
    alone = [model.with_search(None, None).score([words], 1)[0].tolist() for words in sentences]
    for threads in (1, 2, 5):
        assert [scores.tolist() for scores in model.score(sentences, threads)] == alone
        assert [scores.tolist() for scores in model.score(sentences[::-1], threads)] == alone[::-1]


def test_states_never_change_and_step_as_sentences_score():
    model = random_model()
    shared, first = model.advance(model.start(), "w2")
    for word in ("w0", "w5", "w0"):
        assert [first, model.advance(shared, word)[1]] == model.score([["w2", word]], 1)[0][
            :2
        ].tolist()


@pytest.mark.parametrize("table_bytes", [0, 1000, 120_000])
def test_words_beyond_the_tables_score_as_those_in_them(table_bytes):
    model = random_model(words=600)
    parts = [model.components[role].compile(ThreadPool(1), table_bytes) for role in ROLES]
    search = Search(model.inventory.table, *parts, 3, 6.91, model.pool_size)
    for words in random_sentences(model, 30, 20):
        found = search.score(np.array(model.vocabulary.ids(words), np.int32))
        np.testing.assert_array_equal(found, model.score([words], 1)[0])


def test_the_pool_is_capped_even_when_scores_tie():
    model = random_model(RICH_CONTEXTS).with_search(2, math.inf)
    for network in model.components.values():
        network.parameters.flat[:] = 0
    state, sizes = model.start(), []
    for _ in range(60):
        state, _ = model.advance(state, "w1")
        sizes.append(len(state))
    assert max(sizes) == model.pool_size


def test_a_very_long_sentence_neither_underflows_nor_recurses():
    model = random_model()
    words = ["w1", "w2", "w0", "w5"] * 2500
    assert np.isfinite(model.score([words], 1)[0]).all()
    assert [step.word for step in model.parse([words], 1, 1)[0][0].steps] == words


def test_foreign_states_and_ids_are_refused():
    model = random_model()
    parts = [model.components[role].compile(ThreadPool(1)) for role in ROLES]
    search = Search(model.inventory.table, *parts, 3, 6.91, 30)
    for word in (2, len(model.vocabulary.symbols)):
        with pytest.raises(ValueError, match="outside"):
            search.score(np.array([word], np.int32))
    with pytest.raises(ValueError, match="another model"):
        search.advance(random_model(words=50).start(), 4)
    with pytest.raises(ValueError, match="do not fit"):
        Search(model.inventory.table, *parts[::-1], 3, 6.91, 30)
