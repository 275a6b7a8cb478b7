"""`slm.kenlm`, beside the real package."""

import copy
import pickle
import sys

import numpy as np
import pytest

import slm
from slm import kenlm
from tests.tiny_ngrams import FIXTURES, synthetic_text

ARPA = str(FIXTURES / "synthetic.arpa")
LINES = [*map(" ".join, synthetic_text(30, seed=5)), "", " w1\tzebra  né w0 ", "w1 <unk> </s> w2"]


def walk(module, model, words, bos=True):
    state, after, steps = module.State(), module.State(), []
    (model.BeginSentenceWrite if bos else model.NullContextWrite)(state)
    for word in words:
        full = model.BaseFullScore(state, word, after)
        steps += [model.BaseScore(state, word, after), full.log_prob, full.ngram_length, full.oov]
        state, after = after, state
    return steps, state


def program(module, path):
    model = module.Model(str(FIXTURES / path), module.Config())
    numbers = [model.order, "w1" in model, "zebra" in model, "w1 w2" in model, "<s>" in model]
    for line in LINES:
        numbers += [model.perplexity(line), model.score(line.encode())]
        for bos in (True, False):
            numbers += [
                model.score(line, bos=bos, eos=not bos),
                *walk(module, model, line.split())[0],
            ]
            numbers += [each for step in model.full_scores(line, bos) for each in step]
    return model.path, numbers


@pytest.mark.parametrize("name", ["synthetic.arpa", "synthetic.probing.bin"])
def test_a_program_gives_what_it_does_with_the_real_package(name, monkeypatch):
    path, numbers = program(pytest.importorskip("kenlm"), name)
    monkeypatch.setitem(sys.modules, "kenlm", kenlm)
    assert program(kenlm, name) == (path, pytest.approx(numbers, rel=1e-5, abs=1e-5))


@pytest.mark.parametrize("name", ["synthetic.arpa", "mixture-v1.slm", "ensemble-v1.slm"])
def test_any_model_steps_to_its_score(name):
    model = pickle.loads(pickle.dumps(kenlm.Model(FIXTURES / name)))
    steps, state = walk(kenlm, model, ["w1", "zebra", "w0", "</s>"])
    expected = slm.load(FIXTURES / name).score("w1 zebra w0")
    assert [sum(steps[::4]), model.score("w1 zebra w0")] == pytest.approx([expected] * 2, abs=1e-5)
    assert steps[3::4] == [False, True, False, False]
    alone = sum(walk(kenlm, model, ["w1", "w0"], bos=False)[0][::4])
    assert alone == pytest.approx(model.score("w1 w0", False, False), abs=1e-5)
    assert len({state, copy.copy(state), copy.deepcopy(state)}) == 1


def test_states_are_equal_when_their_futures_are():
    model = kenlm.Model(ARPA)
    one, same, other = (
        walk(kenlm, model, text.split())[1] for text in ("w1 zebra w2", "yak w2", "yak w1")
    )
    assert one == same != other
    assert hash(one) == hash(same)
    assert (one < other) != (other < one)
    assert walk(kenlm, model, [], bos=False)[1] == kenlm.State()


def test_a_typed_start_mark_costs_nothing():
    model = kenlm.Model(ARPA)
    assert model.score("<s> w1 </s>", False, False) == pytest.approx(model.score("w1"), abs=1e-4)


def test_a_missing_file_is_an_os_error():
    with pytest.raises(OSError, match=r"nowhere\.arpa"):
        kenlm.Model("nowhere.arpa")


def test_pyctcdecodes_own_wrapper_runs_on_it(monkeypatch):
    decoding, real = pytest.importorskip("pyctcdecode"), pytest.importorskip("kenlm")
    labels = ["", " ", *"w012"]
    logits = np.random.default_rng(0).normal(0, 3, (30, len(labels)))
    beams = []
    for module in (real, kenlm):
        for inner in (decoding.decoder, decoding.language_model):
            monkeypatch.setattr(inner, "kenlm", module)
        best = decoding.build_ctcdecoder(labels, ARPA).decode_beams(logits)[0]
        beams.append((best[0], round(best[-1], 3)))
    assert beams[0] == beams[1]
