import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slm.data import blocks
from slm.data.blocks import text_blocks
from slm.lm.mixture import MixtureModel, fit_weights, mixed_logprobs
from slm.tasks import mixing
from slm.tasks.mixing import compare_members, tune_mixture
from slm.tasks.perplexity import measure_perplexity
from tests.tiny_ngrams import small_ngram, synthetic_text

TEXT = [[], *synthetic_text(400, 13, seed=5)]


@pytest.fixture
def mixture():
    return MixtureModel([small_ngram(3), small_ngram(1, words=9, seed=1)], [0.7, 0.3])


@settings(max_examples=20)
@given(st.integers(0, 999), st.integers(1, 4))
def test_no_weights_are_likelier_than_the_fitted_ones(seed, members):
    random = np.random.default_rng(seed)
    logprobs = random.normal(-800, 2, (members, 50))
    weights = fit_weights(logprobs)
    assert sum(weights) == pytest.approx(1)
    rivals = [*random.dirichlet([1] * members, 50), *np.eye(members)]
    best = max(mixed_logprobs(logprobs, rival).mean() for rival in rivals)
    assert mixed_logprobs(logprobs, weights).mean() >= best - 1e-6


def test_each_member_scores_each_text_once(mixture, monkeypatch):
    scored, score_block = [], type(mixture.members[0]).score_block

    def counted(model, block, threads):
        scored.append(len(block))
        return score_block(model, block, threads)

    monkeypatch.setattr(type(mixture.members[0]), "score_block", counted)
    compare_members(tune_mixture(mixture, text_blocks(TEXT[:51]), 1), text_blocks(TEXT), 1, 1)
    assert scored == [50, 50, 400, 400]


def test_the_figures_are_those_of_each_model_measured_alone(mixture):
    result = compare_members(mixture, text_blocks(TEXT), 1, 1)
    totals = [result.mixture, *(member.alone for member in result.members)]
    for model, total in zip([mixture, *mixture.members], totals, strict=True):
        alone = measure_perplexity(model, text_blocks(TEXT), 1)
        assert vars(total) == vars(alone) | {"seconds": total.seconds}
    only_second = measure_perplexity(mixture.with_weights([0, 1]), text_blocks(TEXT), 1)
    assert result.members[1].ppl_union == pytest.approx(only_second.ppl)


@pytest.mark.parametrize("groups", [10_000, 100])
def test_the_interval_is_the_delta_method_s_whatever_the_blocks(mixture, monkeypatch, groups):
    monkeypatch.setattr(mixing, "_MOST_GROUPS", groups)
    member = compare_members(mixture, text_blocks(TEXT), 1, 1).members[1]
    tokens = np.array([len(words) + 1 for words in TEXT[1:]])

    def influences(model):
        sums = np.array([each.sum() for each in model.score(TEXT[1:], 1)])
        mean = sums.sum() / tokens.sum()
        return np.exp(-mean) * (sums - mean * tokens) / tokens.sum()

    error = np.linalg.norm(influences(mixture.with_weights([0, 1])) - influences(mixture))
    spread = np.subtract(member.interval, member.difference) / error
    assert spread == pytest.approx([-1.96, 1.96], rel=0.3)
    monkeypatch.setattr(blocks, "BLOCK_TOKENS", 70)
    assert compare_members(mixture, text_blocks(TEXT), 2, 1).members[1].interval == member.interval
