"""Merging and pruning n-gram models, and `slm convert`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import slm
from slm.data.blocks import text_blocks
from slm.lm.container import format_version
from slm.lm.mixture import MixtureModel
from slm.lm.ngram.arpa import save_arpa
from slm.lm.storage import load_model
from slm.tasks.conversion import as_ngram
from slm.training.ngrams import train_ngram
from tests.parallel.commands import run
from tests.tiny_ngrams import FIXTURES, assert_is_consistent, small_ngram, synthetic_text

TEST = synthetic_text(500, words=60, seed=9)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def perplexity(model, text=TEST):
    return np.exp(-np.concatenate(model.score(text, 1)).mean())


@pytest.fixture(scope="module")
def mixture():
    members = [
        small_ngram(3, 60, 1),
        small_ngram(4, 20, 2, prune=[0, 1]),
        small_ngram(2, prefix="v"),
    ]
    return MixtureModel(members, [0.5, 0.3, 0.2])


def test_a_merged_model_sums_to_one_and_is_as_good_as_the_mixture(mixture):
    merged = as_ngram(mixture)
    assert_is_consistent(merged, [*TEST[:15], ["v1", "w1", "zebra", "v0", "v0"]])
    assert perplexity(merged) < 1.02 * perplexity(mixture)


def test_a_listed_ngram_has_the_mixtures_probability(mixture):
    seen = synthetic_text(150, 20, 2)[:40]
    openings = [sentence[:1] for sentence in seen if seen.count(sentence) > 1]
    ours, expected = ([x[0] for x in m.score(openings, 1)] for m in (as_ngram(mixture), mixture))
    assert openings and ours == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("most", [None, 150])
def test_kenlm_loads_what_is_merged_or_pruned(mixture, most):
    kenlm, merged = pytest.importorskip("kenlm"), as_ngram(mixture, most)
    save_arpa(merged, "m.arpa")
    theirs = kenlm.Model("m.arpa")
    expected = [each.sum() / np.log(10) for each in merged.score(TEST, 1)]
    assert [theirs.score(" ".join(each)) for each in TEST] == pytest.approx(expected, abs=1e-4)


def test_entropy_pruning_has_its_size_sums_to_one_and_beats_counts():
    text = list(text_blocks(synthetic_text(4000, words=60)))
    whole, by_counts = train_ngram(text, 4), train_ngram(text, 4, prune=[0, 3, 3])
    size = sum(by_counts.table.layout.ngrams)
    pruned = as_ngram(whole, size)
    assert size - 2 <= sum(pruned.table.layout.ngrams) <= size < sum(whole.table.layout.ngrams) / 4
    assert_is_consistent(pruned, TEST[:15])
    assert perplexity(pruned) <= perplexity(by_counts)


@pytest.mark.parametrize("name", ["ngram-v1.slm", "ensemble-v1.slm", "synthetic.arpa"])
def test_convert_upgrades_a_file_in_place_and_keeps_its_scores(name):
    shutil.copy(FIXTURES / name, "m.slm")
    assert json.loads(run("convert m.slm -o m.slm --json").stdout)["bytes"] > 0
    assert format_version("m.slm") == 2
    assert slm.load("m.slm").score("w1 w0 x") == slm.load(FIXTURES / name).score("w1 w0 x")


def test_mix_writes_one_arpa_file_that_convert_prunes():
    for name, words in (("a.arpa", 9), ("b.arpa", 30)):
        save_arpa(small_ngram(3, words), name)
    Path("dev").write_text("\n".join(map(" ".join, TEST)))
    run("mix a.arpa b.arpa --tune dev -o both.arpa")
    merged, live = (
        json.loads(run(f"ppl {line} --json").stdout)["ppl"]
        for line in ("both.arpa dev", "a.arpa dev --mix b.arpa --tune dev")
    )
    assert merged == pytest.approx(live, rel=0.02)
    pruned = json.loads(run("convert both.arpa -o small.arpa --max-ngrams 99 --json").stdout)
    assert 97 <= sum(pruned["ngrams"]) <= 99


def test_convert_keeps_the_small_layout_and_the_lack_of_unk():
    run(f"convert {FIXTURES / 'small-trie-v2.slm'} -o small.slm --max-ngrams 50")
    assert load_model("small.slm").table.bits == 8
    Path("closed.arpa").write_text("\\data\\\nngram 1=2\n\\1-grams:\n-1 </s>\n-1 a\n\\end\\\n")
    run("convert closed.arpa -o closed.slm")
    assert not load_model("closed.slm").has_unknown


def test_only_ngrams_are_pruned():
    line = f"convert {FIXTURES / 'structured-v1.slm'} -o m.slm --max-ngrams 9"
    assert "only n-gram models" in run(line, 1).stderr


def test_quantised_networks_score_nearly_the_same():
    run(f"convert {FIXTURES / 'wider-contexts-v2.slm'} -o m.slm --quantise 8")
    exact = slm.load(FIXTURES / "wider-contexts-v2.slm").score("w1 w0 w2")
    assert slm.load("m.slm").score("w1 w0 w2") == pytest.approx(exact, abs=0.05)
