"""Surprisal's parts and sampling, against enumeration of every parse."""

import math
from collections import Counter

import numpy as np
import pytest

from slm.lm.mixture import MixtureModel
from slm.tasks.generation import sample_sentences
from slm.tasks.surprisal.measures import measure_words
from tests.oracles import exhaustive_search as oracle
from tests.tiny import random_model, random_sentences


def entropy(probabilities):
    return -sum(p * math.log2(p) for p in probabilities)


def weights(pool):
    joint = np.exp([each.logprob for each in pool])
    return joint / joint.sum()


def test_measures_follow_their_definitions():
    def visible(hypothesis):
        return tuple((phrase.word, phrase.label) for phrase in hypothesis.stack)

    model = random_model(("2H", "2H", "3H")).with_search(100_000, math.inf)
    words = ["w1", "unseen", "w4"]
    pool = [oracle.Hypothesis(0.0)]
    for word, found in zip(words, measure_words(model, [words], True, 1)[0], strict=True):
        outcome = model.vocabulary.ids([word])[0] - 2
        prior = weights(pool)
        by_parse = np.exp([oracle.ask(model, "predictor", each.stack)[outcome] for each in pool])
        posterior = prior * by_parse / (prior @ by_parse)
        pool = oracle.extend(model, pool, word, key=visible)
        expected = {
            "surprisal": -math.log2(prior @ by_parse),
            "syntactic_surprisal": posterior @ np.log2(posterior / prior),
            "lexical_surprisal": -posterior @ np.log2(by_parse),
            "parse_entropy": entropy(weights(pool)),
            "next_entropy": entropy(oracle.next_word_distribution(model, pool)),
            "unknown": word == "unseen",
        }
        assert {name: getattr(found, name) for name in expected} == pytest.approx(
            expected, abs=1e-4
        )


def test_no_measure_looks_ahead_or_depends_on_threads():
    model, prefix = random_model(), ["w0", "w3", "w3", "w5"]
    sentences = [prefix + rest for rest in random_sentences(model, 12, 5)]
    measures = measure_words(model, sentences, True, 3)
    assert measures == measure_words(model, sentences, True, 1)
    assert len({tuple(sentence[: len(prefix)]) for sentence in measures}) == 1


def test_a_mixture_has_its_own_surprisal_and_its_first_parser_s_beam():
    members, words = [random_model(), random_model(seed=1)], ["w2", "w1", "w0"]
    mixed, first, second = (
        measure_words(model, [words], False, 1)[0][-1]
        for model in (MixtureModel(members, [0.25, 0.75]), *members)
    )
    assert 2**-mixed.surprisal == pytest.approx(
        0.25 * 2**-first.surprisal + 0.75 * 2**-second.surprisal
    )
    assert mixed[2:] == first[2:]


def test_samples_are_as_frequent_as_they_are_probable():
    model, count = random_model(words=2), 2000
    samples = sample_sentences(
        model, ["w1"], count, most_words=1, with_unknown=True, seed=3, threads=1
    )
    seen = Counter(tuple(words) for words, ended in samples if ended)
    for words in (("w1",), ("w1", "w0"), ("w1", "w1"), ("w1", "<unk>")):
        expected = count * math.exp(model.score([words], 1)[0][1:].sum())
        assert abs(seen[words] - expected) < 4 * math.sqrt(expected)
