"""The adapter for flashlight's decoder, beside that package's own KenLM model."""

import numpy as np
import pytest

import slm

decoding = pytest.importorskip("flashlight.lib.text.decoder")
dictionaries = pytest.importorskip("flashlight.lib.text.dictionary")

TOKENS = ["-", "|", *"abeghnkost"]
WORDS = ["the", "boat", "goat", "sank", "ate", "<unk>"]


def decoded(lm, emissions):
    trie = decoding.Trie(len(TOKENS), 1)
    for number, word in enumerate(WORDS[:-1]):
        trie.insert(list(map(TOKENS.index, f"{word}|")), number, 0.0)
    options = decoding.LexiconDecoderOptions(
        50, len(TOKENS), 50, 2.0, 0.0, -np.inf, 0.0, False, decoding.CriterionType.CTC
    )
    decoder = decoding.LexiconDecoder(options, trie, lm, 1, 0, len(WORDS) - 1, [], False)
    best = decoder.decode(emissions.ctypes.data, *emissions.shape)[0]
    return " ".join(WORDS[each] for each in best.words if each >= 0), best.score


@pytest.fixture
def heard(tmp_path):
    """`goat` sounds a little more like it than `boat` does."""
    slm.train_ngram(["the boat sank"] * 2 + ["the goat ate"], 3).save(tmp_path / "m.arpa")
    emissions = 9 * np.eye(len(TOKENS), dtype=np.float32)[list(map(TOKENS.index, "the|goat|sank|"))]
    emissions[4, TOKENS.index("b")] = 8.5
    return tmp_path / "m.arpa", emissions


def test_it_decodes_as_flashlights_kenlm_does(heard):
    kenlm = pytest.importorskip("flashlight.lib.text.decoder.kenlm")
    path, emissions = heard
    text, score = decoded(slm.flashlight_lm(slm.load(path), WORDS), emissions)
    theirs = decoded(kenlm.KenLM(str(path), dictionaries.Dictionary(WORDS)), emissions)
    assert (text, score) == ("the boat sank", pytest.approx(theirs[1], abs=1e-4))


def test_a_hot_word_changes_the_result(heard):
    path, emissions = heard
    lm = slm.flashlight_lm(slm.load(path), WORDS, hotwords=["The Goat"])
    assert decoded(lm, emissions)[0] == "the goat sank"
