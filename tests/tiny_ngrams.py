"""Synthetic text, and small n-gram models of it."""

from pathlib import Path

import numpy as np

from slm.data.blocks import text_blocks
from slm.training.ngrams import train_ngram

FIXTURES = Path(__file__).parent / "fixtures"


def synthetic_text(count, words=12, seed=0, prefix="w"):
    """Skewed frequencies, and each word depends on the one before."""
    random = np.random.default_rng(seed)
    steps = (random.zipf(1.6, random.integers(1, 9)) % words for _ in range(count))
    return [
        [
            f"{prefix}{(step + before // 2) % words}"
            for before, step in zip([0, *row], row, strict=False)
        ]
        for row in steps
    ]


def small_ngram(order=3, words=12, seed=0, prefix="w", **settings):
    return train_ngram(text_blocks(synthetic_text(150, words, seed, prefix)), order, **settings)


def assert_is_consistent(model, sentences, total=1e-5):
    """Word by word, in a block and by distribution, it gives the same, and sums to 1."""
    for sentence, logprobs in zip(sentences, model.score(sentences, 1), strict=True):
        state = model.start()
        for word, expected in zip([*sentence, None], logprobs, strict=True):
            listed = dict(model.next_words(state))
            assert abs(sum(listed.values()) - 1) < total
            if word is None:
                logprob, probability = model.finish(state), listed["</s>"]
            else:
                state, logprob = model.advance(state, word)
                probability = listed[word if model.knows(word) else "<unk>"]
            np.testing.assert_allclose([logprob, np.log(probability)], expected, atol=1e-4)
