"""Shared prefixes and incremental states, against each sentence searched alone."""

import gc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slm._core import search
from slm.lm.prefix_tree import runs_of_relatives
from slm.lm.structured import SECOND_STAGE
from tests.tiny import random_model, random_sentences

PLAIN = random_model()
STAGED = replace(
    PLAIN,
    components={**PLAIN.components, SECOND_STAGE: random_model(seed=1).components["predictor"]},
)
WIDE = random_model(classes=0, tied=False).with_search(10, 99)  # several batches for each word
models = st.sampled_from([PLAIN, STAGED, WIDE])
# With so few words, sentences repeat, and are prefixes of each other.
relatives = st.lists(st.lists(st.sampled_from(["w0", "w1", "unseen"]), max_size=7), max_size=25)


def ids(model, words):
    return np.array(model.vocabulary.ids(words), np.int32)


def alone(model, words):
    return model.searcher().score(ids(model, words)).tolist()


def stepped(model, state, words):
    logprobs = []
    for word in words:
        state, logprob = model.advance(state, word)
        logprobs.append(logprob)
    return state, logprobs


def live_segments():
    return sum(type(each) is search.Segment for each in gc.get_objects())


@given(relatives)
def test_shared_lengths_are_those_of_common_prefixes(sentences):
    expected = [
        sum(last[:end] == words[:end] for end in range(1, min(len(last), len(words)) + 1))
        for last, words in pairwise([[], *sentences])
    ]
    assert search.shared_lengths([ids(PLAIN, words) for words in sentences]).tolist() == expected


@given(models, relatives, st.sampled_from([1, 3]))
def test_sharing_prefixes_changes_no_bit(model, sentences, threads):
    expected = [alone(model, words) for words in sentences]
    assert [scores.tolist() for scores in model.score(sentences, threads)] == expected
    for similar in (False, True):
        unsorted = model.searcher().score_run([ids(model, words) for words in sentences], similar)
        assert [scores.tolist() for scores in unsorted] == expected


def test_memoised_answers_change_no_bit_when_they_crowd_each_other_out():
    model = random_model(words=300)
    sentences = random_sentences(model, 200, 30) * 2
    found = model.searcher().score_run([ids(model, words) for words in sentences], True)
    assert [scores.tolist() for scores in found] == [alone(model, words) for words in sentences]


@pytest.mark.parametrize(("threads", "excess"), [(1, 1), (4, 1.02)])
def test_runs_repeat_few_prefixes(threads, excess):
    def prefixes(numbers):
        return len({tuple(lists[n][: end + 1]) for n in numbers for end in range(len(lists[n]))})

    stems, endings = random_sentences(PLAIN, 60, 20), random_sentences(PLAIN, 10, 5, seed=1)
    lists = [stem + ending for ending in endings for stem in stems]
    runs, similar = runs_of_relatives([ids(PLAIN, words) for words in lists], threads)
    assert sorted(number for run in runs for number in run) == list(range(len(lists)))
    assert len(runs) >= threads
    assert similar
    assert not runs_of_relatives([ids(PLAIN, words) for words in stems], threads).similar
    assert sum(map(prefixes, runs)) <= excess * prefixes(range(len(lists)))


def test_a_shared_prefix_is_not_searched_again(monkeypatch):
    def polls_for(sentences):
        polls = []
        monkeypatch.setattr("slm.lm.structured.stop_if_cancelled", lambda: polls.append(1))
        random_model().score(sentences, 1)
        return len(polls)

    stem = ["w1", "w2", "w0", "w5"] * 2500
    variants = [[*stem, f"w{one}", f"w{other}"] for one in range(6) for other in range(6)]
    assert 0 < polls_for(variants) <= 6 * (polls_for([stem]) + 1)


@given(models, st.lists(st.tuples(st.integers(0), st.sampled_from(["w0", "w3", "w4"]))))
def test_states_visited_in_any_order_score_as_sentences_do(model, steps):
    visited = [(model.start(), [], [])]
    for choice, word in steps:
        state, words, logprobs = visited[choice % len(visited)]
        after, logprob = model.advance(state, word)
        visited.append((after, [*words, word], [*logprobs, logprob]))
    for state, words, logprobs in visited:
        assert [*logprobs, model.finish(state)] == alone(model, words)


def test_threads_may_go_on_from_one_state():
    prefix = ["w2", "w0", "w1"]
    state, _ = stepped(PLAIN, PLAIN.start(), prefix)
    endings = random_sentences(PLAIN, 200, 15)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda words: stepped(PLAIN, state, words)[1], endings))
    assert found == [alone(PLAIN, prefix + words)[3:-1] for words in endings]


def test_dropped_states_are_freed_while_their_start_is_kept():
    start = PLAIN.start()
    before = live_segments()
    state, _ = stepped(PLAIN, start, ["w1"] * 50)
    assert live_segments() == before + 50
    del state
    assert live_segments() == before


def test_dropping_a_very_long_state_does_not_recurse():
    model = random_model(("1W", "1L", "1L")).with_search(1, 0)
    before = live_segments()
    state, _ = stepped(model, model.start(), ["w1"] * 200_000)
    del state
    assert live_segments() == before
