"""LSTMs and the cache, as the last stages of a run."""

from dataclasses import replace

import numpy as np
import pytest

from slm._core.ngram import DEFAULT_CACHE_WEIGHTS, Cache, CacheState
from slm.data.corpus import Corpus, read_blocks
from slm.io.errors import SettingError
from slm.io.settings import Override
from slm.lm.lstm import LstmModel
from slm.lm.storage import load_model
from slm.lm.structured import LOOKAHEAD, ROLES, StructuredModel, parser_of
from slm.training.checkpoint import Checkpoint
from slm.training.ngrams import train_ngram
from slm.training.pipeline import train_model
from slm.training.presets import PRESETS
from slm.training.progress import Progress
from slm.training.request import Request
from slm.training.stage import record_of
from slm.training.stages.cache import fit_cache
from tests.training.small import Recorder, ppl, trained

BEST = ("cache=true", "ngram_order=0", "lstm.members=2", "search.depth=3")


@pytest.fixture(scope="module")
def best(files, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("best") / "best.slm")
    trained(*BEST, "epochs=8", trees=files.trees, dev=files.dev, preset="best", output=path)
    return path


def lstms(model):
    return [each.network for each in model.find(LstmModel)]


def test_the_fit_finds_the_weights_that_made_a_text():
    random, words = np.random.default_rng(0), 200
    true = {**DEFAULT_CACHE_WEIGHTS, "bias": -4.5, "is_last": 1.0, "followed_last_word": 2.5}
    base = np.array([0.05, *[0.95 / words] * words])
    cache, history, text = Cache(true), CacheState(), []
    for point in random.random(20_000):
        word = 2 + int(np.searchsorted(cache.distribution(history, base).cumsum(), point))
        history = CacheState() if word == 2 else history.after(word, np.log(base[word - 2]))
        text.append(word)
    text = np.array(text, np.int32)
    logprobs = np.log(base[text - 2])
    found = fit_cache(text, logprobs)
    assert found["is_last"] == pytest.approx(1, abs=0.3)
    usual, made, fitted = (
        Cache(w).score(text, logprobs).mean() for w in (DEFAULT_CACHE_WEIGHTS, true, found)
    )
    assert usual + 0.05 < made < fitted + 1e-3


def test_text_with_nothing_cached_keeps_the_usual_weights():
    assert fit_cache(np.int32([2]), np.zeros(1)) == DEFAULT_CACHE_WEIGHTS


def test_the_whole_beats_each_member_and_its_record_is_true(files, best):
    model = load_model(best)
    assert [ppl(each, files.dev) for each in model.members[0].members] == pytest.approx(
        record_of(model)["member_ppls"]
    )
    assert (
        pytest.approx(ppl(model, files.dev))
        == record_of(model)["held_out_ppl"]
        < min(record_of(model)["member_ppls"])
    )
    assert max(record_of(model)["member_ppls"]) < 70  # a unigram model has 80


def test_lstms_go_on_learning_from_text_with_new_words(files, best):
    model = trained("cache=true", init=best, text=files.more_text, dev=files.dev_text, em=1)
    start = load_model(best)
    assert model.vocabulary.size > start.vocabulary.size
    assert len(lstms(model)) == 2
    for before, after in zip(
        record_of(start)["member_ppls"], record_of(model)["member_ppls"], strict=True
    ):
        assert after < 0.8 * before
    assert [each.shape.classes for each in lstms(model)] == [
        each.shape.classes for each in lstms(start)
    ]


def test_lstms_can_be_added_to_a_parser_that_stays_as_it_is(files, best):
    flags = {"init": best, "text": files.more_text, "dev": files.dev_text, "em": 0}
    with pytest.raises(SettingError, match="--keep-vocab"):
        Request(**flags)
    one = [Override("lstm.members", 1)]
    request = Request(keep_vocab=True, preset="fast", epochs=2, overrides=one, **flags)
    with pytest.raises(SettingError, match="another form"):
        train_model(replace(request, encoder="wnn"), 1, Progress())
    model, start = train_model(request, 1, Progress()), load_model(best)
    assert record_of(model)["preset"] == "fast"
    assert parser_of(model).search == PRESETS["fast"](1000).search
    for role, network in parser_of(start).components.items():
        assert (parser_of(model).components[role].parameters.flat == network.parameters.flat).all()
    assert record_of(model)["member_ppls"][1] < record_of(start)["member_ppls"][1]


def test_an_lstm_that_gets_worse_is_not_kept(files, best):
    flags = {"text": files.dev_text, "dev": files.dev_text, "keep_vocab": True, "em": 1}
    model = trained("lstm.weight_decay=100", "epochs=1", init=best, **flags)
    assert (lstms(model)[0].parameters.flat == lstms(load_model(best))[0].parameters.flat).all()


def test_a_model_that_ends_worse_than_it_began_gets_a_warning(files, best, caplog):
    flags = {"trees": files.trees, "dev": files.dev, "preset": "default", "em": 1}
    trained("search.depth=1", "search.pool=1", init=best, **flags)
    assert "worse than the starting model" in caplog.text


def test_another_preset_drops_the_lstms_and_brings_its_search(files, best):
    model = trained(init=best, trees=files.trees, dev=files.dev, preset="default", em=1)
    assert model.search == PRESETS["default"](1000).search
    assert isinstance(model, StructuredModel)
    assert "memory" not in record_of(model)


def test_threads_and_a_stop_in_an_lstm_change_no_byte(files, tmp_path, monkeypatch):
    class Stopper(Progress):
        def epoch(self, stage, epoch):
            if (stage, epoch.number) == ("lstm 2", 2):
                raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "is_due", lambda self: True)
    flags = {"trees": files.trees, "text": files.dev_text, "em": 1}
    trained(*BEST, output=f"{tmp_path}/whole", **flags)
    with pytest.raises(KeyboardInterrupt):
        trained(*BEST, output=f"{tmp_path}/stopped", progress=Stopper(), **flags)
    trained(*BEST, output=f"{tmp_path}/stopped", resume=True, threads=3, **flags)
    assert (tmp_path / "whole").read_bytes() == (tmp_path / "stopped").read_bytes()


def test_a_budget_that_is_spent_still_gives_a_model(files):
    progress = Recorder()
    model = trained(*BEST, trees=files.trees, minutes=1e-9, progress=progress)
    assert progress.steps == dict.fromkeys([*ROLES, *LOOKAHEAD, "lstm 1"], 1)
    assert [len(curve) for curve in record_of(model)["memory"]["epochs"].values()] == [1]
    assert model.distribution(model.start()).sum() == pytest.approx(1, abs=1e-5)


def test_the_ngram_member_is_the_texts_own_and_lowers_perplexity(files, tmp_path):
    flags = {"trees": files.more, "dev": files.dev, "output": str(tmp_path / "m")}
    trained("epochs=1", "ngram_order=3", **flags)
    parser, ngram = (model := load_model(tmp_path / "m")).members
    text = read_blocks(Corpus(files.more), model.normaliser)
    alone = train_ngram(text, 3, vocabulary=model.vocabulary, normaliser=model.normaliser)
    assert ppl(model, files.dev) < ppl(ngram, files.dev) == ppl(alone, files.dev)
    assert ppl(model, files.dev) < ppl(parser, files.dev)
    assert model.distribution(model.start()).sum() == pytest.approx(1, abs=1e-5)


def test_a_second_lstm_is_trained_if_there_is_time(files):
    assert len(trained("epochs=1", "lstm.members=2", trees=files.trees, minutes=1e9).members) == 3
