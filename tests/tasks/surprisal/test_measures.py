"""Surprisal's parts and sampling, against enumeration of every parse."""

import math
from collections import Counter

import numpy as np
import pytest

from slm._core.ngram import DEFAULT_CACHE_WEIGHTS
from slm.data.moves import build
from slm.lm.cache import CacheModel
from slm.lm.mixture import MixtureModel
from slm.tasks.generation import sample_sentences
from slm.tasks.surprisal import beam
from slm.tasks.surprisal.measures import measure_words
from tests.oracles import exhaustive_search as oracle
from tests.tiny import random_model, random_sentences


def entropy(probabilities):
    return -sum(p * math.log2(p) for p in probabilities)


def weights(pool):
    joint = np.exp([each.logprob for each in pool])
    return joint / joint.sum()


def visible(hypothesis):
    return tuple((phrase.word, phrase.label) for phrase in hypothesis.stack)


def phrases_begun_and_ended(hypothesis):
    """Counted on the trees: a primed node at the top of one is a phrase that is not yet whole."""
    forest = build(hypothesis.steps)
    nodes = [node for tree in forest for node in tree.bottom_up() if node.children]
    ended = sum(len(node.label.chain) for node in nodes if not node.label.primed)
    heads = {id(node.children[node.head]) for node in nodes}
    return ended + sum(node.label.primed and id(node) not in heads for node in nodes), ended


def with_two_categories(model, monkeypatch):
    """A random tagger gives nearly all words one tag."""
    class_of, categories = beam.categories_of(model)
    found = class_of, np.arange(len(categories), dtype=np.int32) % 2
    monkeypatch.setattr(beam, "categories_of", lambda _: found)
    return found


@pytest.mark.parametrize("classes", [3, 0])
def test_measures_follow_their_definitions(classes, monkeypatch):
    model = random_model(("2H", "2H", "3H"), classes=classes).with_search(100_000, math.inf)
    class_of, categories = with_two_categories(model, monkeypatch)
    words, pool = ["w1", "unseen", "w4"], [oracle.Hypothesis(0.0)]
    for word, found in zip(words, measure_words(model, [words], True, 1)[0], strict=True):
        outcome = model.vocabulary.ids([word])[0] - 2
        prior, before = weights(pool), oracle.next_word_distribution(model, pool)
        by_parse = np.exp([oracle.ask(model, "predictor", each.stack)[outcome] for each in pool])
        kin = before[categories[class_of] == categories[class_of[outcome]]].sum()
        rises = Counter()
        for each, rise in zip(pool, prior * by_parse / before[outcome] - prior, strict=True):
            rises.update(dict.fromkeys((phrase.word for phrase in each.stack[1:]), rise))
        pool = oracle.extend(model, pool, word)  # every parse, with none merged
        after = entropy(oracle.next_word_distribution(model, pool))
        earlier = [each._replace(steps=each.steps[:-1]) for each in pool]
        opened, closed = weights(pool) @ np.subtract(
            list(map(phrases_begun_and_ended, pool)), list(map(phrases_begun_and_ended, earlier))
        )
        expected = {
            "surprisal": -math.log2(before[outcome]),
            "syntactic_surprisal": -math.log2(kin),
            "lexical_surprisal": -math.log2(before[outcome] / kin),
            "reanalysis": max([0, *rises.values()]),
            "parse_entropy": entropy(weights(oracle.merged(pool, visible))),
            "open_nodes": opened,
            "closed_nodes": closed,
            "depth": weights(pool) @ [len(each.stack) - 1 for each in pool],
            "entropy": after,
            "entropy_reduction": max(0, entropy(before) - after),
            "unknown": word == "unseen",
        }
        assert {name: getattr(found, name) for name in expected} == pytest.approx(
            expected, abs=1e-4
        )


@pytest.mark.parametrize("lstm_units", [0, 4])
def test_measuring_gives_the_bits_of_scoring(lstm_units):
    model = random_model(lstm_units=lstm_units)
    sentences = random_sentences(model, 80, 9)
    for measures, logprobs in zip(
        measure_words(model, sentences, False, 2), model.score(sentences, 1), strict=True
    ):
        assert [each.surprisal for each in measures] == (-logprobs[:-1] / math.log(2)).tolist()


def test_neither_part_is_negative_where_a_cache_favours_the_word(monkeypatch):
    parser, words = random_model(), ["w2"] * 12
    with_two_categories(parser, monkeypatch)
    model = CacheModel(parser, dict.fromkeys(DEFAULT_CACHE_WEIGHTS, 0.0))
    (ours,), (plain,) = (measure_words(each, [words], False, 1) for each in (model, parser))
    assert ours[-1].surprisal < plain[-1].syntactic_surprisal
    assert all(0 <= each.syntactic_surprisal <= each.surprisal for each in ours)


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
    assert (mixed.parse_entropy, mixed[4:]) == (first.parse_entropy, first[4:])


def test_samples_are_as_frequent_as_they_are_probable():
    model, count = random_model(words=2), 2000
    samples = sample_sentences(
        model, ["w1"], count, most_words=1, with_unknown=True, seed=3, threads=1
    )
    seen = Counter(tuple(words) for words, ended in samples if ended)
    for words in (("w1",), ("w1", "w0"), ("w1", "w1"), ("w1", "<unk>")):
        expected = count * math.exp(model.score([words], 1)[0][1:].sum())
        assert abs(seen[words] - expected) < 4 * math.sqrt(expected)
