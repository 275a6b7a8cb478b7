"""The Python interface, beside the kenlm package and the command line."""

import gzip
import math
import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from click.testing import CliRunner

import slm
from slm.api.model import wrapped
from slm.cli.main import slm as command
from slm.data.synthetic import generate_treebank
from slm.data.text.tokeniser import Tokeniser
from slm.lm.ngram.kenlm_binary import KenlmModel
from slm.lm.storage import load_mixture, save_model
from tests.tiny import random_model, random_sentences
from tests.tiny_ngrams import FIXTURES

PARSER = replace(random_model(), tokeniser=Tokeniser.english())
LINES = [" ".join(words) for words in random_sentences(PARSER, 200, 8)]
TRIALS = ["", "w1", "w0 w3 new w2 w2", "w1 w2 </s>", *LINES[:10]]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    save_model(PARSER, folder / "parser.slm")
    slm.train_ngram(LINES).save(folder / "ngram.arpa")
    slm.train_ngram(LINES, like=slm.load(folder / "parser.slm")).save(folder / "ngram.slm")
    save_model(load_mixture([folder / "parser.slm", folder / "ngram.arpa"]), folder / "mixture.slm")
    return folder


@pytest.fixture(params=["parser.slm", "ngram.slm", "ngram.arpa", "mixture.slm"])
def model(request, folder):
    return slm.load(folder / request.param)


def public(thing):
    return " ".join(name for name in dir(thing) if not name.startswith("_"))


def test_the_public_names_are_these():
    assert public(slm) == (
        "Model PyctcdecodeModel SlmError State flashlight_lm load train train_ngram"
    )
    assert all(callable(getattr(slm, name)) for name in slm.__all__)
    assert public(slm.Model) == (
        "advance distribution finish full_scores next_words order parse perplexity save score "
        "score_many start surprisal vocabulary"
    )
    assert public(slm.State) == "get_mp_safe_state"


def test_importing_the_package_loads_nothing_heavy():
    code = "import slm, sys; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@pytest.mark.parametrize("load", [slm.Model, lambda path: wrapped(KenlmModel(path))])
def test_an_arpa_file_answers_as_in_kenlm(folder, load):
    theirs = pytest.importorskip("kenlm").Model(str(folder / "ngram.arpa"))
    ours = pickle.loads(pickle.dumps(load(folder / "ngram.arpa")))
    assert ours.order == theirs.order
    for word in ("w1", "new", "<s>", "</s>", "<unk>", "", b"w1"):
        assert (word in ours) == (word in theirs)
    for line, bos, eos in product(TRIALS, [True, False], [True, False]):
        if eos and line.endswith("</s>"):
            continue
        assert ours.score(line, bos, eos) == pytest.approx(theirs.score(line, bos, eos), abs=1e-4)
        found, expected = (list(each.full_scores(line, bos, eos)) for each in (ours, theirs))
        assert found == [pytest.approx(entry, abs=1e-5) for entry in expected]
    assert ours.perplexity(TRIALS[2]) == pytest.approx(theirs.perplexity(TRIALS[2]), rel=1e-5)


def test_raw_text_is_tokenised_and_scores_stay_lined_up_with_it(folder):
    model, line = slm.load(folder / "parser.slm"), "W1, -- w2's"
    w1, w2, clitic, end = PARSER.score([["w1", "w2", "'s"]], 1)[0] / math.log(10)
    expected = [(w1, 2, False), (0, 0, False), (w2 + clitic, 4, True), (end, 5, False)]
    assert list(model.full_scores(line)) == [pytest.approx(entry) for entry in expected]
    assert model.perplexity(line) == pytest.approx(10 ** -((w1 + w2 + clitic + end) / 4))
    assert model.score(line, bos=False) == model.score(line)
    assert "W1," in model
    assert "W1," not in slm.load(folder / "parser.slm", raw=False)


def test_states_sentences_and_distributions_agree(model):
    for line in LINES[:10]:
        state, total = model.start(), 0
        for word in line.split():
            probabilities = dict(zip(model.vocabulary, model.distribution(state), strict=True))
            state, logprob10 = model.advance(state, word)
            assert 10**logprob10 == pytest.approx(
                probabilities.get(word, probabilities["<unk>"]), rel=1e-4
            )
            total += logprob10
        assert total + model.finish(state) == pytest.approx(model.score(line))
        assert model.next_words(state)[:2] == model.next_words(line, top=2)
        assert model.distribution(line).sum() == pytest.approx(1, abs=1e-4)


