"""The cache over a document, against its definition and the laws of probability."""

import math
from itertools import islice

import numpy as np
import pytest

from slm._core.ngram import DEFAULT_CACHE_WEIGHTS
from slm.data.blocks import DOCUMENT_END, TextBlock, recut, text_blocks
from slm.lm.cache import CacheModel
from slm.lm.documents import DEFAULT_WEIGHTS, DocumentReader, following, mix
from slm.lm.mixture import MixtureModel
from slm.training.stages.documents import fit_documents
from slm.training.stages.speller import with_speller
from tests.oracles import documents as oracle
from tests.tiny import random_lstm, random_model

WEIGHTS = (DEFAULT_WEIGHTS + np.random.default_rng(0).normal(0, 0.3, (2, 9, 7))).astype(np.float32)
CLOSED = CacheModel(random_model(), DEFAULT_CACHE_WEIGHTS, WEIGHTS)
OPEN = with_speller(CLOSED, {"new": 1, "news": 1, "wen": 1})
NEW = ["new", "newer", "né", "<unk>"]


def document(sentences, seed=0, words=("w0", "w1", "w2", *NEW)):
    random = np.random.default_rng(seed)
    return [random.choice(words, random.integers(1, 9)).tolist() for _ in range(sentences)]


def read(model, lines, size=10**6):
    """Through blocks of about `size` tokens."""
    reader = DocumentReader(model)
    cut = recut(text_blocks(lines), lambda rows, _: iter(lambda: list(islice(rows, size)), []))
    scores = [reader.rescore(block, model.score_block(block, 1)) for block in cut]
    return [
        np.concatenate([getattr(each, name) for each in scores]) for name in ("logprobs", "closed")
    ]


@pytest.mark.parametrize(
    ("model", "sentences", "checked"), [(OPEN, 40, 200), (CLOSED, 8, 30), (OPEN, 1700, 6)]
)
def test_scores_are_the_definition(model, sentences, checked):
    lines = document(sentences)
    whole, closed = read(model, lines, 500)
    base = np.exp(model.score_block(TextBlock.of(lines), 1).closed)
    words = [word for line in lines for word in (*line, "")]
    for at in range(max(len(lines[0]) + 1, len(words) - checked), len(words)):
        expected = oracle.probability(model, WEIGHTS, words[:at], words[at], base[at])
        assert np.exp([whole[at], closed[at]]) == pytest.approx(expected, rel=1e-6)


def test_no_bit_depends_on_the_cuts_on_later_sentences_or_on_other_documents():
    first, second = document(1800), document(30, seed=1)
    apart = np.concatenate([read(OPEN, first)[0], read(OPEN, second)[0]])
    lines = [*first, DOCUMENT_END, *second]
    for size in (37, 1000):
        assert (read(OPEN, lines, size)[0] == apart).all()
    shorter = read(OPEN, second[:12])[0]
    assert (shorter == read(OPEN, second)[0][: len(shorter)]).all()
    assert (read(OPEN, second[:1])[0] == OPEN.score(second[:1], 1)[0]).all()


@pytest.mark.parametrize("model", [OPEN, CLOSED, MixtureModel([OPEN, random_lstm(words=9)])])
def test_rival_sentences_and_steps_get_the_scores_of_running_text(model):
    past, rivals = document(20), document(5, seed=2)
    after = following(following(model, past[:7]), past[7:])
    for words, scores in zip(rivals, after.score(rivals, 1), strict=True):
        assert (scores == read(model, [*past, words])[0][-len(scores) :]).all()
        state, stepped = after.start(), []
        for word in words:
            state, logprob = after.advance(state, word)
            stepped.append(logprob)
        assert [*stepped, after.finish(state)] == scores.tolist()


def test_known_words_new_words_and_the_rest_sum_to_one():
    after = following(OPEN, document(20, words=("w0", "w1", "new", "né")))
    state = after.start()
    for word in ["w0", "new", "other", "w1"]:
        listed = dict(after.next_words(state))
        assert sum(listed.values()) == pytest.approx(1, abs=1e-5) == after.distribution(state).sum()
        assert {"new", "né"} < set(listed) and min(listed.values()) > 0
        for each in set(listed) - {"</s>", "<unk>"}:
            assert math.exp(after.advance(state, each)[1]) == pytest.approx(listed[each], rel=1e-4)
        assert math.exp(after.advance(state, "unheard")[1]) < listed["<unk>"]
        state, _ = after.advance(state, word)


def test_a_word_too_long_for_a_float_keeps_a_finite_score_and_is_cheap_the_second_time():
    word = "qz" * 400
    whole, _ = read(OPEN, [["w0"], [word], [word]])
    assert -math.inf < whole[2] < -800 and whole[4] > -15


def test_the_fit_finds_a_better_gate_than_the_usual_one_for_a_text_that_repeats():
    block = TextBlock.of(document(10) * 30)
    scores = OPEN.score_block(block, 1)
    evidence, places = DocumentReader(OPEN).evidence(block, scores.unknown)
    fitted = fit_documents(evidence, scores.at(places))
    usual, best = (
        mix(each, evidence, scores.at(places)).whole.sum() for each in (DEFAULT_WEIGHTS, fitted)
    )
    assert best > usual + 10
    for nudge in np.random.default_rng(0).normal(0, 0.2, (5, *fitted.shape)):
        assert mix(fitted + nudge, evidence, scores.at(places)).whole.sum() < best + 10
