"""The adapter for pyctcdecode, against that package's own model."""

import multiprocessing
import pickle
import random

import numpy as np
import pytest

import slm
from slm.data.blocks import text_blocks
from slm.data.text.normaliser import Normaliser
from slm.data.text.tokeniser import Tokeniser
from slm.lm.storage import save_model
from slm.training.ngrams import train_ngram
from slm.training.stages.speller import with_speller

LEAVES = r"the bank banker can not did n't 's gon na l' homme well known 3.5 $ , - 1\/2 u.s. café"


@pytest.fixture
def arpa(tmp_path):
    slm.train_ngram(["the boat sank", "the goat ate", "a boathouse"], 2).save(tmp_path / "m.arpa")
    return tmp_path / "m.arpa"


@pytest.mark.parametrize(
    "unigrams", [["the", "boat", "zebra"], ["boathouse", "Goat"], ["zebra"], []]
)
def test_unigrams_mean_what_they_do_in_pyctcdecode(arpa, unigrams):
    decoding, kenlm = pytest.importorskip("pyctcdecode"), pytest.importorskip("kenlm")
    ours = slm.PyctcdecodeModel(slm.load(arpa), iter(unigrams))
    theirs = decoding.LanguageModel(kenlm.Model(str(arpa)), unigrams)
    for word in ("the", "boat", "boathouse", "goat", "Goat", "zebra", "boat,", "unheard-of"):
        expected, _ = theirs.score(theirs.get_start_state(), word)
        assert ours.score(ours.get_start_state(), word)[0] == pytest.approx(expected, abs=1e-5)
        for start in (word[:end] for end in range(1, len(word) + 1)):
            assert ours.score_partial_token(start) == pytest.approx(
                theirs.score_partial_token(start)
            )


@pytest.mark.parametrize("kept", [[], ["punctuation", "numbers"], ["case"]])
def test_no_start_of_a_known_word_is_penalised(tmp_path, kept):
    normaliser, leaves = Normaliser.keeping(kept), LEAVES.split()
    tokeniser = Tokeniser.learn(dict.fromkeys(leaves, 5))
    text = text_blocks([normaliser.tokens(leaves)])
    save_model(train_ngram(text, normaliser=normaliser, tokeniser=tokeniser), tmp_path / "m")
    model, rng = slm.load(tmp_path / "m"), random.Random(0)
    adapter = slm.PyctcdecodeModel(model)
    words = ["cannot", "gonna", "3.5", "bank,", "$3.5", "1/2", "l'homme", "well-known", "didn’t"]
    assert all(word in model for word in words)
    parts = [*words, *LEAVES.replace("\\", "").split(), "Bank", "(", '"', ".", "12", "DID"]
    words += ["".join(rng.choices(parts, k=rng.randint(1, 3))) for _ in range(500)]
    starts = {word[:end] for word in words if word in model for end in range(1, len(word) + 1)}
    assert [start for start in sorted(starts) if adapter.score_partial_token(start)] == []
    hopeless = ["x", "bankx", "bank,x", "x,bank", "3.5x", "cannx", "homm,"]
    assert [adapter.score_partial_token(start) for start in hopeless] == [-10] * len(hopeless)


def test_a_batch_of_beams_comes_back_from_other_processes(arpa):
    decoding = pytest.importorskip("pyctcdecode")
    labels = ["", " ", *"abehot"]
    logits = np.log(np.eye(len(labels))[[labels.index(letter) for letter in "the boat"]] + 1e-4)
    adapter = slm.PyctcdecodeModel(slm.load(arpa))
    decoder = decoding.BeamSearchDecoderCTC(decoding.Alphabet.build_alphabet(labels), adapter)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        ((best, *_),) = decoder.decode_beams_batch(pool, [logits])
    decoder.cleanup()
    assert best[0] == "the boat"
    # Versions after 0.5.0 send this in place of each beam's state.
    assert pickle.loads(pickle.dumps(adapter.get_start_state().get_mp_safe_state())) is None


def test_the_offset_stands_in_for_a_speller(tmp_path):
    save_model(with_speller(train_ngram(text_blocks(["the boat"])), {"goat": 1}), tmp_path / "m")
    whole, closed = slm.load(tmp_path / "m"), slm.load(tmp_path / "m", closed=True)
    assert whole.score("zebra") < closed.score("zebra")
    for word in ("the", "zebra", "", "</s>"):
        ours, expected = (slm.PyctcdecodeModel(x).score(x.start(), word) for x in (whole, closed))
        assert ours[0] == pytest.approx(expected[0])


def test_a_hot_phrase_gains_its_weight_and_has_no_unknown_offset(arpa):
    model = slm.load(arpa)
    plain = slm.PyctcdecodeModel(model, unk_score_offset=0)
    hot = slm.PyctcdecodeModel(model, hotwords=["the Zebra"], hotword_weight=4)
    ours, expected = (x.score(x.score(model.start(), "the")[1], "zebra")[0] for x in (hot, plain))
    assert ours == pytest.approx(expected + hot.alpha * 2 * 4)
    assert (hot.score_partial_token("zeb"), hot.score_partial_token("zex")) == (0, -10)
    assert slm.PyctcdecodeModel(model, hotwords="Jean-Luc").score_partial_token("JEAN-L") == 0
