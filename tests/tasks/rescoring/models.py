"""Small models that read text in different ways."""

import random

from slm.data.blocks import TextBlock
from slm.training.ngrams import train_ngram

# To a tokeniser and normaliser, these are one token, two, none, and an unknown one.
WORDS = ["w0", "w1", "W2", "w3", "w0,w1", ",", "zebra"]


def random_trigram(seed=0):
    """It takes text as typed."""
    rng = random.Random(seed)
    sentences = [rng.choices(WORDS[:5], [8, 4, 3, 2, 1], k=rng.randint(1, 5)) for _ in range(40)]
    return train_ngram([TextBlock.of(sentences)], 3)
