"""The mapped n-gram table: its two layouts, and damage to it."""

import json
import random

import numpy as np
import pytest

import slm
from slm.data.blocks import TextBlock, text_blocks
from slm.io.errors import ModelFileError
from slm.lm.container import SUMS, TABLE
from slm.lm.ngram.model import NgramModel
from slm.lm.ngram.packing import block_sums
from slm.lm.ngram.table import Table
from slm.lm.storage import load_model, save_model
from slm.tasks.conversion import as_ngram
from slm.training.ngrams import train_ngram
from tests.tiny_ngrams import FIXTURES, assert_is_consistent, small_ngram, synthetic_text

TEXT = synthetic_text(3000, words=400)


def scores(model, text=TEXT[:300]):
    return np.concatenate(model.score(text, 1))


@pytest.mark.parametrize("order", [1, 2, 4, 9])
def test_the_small_layout_with_enough_bits_has_the_same_scores(order):
    exact, small = small_ngram(order), small_ngram(order, bits=16)
    text = [*synthetic_text(40, seed=3), ["w1", "zebra", "w1"], []]
    np.testing.assert_allclose(scores(small, text), scores(exact, text), atol=1e-6)
    assert_is_consistent(small, text[-5:])


def test_eight_bits_make_a_smaller_file_of_about_the_same_perplexity():
    exact = train_ngram(text_blocks(TEXT), 4)
    small = as_ngram(exact, bits=8)
    assert small.table.arrays[TABLE].size < 0.5 * exact.table.arrays[TABLE].size
    assert 0 < abs(scores(small).mean() - scores(exact).mean()) < 0.005


def test_a_context_may_have_more_children_than_a_slot_can_number():
    text = [[f"w{n}"] for n in range(70_000)]
    model = train_ngram(text_blocks(text), 2, warns=False)
    assert set(model.score_block(TextBlock.of(text), 1).orders.tolist()) == {2}


def test_every_call_gives_a_line_the_same_score(tmp_path):
    save_model(model := small_ngram(4), tmp_path / "m")
    lines = [*map(" ".join, synthetic_text(700, seed=4)), "", "né w1", "w1\u00a0w2", "w1 <s> w2"]
    expected = [
        each.sum() / np.log(10)
        for each in model.score([x.split(" ") if x else [] for x in lines], 1)
    ]
    loaded = slm.load(tmp_path / "m")
    assert list(map(loaded.score, lines)) == pytest.approx(expected)
    assert loaded.score_many(lines, threads=2) == pytest.approx(expected)


def test_a_damaged_block_of_a_mapped_file_is_found_before_it_is_used(tmp_path, monkeypatch):
    monkeypatch.setattr("slm.lm.ngram.table._CHECKED_AT_ONCE", 0)
    monkeypatch.setattr("slm.lm.container._LEAST_MAPPED", 0)
    save_model(model := train_ngram(text_blocks(TEXT), 4), tmp_path / "m")
    content, rng, outcomes = (tmp_path / "m").read_bytes(), random.Random(0), set()
    expected, first = scores(model, TEXT[:1]), content.index(model.table.arrays[TABLE].tobytes())
    for number in range(60):
        damaged = bytearray(content)
        damaged[first + rng.randrange(model.table.arrays[TABLE].size)] ^= 1 << rng.randrange(8)
        (path := tmp_path / f"damaged{number}").write_bytes(damaged)
        loaded = load_model(path)
        try:
            assert scores(loaded, TEXT[:1]).tolist() == expected.tolist()
            outcomes.add("unread")
        except ModelFileError as error:
            assert path.name in str(error)
            outcomes.add("refused")
        with pytest.raises(ModelFileError, match="damaged"):
            save_model(loaded, tmp_path / "copy")
    assert outcomes == {"unread", "refused"}


@pytest.mark.parametrize("bits", [None, 4])
def test_random_bytes_under_valid_checksums_never_crash(bits):
    model, rng, scored = small_ngram(4, bits=bits), np.random.default_rng(0), 0
    for share in (0.001, 0.01, 0.1, 1) * 15:
        table = model.table.arrays[TABLE].copy()
        chosen = rng.random(len(table)) < share
        table[chosen] = rng.integers(0, 256, chosen.sum())
        arrays = {**model.table.arrays, TABLE: table, SUMS: block_sums(table.tobytes(), 0)}
        odd = NgramModel(model.normaliser, None, Table(model.table.layout, arrays), {})
        try:
            with np.errstate(all="ignore"):
                scored += np.isfinite(scores(odd, TEXT[:20])).all()
                odd.distribution(odd.advance(odd.start(), "w1")[0])
                for order in range(1, 5):
                    odd.table.section(order, 0)
        except ModelFileError:
            pass
    assert scored


@pytest.mark.parametrize("name", ["trie-v2", "small-trie-v2", "fast-trie-v2"])
def test_a_stored_table_still_gives_its_scores(name):
    """Those of the kenlm package, on `synthetic.arpa`."""
    model = slm.load(FIXTURES / f"{name}.slm")
    for sentence, logprob10 in json.loads((FIXTURES / "trie-v2.json").read_text()).items():
        assert model.score(sentence) == pytest.approx(logprob10, abs=1e-4)