def test_threads_batches_and_copies_score_alike(model, tmp_path):
    expected = list(map(model.score, LINES))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.score, LINES)) == expected
    model.save(tmp_path / "copy.slm")
    for copy in (model, pickle.loads(pickle.dumps(model)), slm.load(tmp_path / "copy.slm")):
        assert copy.score_many(iter(LINES), threads=2) == expected


def test_a_spawned_process_gets_the_model_with_its_options(folder):
    model = slm.load(folder / "mixture.slm", depth=1, raw=False)
    line = "w1 w2, w0 w3"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(model.score, line).result() == model.score(line)
    assert model.score(line) != slm.load(folder / "mixture.slm", raw=False).score(line)


def test_a_large_arpa_file_is_pickled_as_its_path(folder, monkeypatch):
    model = slm.load(folder / "ngram.arpa")
    whole = pickle.dumps(model)
    monkeypatch.setattr("slm.lm.references.MOST_NGRAMS_INSIDE", 0)
    assert len(pickle.dumps(model)) < len(whole) / 2
    assert pickle.loads(pickle.dumps(model)).score(TRIALS[2]) == model.score(TRIALS[2])


def test_mistakes_raise_slm_errors(folder):
    model = slm.load(folder / "parser.slm")
    for mistake in (
        lambda: slm.load(folder / "missing.slm"),
        lambda: slm.load(folder / "parser.slm", depth=0),
        lambda: model.advance(slm.load(folder / "ngram.slm").start(), "w1"),
        lambda: model.save(folder / "parser.arpa"),
        lambda: model.score_many("w1 w2"),
        lambda: slm.train_ngram([]),
        lambda: slm.train(folder / "missing.mrg"),
    ):
        with pytest.raises(slm.SlmError):
            mistake()


def test_training_gives_the_command_s_model(tmp_path, monkeypatch):
    def run(line):
        assert CliRunner().invoke(command, line).exit_code == 0

    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.mrg").write_text("\n".join(generate_treebank(100, 0)))
    run("train t.mrg -o a.slm --preset fast --epochs 1 --keep case --set batch=64 --threads 1")
    options = {"preset": "fast", "epochs": 1, "keep": "case", "settings": {"batch": 64}}
    slm.train(tmp_path / "t.mrg", threads=1, **options).save("b.slm")
    assert (tmp_path / "a.slm").read_bytes() == (tmp_path / "b.slm").read_bytes()
    (tmp_path / "t.txt").write_text("\n".join(LINES))
    run("ngram t.txt -o a.arpa --order 2")
    slm.train_ngram([line.split() for line in LINES], 2).save("b.arpa.gz")
    assert (
        gzip.decompress((tmp_path / "b.arpa.gz").read_bytes()) == (tmp_path / "a.arpa").read_bytes()
    )


LABELS = ["", " ", "w", "0", "1", "2", "3", "4", "5"]


def frames(*choices):
    """Each frame is spread evenly over some labels."""
    probabilities = np.array([[label in list(choice) for label in LABELS] for choice in choices])
    return np.log(probabilities / probabilities.sum(axis=1, keepdims=True) + 1e-9)


def test_pyctcdecode_finds_the_sentence_that_the_model_likes_best(model):
    decoding = pytest.importorskip("pyctcdecode")
    adapter = slm.PyctcdecodeModel(model, alpha=0.1, beta=0)
    decoder = decoding.BeamSearchDecoderCTC(decoding.Alphabet.build_alphabet(LABELS), adapter)
    decoder.reset_params(alpha=1.0)
    logits = frames("w", "012", " ", "w", "345", " ", "w", "024", " ")
    sentences = ["w{} w{} w{}".format(*digits) for digits in product("012", "345", "024")]
    assert decoder.decode(logits) == max(sentences, key=model.score)
    text, _, _, acoustic, combined = decoder.decode_beams(logits)[0]
    assert combined - acoustic == pytest.approx(math.log(10) * model.score(text))
    decoder.cleanup()


