"""Unknown words' probabilities."""

import math
from collections import Counter
from itertools import product

import numpy as np
import pytest

from slm._core.ngram import DEFAULT_CACHE_WEIGHTS
from slm.data.blocks import TextBlock
from slm.lm.cache import CacheModel
from slm.lm.mixture import MixtureModel
from slm.lm.storage import load_model, save_model
from slm.tasks.perplexity import measure_perplexity
from slm.training.ngrams import train_ngram
from slm.training.stages.speller import with_speller
from tests.tiny import random_lstm, random_model, random_sentences

PARSER = random_model()
MODEL = with_speller(PARSER, {"unseen": 1, "seen": 2, "été": 1})


def test_on_a_tiny_alphabet_new_strings_sum_to_one_as_they_grow():
    random = np.random.default_rng(0)
    counts = Counter(
        "".join(random.choice(list("ab"), min(n, 8))) for n in random.geometric(0.4, 4000)
    )
    model = with_speller(train_ngram([TextBlock.of(["a b ab"])]), counts)
    totals = []
    for length in range(1, 14):
        words = list(map("".join, product("ab", repeat=length)))
        scores = model.score_block(TextBlock.of([words]), 1)
        totals.append(np.exp(scores.spelling[scores.unknown]).sum())
    # The rest is kept for other characters.
    assert sum(totals[:6]) < 0.9 < sum(totals) <= 1


@pytest.mark.parametrize("word", ["unseen", "漢字", "🙂", "a b", "</s>", "<0x41>", "x" * 3000])
def test_any_string_has_a_probability_below_that_of_unk(word):
    (whole,), (closed,) = MODEL.score([[word]], 1), PARSER.score([[word]], 1)
    assert -math.inf < whole[0] < closed[0] and whole[1] == closed[1]


def test_known_words_and_a_typed_unk_are_not_spelled():
    words = [["w1", "<unk>", "w0"]]
    assert (MODEL.score(words, 1)[0] == PARSER.score(words, 1)[0]).all()


@pytest.mark.parametrize(
    "model",
    [MODEL, CacheModel(MODEL, DEFAULT_CACHE_WEIGHTS), MixtureModel([random_lstm(words=9), MODEL])],
)
def test_a_wrapper_adds_the_spelling_once_in_steps_in_bulk_and_after_saving(model, tmp_path):
    save_model(model, tmp_path / "model")
    sentences = [*random_sentences(PARSER, 6, 6), ["w7", "unseen", "unseen"]]
    closed = model.without_speller().score(sentences, 1)
    for words, plain, whole in zip(
        sentences, closed, load_model(tmp_path / "model").score(sentences, 1), strict=True
    ):
        spellings = [0 if model.knows(word) else MODEL.spelling(word) for word in words]
        np.testing.assert_allclose(whole - plain, [*spellings, 0], atol=1e-6)
        state, stepped = model.start(), []
        for word in words:
            state, logprob = model.advance(state, word)
            stepped.append(logprob)
        assert [*stepped, model.finish(state)] == whole.tolist()


def test_perplexity_keeps_its_meaning_and_gains_the_open_figures():
    text = [TextBlock.of(["w0 été", "unseen"])]
    total, closed = measure_perplexity(MODEL, text, 1), measure_perplexity(PARSER, text, 1)
    whole = closed.logprob + MODEL.spelling("été") + MODEL.spelling("unseen")
    assert (total.ppl, total.ppl_no_oov) == pytest.approx((closed.ppl, closed.ppl_no_oov))
    assert total.ppl_open == pytest.approx(math.exp(-whole / 5))
    assert total.bits_per_byte == pytest.approx(
        -whole / math.log(2) / len("w0 été\nunseen\n".encode())
    )
