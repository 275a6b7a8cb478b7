"""A parser with LSTMs and a cache, against the definitions."""

import math

import numpy as np
import pytest

from slm._core.ngram import DEFAULT_CACHE_WEIGHTS
from slm.io.errors import ModelFileError
from slm.lm.cache import CacheModel
from slm.lm.container import read_container, write_container
from slm.lm.mixture import Ensemble, MixtureModel
from slm.lm.storage import load_model, load_parser, save_model
from slm.tasks.surprisal.measures import measure_words
from tests.tiny import random_lstm, random_model, random_sentences

PARSER = random_model()
MEMBERS = [PARSER, random_lstm(seed=1), random_lstm(seed=2)]
WEIGHTS = [0.5, 0.2, 0.3]
CACHE = {**DEFAULT_CACHE_WEIGHTS, "bias": -3.0}
MODELS = {
    "cache": CacheModel(PARSER, CACHE),
    "lstms": Ensemble(MEMBERS, WEIGHTS),
    "both": CacheModel(Ensemble(MEMBERS, WEIGHTS), CACHE),
}
SENTENCES = [*random_sentences(PARSER, 8, 9), ["w0", "w1", "unseen", "w2", "w4"] * 15 + ["w3"]]


def with_cache(ids, base):
    """Word `at` is cached for each of the next 64 positions."""
    words = [1, 1, *ids, 2]
    surprisals = [None, None, *(-base - 5)]
    for now in range(2, len(words)):
        masses = dict.fromkeys(words, 0.0)
        for at in range(max(2, now - 64), now):
            one, two = (words[at - back] == words[now - back] for back in (1, 2))
            features = {
                "bias": 1,
                "rarity": math.log(words[at]) - 6,
                "surprisal": surprisals[at],
                "is_unknown": words[at] == 3,
                "is_a_repeat": words[at] in words[max(2, at - 64) : at],
                "is_last": at == now - 1,
                "is_last_but_one": at == now - 2,
                "followed_last_word": one,
                "followed_last_word_by_rarity": one * (math.log(words[now - 1]) - 6),
                "followed_last_two_words": one and two,
                "followed_word_before_last": two and not one,
                "last_rarity": math.log(words[now - 1]) - 6,
                "last_surprisal": surprisals[now - 1],
            }
            masses[words[at]] += math.exp(sum(CACHE[name] * features[name] for name in CACHE))
        yield math.log((math.exp(base[now - 2]) + masses[words[now]]) / (1 + sum(masses.values())))


@pytest.mark.parametrize("kind", MODELS)
def test_scores_are_the_mixture_and_then_the_cache(kind):
    model = MODELS[kind]
    for words, scores in zip(SENTENCES, model.score(SENTENCES, 2), strict=True):
        members = [(1, PARSER)] if kind == "cache" else zip(WEIGHTS, MEMBERS, strict=True)
        base = np.log(sum(weight * np.exp(each.score([words], 1)[0]) for weight, each in members))
        expected = list(with_cache(PARSER.vocabulary.ids(words), base)) if kind != "lstms" else base
        np.testing.assert_allclose(scores, expected, atol=1e-5)


@pytest.mark.parametrize("kind", MODELS)
def test_stepping_gives_the_same_bits_and_distributions_that_sum_to_one(kind):
    model = MODELS[kind].with_search(2, 3)
    for words, scores in zip(SENTENCES, model.score(SENTENCES, 1), strict=True):
        state, stepped = model.start(), []
        for word in words:
            probabilities = dict(model.next_words(state))
            model.advance(state, "w5")  # which must leave the state as it was
            state, logprob = model.advance(state, word)
            assert sum(probabilities.values()) == pytest.approx(1, abs=1e-5)
            assert probabilities.get(word, probabilities["<unk>"]) == pytest.approx(
                math.exp(logprob), rel=1e-4
            )
            stepped.append(logprob)
        assert [*stepped, model.finish(state)] == scores.tolist()


@pytest.mark.parametrize("kind", MODELS)
def test_one_file_scores_and_parses(kind, tmp_path):
    save_model(MODELS[kind], tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert loaded.signature == MODELS[kind].signature != PARSER.signature
    for one, other in zip(
        loaded.score(SENTENCES, 1), MODELS[kind].score(SENTENCES, 1), strict=True
    ):
        assert (one == other).all()
    assert load_parser(tmp_path / "model").parse(SENTENCES, 2, 1) == PARSER.parse(SENTENCES, 2, 1)
    ours, plain = (measure_words(each, [["w1", "w1"]], False, 1)[0][1] for each in (loaded, PARSER))
    assert ours.surprisal != plain.surprisal
    assert ours.reanalysis == plain.reanalysis


@pytest.mark.parametrize(
    "spoil",
    [
        lambda cache: cache["weights"].pop("bias"),
        lambda cache: cache["weights"].update(bias=math.nan),
        lambda cache: cache["weights"].update(other=1),
        lambda cache: cache["members"].clear(),
        lambda cache: cache["members"][0]["weights"].pop(),
        lambda cache: cache["members"][0]["members"][1]["shape"].update(hidden=8),
        lambda cache: cache["members"][0]["members"][1]["vocabulary"].pop(),
        lambda cache: cache["members"][0]["members"][1]["vocabulary"].reverse(),
    ],
)
def test_inconsistent_parts_are_refused(spoil, tmp_path):
    save_model(MODELS["both"], tmp_path / "model")
    fields, arrays = read_container(tmp_path / "model")
    spoil(fields)
    write_container(tmp_path / "model", fields, arrays)
    with pytest.raises(ModelFileError, match="do not fit"):
        load_model(tmp_path / "model")


@pytest.mark.parametrize("base", [MEMBERS[1], MixtureModel([MEMBERS[1], random_lstm(words=9)])])
def test_a_cache_wraps_any_model_and_is_stored_with_it(base, tmp_path):
    save_model(CacheModel(base, CACHE), tmp_path / "model")
    for words, scores in zip(
        SENTENCES, load_model(tmp_path / "model").score(SENTENCES, 1), strict=True
    ):
        expected = with_cache(base.vocabulary.ids(words), base.score([words], 1)[0])
        np.testing.assert_allclose(scores, list(expected), atol=1e-5)