def test_the_adapter_scores_as_pyctcdecode_s_own_kenlm_model(folder):
    decoding, kenlm = pytest.importorskip("pyctcdecode"), pytest.importorskip("kenlm")
    model = slm.load(folder / "ngram.arpa")
    ours = slm.PyctcdecodeModel(model)
    theirs = decoding.LanguageModel(kenlm.Model(str(folder / "ngram.arpa")), model.vocabulary[2:])
    states = [ours.get_start_state(), theirs.get_start_state()]
    for word, is_last in (("w1", False), ("unheard-of", False), ("w", False), ("w2", True)):
        found, states[0] = ours.score(states[0], word, is_last)
        expected, states[1] = theirs.score(states[1], word, is_last)
        assert found == pytest.approx(expected, abs=1e-5)
        assert ours.score_partial_token(word) == pytest.approx(theirs.score_partial_token(word))


def test_the_adapter_lets_capitals_and_contractions_grow(folder):
    like = slm.load(folder / "parser.slm")
    model = slm.train_ngram(["I didn't know John's name"], like=like, own_vocab=True, raw=True)
    adapter = slm.PyctcdecodeModel(model)
    starts = ["N", "NAM", "DIDN", "DIDN'", "DIDN'T", "JOHN'", "JOHN'S"]
    assert [adapter.score_partial_token(start) for start in starts] == [0] * len(starts)
    assert adapter.score_partial_token("DIDX") == -10


def test_typed_sentence_marks_stand_for_bos_and_eos(model):
    typed = "<s> w1 w0 </s>", False, False
    assert model.score(*typed) == pytest.approx(model.score("w1 w0"), abs=1e-12)
    assert list(model.full_scores(*typed)) == [(0, 0, False), *model.full_scores("w1 w0")]


def test_a_negative_number_of_next_words_is_refused(folder):
    with pytest.raises(slm.SlmError, match="-1 words"):
        slm.load(folder / "ngram.slm").next_words("", top=-1)


@pytest.mark.parametrize("text", ["the \udc80 dog", b"the \x80 dog", "a" + "\u0301\u0323" * 50_000])
def test_what_is_not_text_is_our_own_error(text):
    model = slm.load(FIXTURES / "ensemble-v1.slm")
    for call in (model.score, model.start, lambda line: model.score_many([line])):
        with pytest.raises(slm.SlmError, match=r"surrogate|too long"):
            call(text)
    with pytest.raises(slm.SlmError):
        slm.train_ngram(["the \udc80 dog"])


def test_states_are_equal_when_no_later_word_can_tell_them_apart():
    bigram = slm.train_ngram(["the boat sank", "a boat sank"], order=2)
    assert bigram.start() == bigram.start()
    assert len({bigram.start("the boat"), bigram.start("a boat"), bigram.start("the")}) == 2
    assert bigram.start() != slm.train_ngram(["the boat sank"], order=2).start()
    neural = slm.load(FIXTURES / "ensemble-v1.slm")
    state = neural.start("w0 w1")
    assert len({state, state, neural.start("w2 w1")}) == 2


def test_a_sentence_can_follow_another_and_unknown_words_can_be_closed():
    model = slm.load(FIXTURES / "speller-v2.slm")
    lines = ["w0 zebra w1", "...", "w0 zebra", "w2", "", "w0 zebra"]
    together, apart = model.score_many(lines, documents=True), model.score_many(lines)
    assert apart == [model.score(line) for line in lines]
    assert together[2] > apart[2] + 3
    assert (together[0], together[-1]) == (apart[0], apart[-1])
    state = model.start("w0 zebra", after=model.start(lines[0]))
    after, logprob = model.advance(model.start(after=state), "w2")
    assert logprob + model.finish(after) == pytest.approx(together[3])
    assert "zebra" in dict(model.next_words(state))
    closed = slm.load(FIXTURES / "speller-v2.slm", closed=True).score("w0 zebra")
    assert closed == model.score("w0 zebra", closed=True) == pytest.approx(model.score("w0 <unk>"))
    assert closed > apart[2] + 3


def test_numpy_s_numbers_set_the_search():
    model = slm.load(FIXTURES / "structured-v1.slm", depth=np.int64(3), threshold=np.float64(2))
    assert "depth:3|threshold:2" in repr(model)
