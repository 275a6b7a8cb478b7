import math
from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

from slm.data.blocks import TextBlock
from slm.data.moves import Inventory, Step
from slm.io.settings import Override
from slm.lm.ngram.component import CountComponent
from slm.lm.storage import load_model, save_model
from slm.lm.structured import outcome_counts
from slm.training import components as counting
from slm.training.examples import Examples, TrainingData
from slm.training.expectation import find_parses
from slm.training.request import Request
from tests.tiny import random_model, random_sentences
from tests.training.small import trained


def estimated(model, examples, smoothing, *settings):
    chosen = Request(overrides=list(map(Override.parse, settings)), components="kn").settings(100)
    data = TrainingData(
        [examples],
        examples,
        SimpleNamespace(with_some_hidden=lambda words, *_: words),
    )
    components = {
        role: counting.estimate_counts(role, smoothing, chosen, data, outcomes)
        for role, outcomes in outcome_counts(model.vocabulary, model.inventory).items()
    }
    return replace(model, components=components)


def test_with_one_tag_and_no_adjoins_it_is_the_kneser_ney_trigram(monkeypatch):
    monkeypatch.setattr(
        counting, "modified_discounts", lambda levels: ([(0.6,) * 3] * len(levels), [])
    )
    flat = replace(random_model(), inventory=Inventory(["X"], []))
    sentences = [words for words in random_sentences(flat, 60, 8) if "unseen" not in words]
    trees = [[Step(word, "X", ()) for word in words] for words in sentences]
    examples = Examples.from_treebank(trees, flat.vocabulary, flat.inventory)
    model = estimated(flat, examples, "kn", "predictor.context=h0.word,h-1.word")

    def trigrams(words):
        padded = ["none", "<s>", *words, "</s>"]
        return [tuple(padded[at : at + 3]) for at in range(len(words) + 1)]

    seen = {3: [trigram for words in sentences for trigram in trigrams(words)]}
    for order in (2, 1):
        seen[order] = [ngram[1:] for ngram in set(seen[order + 1])]

    def probability(ngram):
        if not ngram:
            return 1 / (flat.vocabulary.size + 1)
        after = [other[-1] for other in seen[len(ngram)] if other[:-1] == ngram[:-1]]
        if not after:
            return probability(ngram[1:])
        own = max(after.count(ngram[-1]) - 0.6, 0)
        return (own + 0.6 * len(set(after)) * probability(ngram[1:])) / len(after)

    for words in random_sentences(flat, 20, 8, seed=1):
        exact = [math.log(probability(trigram)) for trigram in trigrams(words)]
        np.testing.assert_allclose(model.score([words], 1)[0], exact, atol=1e-5)


def test_with_all_parses_and_unsmoothed_counts_em_never_lowers_likelihood(monkeypatch):
    def unsmoothed(levels, *_):
        return [np.array([0, *[1 - 1e-9] * 99])] * len(levels)

    monkeypatch.setattr(counting, "held_out_weights", unsmoothed)
    model = random_model().with_search(10**5, math.inf)
    text = TextBlock.of(random_sentences(model, 12, 3)).ids(model.vocabulary)
    likelihoods = []
    for _ in range(7):
        parses = find_parses(model, text, 10**6, 1)
        likelihoods.append(parses.posteriors()[1])
        model = estimated(model, parses.examples(text, model.inventory.table), "di")
    assert all(later >= earlier - 1e-3 for earlier, later in pairwise(likelihoods[1:]))
    assert likelihoods[-1] > likelihoods[1] + 0.1


@pytest.mark.parametrize(
    ("components", "discounts"), [("kn", "modified"), ("kn", "heldout"), ("di", "modified")]
)
def test_a_count_model_is_proper_before_and_after_em(files, tmp_path, components, discounts):
    flags = {"trees": files.more, "dev": files.dev, "components": components}
    first = trained(f"discounts={discounts}", **flags)
    second = trained(f"discounts={discounts}", "em.keep_best=false", em=1, **flags)
    assert first.training["held_out_ppl"] < 25 > second.training["held_out_ppl"]  # unigram: 80
    assert second.training["em"][0]["held_out_ppl"] == first.training["held_out_ppl"]
    for model in (first, second):
        assert all(isinstance(each, CountComponent) for each in model.components.values())
        state = model.start()
        for word in ("the", "unheard-of", "that", "the"):
            state, _ = model.advance(state, word)
            assert model.distribution(state).sum() == pytest.approx(1, abs=1e-5)
        save_model(model, tmp_path / "model")
        words = ["the", "contract", "ends"]
        np.testing.assert_array_equal(
            load_model(tmp_path / "model").score([words], 1), model.score([words], 1)
        )


def test_only_legal_moves_share_a_count_constructors_probability():
    """Summed over all parses and all sentences of a length, nothing leaks to illegal moves."""
    start = random_model(words=1).with_search(10**5, math.inf)
    text = TextBlock.of([["w0", "w0"], ["w0"]]).ids(start.vocabulary)
    examples = find_parses(start, text, 5, 1).examples(text, start.inventory.table)
    model = estimated(start, examples, "kn", "predictor.context=1W", "constructor.context=1W")
    (parses,) = model.parse([["w0", "w0"]], 10**6, 1)
    total = np.logaddexp.reduce([parse.logprob for parse in parses])
    assert total == pytest.approx(model.score([["w0", "w0"]], 1)[0].sum(), abs=1e-5)


def test_groups_put_labels_first_so_that_words_are_dropped_first(files):
    model = trained(trees=files.trees, components="kn", context="2H")
    items = [(item.depth, item.field) for item in model.components["predictor"].context.items]
    assert items == [(0, "label"), (0, "word"), (1, "label"), (1, "word")]
