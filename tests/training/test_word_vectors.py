import numpy as np
import pytest

from slm.training.word_vectors import counted_vectors

KINDS, EACH = 6, 10


@pytest.fixture
def text():
    """The kinds of word come round in turn, and any word of a kind will do."""
    places = np.arange(12_000)
    return (
        places % KINDS * EACH + np.random.default_rng(0).integers(EACH, size=len(places))
    ).astype(np.int32)


def test_words_with_the_same_neighbours_get_the_same_vector(text):
    vectors = counted_vectors(text, KINDS * EACH, KINDS, np.random.default_rng(1))
    kind = np.arange(KINDS * EACH) // EACH
    assert vectors @ vectors.T == pytest.approx(1.0 * (kind[:, None] == kind), abs=0.1)


@pytest.mark.parametrize("width", [1, KINDS, 200])
def test_a_word_that_never_occurs_gets_none(text, width):
    vectors = counted_vectors(text, KINDS * EACH + 3, width, np.random.default_rng(1))
    assert np.linalg.norm(vectors, axis=1) == pytest.approx([1] * KINDS * EACH + [0] * 3, abs=1e-5)


def test_a_text_of_one_word_says_nothing():
    assert not counted_vectors(np.zeros(5, np.int32), 3, 4, np.random.default_rng(1)).any()
