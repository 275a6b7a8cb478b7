import numpy as np
import pytest

from slm.data.text.vocabulary import UNKNOWN_ID
from slm.training.word_statistics import counts_by_stretch, hiding_chances

SYMBOLS = 2000
TEXT = np.minimum(np.random.default_rng(0).zipf(1.3, 20_000) + UNKNOWN_ID, 10**6).astype(np.int32)
COVERED = TEXT[TEXT < SYMBOLS]
WITH_UNKNOWNS = np.where(TEXT < SYMBOLS, TEXT, UNKNOWN_ID)


def test_hiding_raises_the_unknown_rate_to_the_target():
    rate = np.mean(WITH_UNKNOWNS == UNKNOWN_ID)
    chances = hiding_chances(counts_by_stretch(WITH_UNKNOWNS, SYMBOLS), rate + 0.05)
    assert chances[WITH_UNKNOWNS].mean() == pytest.approx(0.05, abs=1e-4)
    assert not chances[: UNKNOWN_ID + 1].any()


@pytest.mark.parametrize("target", [None, 0.01])
def test_a_text_with_enough_unknown_words_is_left_alone(target):
    assert not hiding_chances(counts_by_stretch(WITH_UNKNOWNS, SYMBOLS), target).any()


@pytest.mark.parametrize("target", [None, 0])
def test_when_every_word_fits_only_the_rarest_are_hidden(target):
    hidden = hiding_chances(counts_by_stretch(COVERED, SYMBOLS), target) > 0
    np.testing.assert_array_equal(hidden, np.bincount(COVERED, minlength=SYMBOLS) == 1)


def test_a_word_of_one_passage_is_hidden_more_than_one_spread_throughout():
    text = np.full(2000, 4, np.int32)
    text[::100], text[1:21] = 5, 6
    chances = hiding_chances(counts_by_stretch(text, 7), 0.01)
    assert chances[6] > 3 * chances[5] > 30 * chances[4]


def test_a_small_text_does_not_make_unknown_words_commoner_than_held_out_text_has_them():
    text = np.arange(4, 1004, dtype=np.int32)
    assert hiding_chances(counts_by_stretch(text, 1004), 0.03)[text].mean() == pytest.approx(0.03)
