import math

import pytest

from slm.data import blocks
from slm.data.blocks import text_blocks
from slm.tasks.perplexity import measure_perplexity
from tests.oracles.exhaustive_search import search
from tests.tiny import random_model, random_sentences


def test_ends_count_as_tokens_and_unknown_words_are_accounted_for():
    model = random_model().with_search(10**5, math.inf)
    first, second = search(model, ["w1", "unseen"])[0], search(model, ["<unk>"])[0]
    total = measure_perplexity(model, text_blocks([["w1", "unseen"], [], ["<unk>"]]), 1)
    assert (total.sentences, total.skipped, total.words, total.oovs, total.tokens) == (
        2,
        1,
        3,
        2,
        5,
    )
    assert 10**total.logprob10 == pytest.approx(math.exp(first.sum() + second.sum()), rel=1e-4)
    assert total.ppl == pytest.approx(math.exp(-(first.sum() + second.sum()) / 5), rel=1e-5)
    assert total.ppl_no_oov == pytest.approx(
        math.exp(-(first[0] + first[2] + second[1]) / 3), rel=1e-5
    )


def test_the_total_depends_on_neither_blocks_nor_threads(monkeypatch):
    model = random_model()
    sentences = random_sentences(model, 100, 20)
    whole = measure_perplexity(model, text_blocks(sentences), 1).logprob
    monkeypatch.setattr(blocks, "BLOCK_TOKENS", 70)
    assert measure_perplexity(model, text_blocks(sentences), 3).logprob == whole
