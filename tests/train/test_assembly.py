"""Memories and repeats, as the last stages of a run."""

from dataclasses import replace

import numpy as np
import pytest

from slm._core.kernels import ThreadPool
from slm._core.ngram import USUAL_WEIGHTS, History, Repeats
from slm.data.corpus import Corpus, read_blocks
from slm.io.errors import SettingError
from slm.io.settings import Override
from slm.lm.storage import load_model
from slm.lm.structured import StructuredModel
from slm.tasks.perplexity import measure_perplexity
from slm.train.checkpoint import Checkpoint
from slm.train.pipeline import train_model
from slm.train.presets import PRESETS
from slm.train.progress import Progress
from slm.train.repeats import fit_repeats
from slm.train.request import Request
from tests.train.small import trained

BEST = ("repeats=true", "memory.members=2", "search.depth=3")


@pytest.fixture(scope="module")
def best(files, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("best") / "best.slm")
    trained(*BEST, "epochs=8", trees=files.trees, dev=files.dev, preset="best", output=path)
    return path


def ppl(model, paths):
    return measure_perplexity(model, read_blocks(Corpus(paths), model.normaliser), 1).ppl


def test_the_fit_finds_the_weights_that_made_a_text():
    random, words = np.random.default_rng(0), 200
    true = {**USUAL_WEIGHTS, "bias": -4.5, "is_last": 1.0, "followed_last_word": 2.5}
    base = np.array([0.05, *[0.95 / words] * words])
    repeats, history, text = Repeats(true), History(), []
    for point in random.random(20_000):
        word = 2 + int(np.searchsorted(repeats.distribution(history, base).cumsum(), point))
        history = History() if word == 2 else history.after(word, np.log(base[word - 2]))
        text.append(word)
    text = np.array(text, np.int32)
    logprobs = np.log(base[text - 2])
    found = fit_repeats(text, logprobs, ThreadPool(2))
    assert found == fit_repeats(text, logprobs, ThreadPool(1))
    assert found["is_last"] == pytest.approx(1, abs=0.3)
    usual, made, fitted = (
        Repeats(w).score(text, logprobs).mean() for w in (USUAL_WEIGHTS, true, found)
    )
    assert usual + 0.05 < made < fitted + 1e-3


def test_text_without_offers_keeps_the_usual_weights():
    assert fit_repeats(np.int32([2]), np.zeros(1), ThreadPool(1)) == USUAL_WEIGHTS


def test_the_whole_beats_each_member_and_its_record_is_true(files, best):
    model = load_model(best)
    assert [ppl(each, files.dev) for each in model.members] == pytest.approx(
        model.training["member_ppls"]
    )
    assert (
        ppl(model, files.dev) == model.training["held_out_ppl"] < min(model.training["member_ppls"])
    )
    assert max(model.training["member_ppls"]) < 70  # a unigram model has 80


def test_memories_go_on_learning_from_text_with_new_words(files, best):
    model = trained("repeats=true", init=best, text=files.more_text, dev=files.dev_text, em=1)
    start = load_model(best)
    assert model.vocabulary.size > start.vocabulary.size
    assert len(model.memories) == 2
    for before, after in zip(
        start.training["member_ppls"], model.training["member_ppls"], strict=True
    ):
        assert after < 0.8 * before
    assert [each.shape.classes for each in model.memories] == [
        each.shape.classes for each in start.memories
    ]


def test_memories_can_be_added_to_a_parser_that_stays_as_it_is(files, best):
    flags = {"init": best, "text": files.more_text, "dev": files.dev_text, "em": 0}
    with pytest.raises(SettingError, match="--keep-vocab"):
        Request(**flags)
    one = [Override("memory.members", 1)]
    request = Request(keep_vocab=True, preset="fast", epochs=2, overrides=one, **flags)
    with pytest.raises(SettingError, match="another form"):
        train_model(replace(request, encoder="wnn"), 1, Progress())
    model, start = train_model(request, 1, Progress()), load_model(best)
    assert model.training["preset"] == "fast"
    assert model.parser.search == PRESETS["fast"](1000).search
    for role, network in start.parser.components.items():
        assert (model.parser.components[role].parameters.flat == network.parameters.flat).all()
    assert model.training["member_ppls"][1] < start.training["member_ppls"][1]


def test_a_memory_that_gets_worse_is_not_kept(files, best):
    flags = {"text": files.dev_text, "dev": files.dev_text, "keep_vocab": True, "em": 1}
    model = trained("memory.weight_decay=100", "epochs=1", init=best, **flags)
    assert (model.memories[0].parameters.flat == load_model(best).memories[0].parameters.flat).all()


def test_another_preset_drops_the_memories_and_brings_its_search(files, best, caplog):
    model = trained(init=best, trees=files.trees, dev=files.dev, preset="default", em=1)
    assert "worse than the starting model" in caplog.text
    assert model.search == PRESETS["default"](1000).search
    assert isinstance(model, StructuredModel)
    assert "memory" not in model.training


def test_threads_and_a_stop_in_a_memory_change_no_byte(files, tmp_path, monkeypatch):
    class Stopper(Progress):
        def epoch(self, stage, epoch):
            if (stage, epoch.number) == ("memory 2", 2):
                raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "is_due", lambda self: True)
    flags = {"trees": files.trees, "text": files.dev_text, "em": 1}
    trained(*BEST, output=f"{tmp_path}/whole", **flags)
    with pytest.raises(KeyboardInterrupt):
        trained(*BEST, output=f"{tmp_path}/stopped", progress=Stopper(), **flags)
    trained(*BEST, output=f"{tmp_path}/stopped", resume=True, threads=3, **flags)
    assert (tmp_path / "whole").read_bytes() == (tmp_path / "stopped").read_bytes()


def test_a_budget_that_is_spent_still_gives_a_model(files):
    model = trained(*BEST, trees=files.trees, minutes=1e-9)
    assert [len(curve) for curve in model.training["memory"]["epochs"].values()] == [1, 1]
    assert model.distribution(model.start()).sum() == pytest.approx(1, abs=1e-5)
