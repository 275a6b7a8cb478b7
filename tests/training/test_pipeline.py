from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from slm.data.text.normaliser import Normaliser
from slm.io.errors import InputError, SettingError
from slm.lm.storage import load_model
from slm.training import shards
from slm.training.inputs import read_inputs
from slm.training.request import Request
from slm.training.resolve import resolve
from tests.tiny import random_model
from tests.training.small import Recorder, ppl, trained


@pytest.fixture(scope="module")
def start(files, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("start") / "start.slm")
    return path, trained("epochs=10", trees=files.trees, dev=files.dev, output=path)


def words_in(paths):
    return set(Normaliser().tokens(Path(paths[0]).read_text().split()))


@pytest.mark.parametrize("setting", ["em.draw=true", "em.draw=false"])
def test_text_improves_on_the_trees_alone(files, start, setting):
    model = trained(
        setting, init=start[0], text=files.more_text, dev=files.dev_text, keep_vocab=True
    )
    assert model.vocabulary.words == start[1].vocabulary.words
    assert ppl(model, files.dev) < 0.9 * ppl(start[1], files.dev)
    assert model.training["held_out_ppl"] == pytest.approx(ppl(model, files.dev))
    assert [each["iteration"] for each in model.training["em"]] == [0, 1, 2]
    assert model.training["em"][2]["log_likelihood"] > model.training["em"][1]["log_likelihood"]


@pytest.mark.parametrize("components", ["neural", "kn", "di"])
def test_one_command_learns_the_texts_own_words(files, components):
    flags = {"text": files.more_text, "dev": files.dev_text, "components": components}
    model = trained(trees=files.trees, em=1, **flags)
    assert set(model.vocabulary.words) == words_in(files.more_text) | words_in(files.trees_text)
    assert model.training["held_out_ppl"] < 40  # a unigram model has 80
    assert model.distribution(model.start()).sum() == pytest.approx(1, abs=1e-5)


def test_an_encoder_goes_through_em_new_words_and_the_second_stage(files, start, tmp_path):
    flags = {"text": files.more_text, "dev": files.dev_text, "em": 1, "second_stage": True}
    for threads in (1, 2):
        path = f"{tmp_path}/{threads}"
        model = trained(trees=files.trees, encoder="benn", threads=threads, output=path, **flags)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()
    assert pytest.approx(ppl(load_model(path), files.dev)) == model.training["held_out_ppl"] < 40
    for encoder, expected in ((None, "benn"), ("none", "none")):
        later = trained(init=path, trees=files.trees, encoder=encoder)
        assert later.components["predictor"].shape.encoder == expected
    added = trained(init=start[0], text=files.dev_text, keep_vocab=True, encoder="wnn", em=1)
    assert added.components["predictor"].shape.encoder == "wnn"
    with pytest.raises(SettingError, match="needs neural"):
        trained(trees=files.trees, encoder="wnn", components="kn")


def test_a_text_with_unk_fixes_the_vocabulary(start, tmp_path):
    (tmp_path / "text").write_text("the <unk> ends\n" * 30 + "last words\n")
    model = trained(init=start[0], text=(str(tmp_path / "text"),), em=1)
    assert set(model.vocabulary.words) == {"the", "ends", "last", "words"}


def test_raw_text_is_tokenised_as_the_treebank_was(start, tmp_path):
    (tmp_path / "text").write_text("The zebra, it ends.\n" * 30)
    model = trained(init=start[0], text=(str(tmp_path / "text"),), em=1, raw=True)
    assert model.vocabulary.words[:4] == ("ends", "it", "the", "zebra")


def test_a_worse_iteration_is_not_saved_unless_asked_for(files, start):
    flags = {"init": start[0], "trees": files.trees, "dev": files.dev, "em": 1}
    kept = trained("predictor.weight_decay=100", **flags)
    assert kept.training["em_kept"] == 0
    assert ppl(kept, files.dev) == ppl(start[1], files.dev)
    last = trained("predictor.weight_decay=100", "em.keep_best=false", **flags)
    assert (
        pytest.approx(ppl(last, files.dev))
        == kept.training["em"][1]["held_out_ppl"]
        > ppl(kept, files.dev)
    )


def test_the_m_step_starts_from_the_current_parameters(files, start):
    flags = {"init": start[0], "trees": files.trees, "dev": files.dev}
    for em in (0, 1):
        model = trained("em.rate_share=0", "em.keep_best=false", em=em, **flags)
        for role, network in model.components.items():
            before = start[1].components[role].parameters.flat
            np.testing.assert_allclose(network.parameters.flat, before, atol=1e-6)


def test_other_components_can_be_fitted_to_a_models_parses(files, start):
    flags = {"init": start[0], "text": files.more_text, "em": 1, "keep_vocab": True}
    assert trained(context="2W", **flags).components["predictor"].context.spec == "2W"
    assert trained("hidden=5", **flags).components["predictor"].shape.hidden == 5
    assert trained(components="kn", **flags).components["tagger"].smoothing == "kn"


def test_no_model_depends_on_the_threads(files, tmp_path):
    for threads in (1, 3):
        flags = {"text": files.dev_text, "second_stage": True, "output": f"{tmp_path}/{threads}"}
        trained(trees=files.trees, threads=threads, **flags)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1", "3"]


@pytest.mark.parametrize(("minutes", "parsed"), [(1e-9, 1), (1e9, 5)])
def test_a_budget_shortens_the_whole_plan_and_the_plan_is_followed(
    files, monkeypatch, minutes, parsed
):
    monkeypatch.setattr(shards, "SHARD_TOKENS", 2000)
    progress = Recorder()
    trained(trees=files.trees, text=files.more_text, minutes=minutes, progress=progress)
    assert progress.steps == {name: stage.steps for name, stage in progress.schedule.items()}
    assert progress.steps["iteration 1 parsing"] == parsed
    assert (
        ("iteration 2 parsing" in progress.steps)
        == (progress.steps["predictor"] > 1)
        == (parsed > 1)
    )


def test_text_in_place_of_trees_gets_the_right_command(files):
    with pytest.raises(SettingError, match=r"more\.txt is plain text.*Put --text before it"):
        trained(trees=files.more_text)


def test_requests_that_make_no_sense_are_refused(files, start, tmp_path):
    (tmp_path / "one").write_text("the end\n...\n")
    text = {"init": start[0], "text": files.more_text}
    for flags, message in [
        ({"init": start[0]}, "nothing to learn from"),
        ({**text, "em": 0}, "--em cannot be 0"),
        ({**text, "normaliser": Normaliser(keep_case=True)}, "its own normaliser"),
        ({**text, "components": "kn", "second_stage": True}, "needs neural"),
        ({**text, "text": (str(tmp_path / "one"),)}, "too little text"),
        ({"init": start[0], "trees": files.trees, "vocab_size": 5}, "only --text can change it"),
    ]:
        with pytest.raises((SettingError, InputError), match=message):
            trained(output=str(tmp_path / "out"), **flags)
    assert [path.name for path in tmp_path.iterdir()] == ["one"]


def test_a_small_adaptation_does_not_make_a_model_forget_how_much_it_has_learned(files, tmp_path):
    large, small = str(tmp_path / "large"), str(tmp_path / "small")
    words = trained("epochs=1", trees=files.more, output=large).training["words"]
    for flags in ({"trees": files.trees}, {"text": files.trees_text, "em": 1}):
        model = trained("epochs=1", init=large, output=small, **flags)
        assert model.training["most_words"] == words


def test_a_predictor_is_replaced_only_by_a_larger_one(tmp_path):
    def hidden(before, learned):
        (tmp_path / "text").write_text("w0 w1 w2 w3\n" * 3000)
        model = replace(random_model(hidden=before), training={"words": learned})
        request = Request(init="model", text=(str(tmp_path / "text"),)).starting_from(model)
        return resolve(request, read_inputs(request, model, tmp_path)).on_text.predictor.hidden

    assert [hidden(24, 10_000), hidden(24, 10), hidden(400, 10)] == [24, 192, 400]


def test_new_trees_and_text_are_both_used(files, start):
    progress = Recorder()
    trained("epochs=1", init=start[0], trees=files.dev, text=files.trees_text, progress=progress)
    assert {"tagger", "iteration 1 tagger"} <= set(progress.steps)


def test_a_result_that_is_worse_than_the_start_gets_a_warning(files, start, caplog):
    for flags in ({"trees": files.trees}, {"text": files.more_text, "em": 1}):
        trained("predictor.weight_decay=100", init=start[0], dev=files.dev, **flags)
    assert caplog.text.count("is worse than the starting model's") == 2


def test_divergence_in_em_or_the_second_stage_loses_no_model(files, start, caplog):
    flags = {"init": start[0], "trees": files.trees, "dev": files.dev, "preset": "fast"}
    model = trained("em.rate_share=1000", "rate=1e20", em=1, second_stage=True, **flags)
    assert model.training["held_out_ppl"] == pytest.approx(
        ppl(replace(start[1], search=model.search), files.dev)
    )
    assert model.training["preset"] == "default"
    assert "EM stops" in caplog.text
    assert "no second stage" in caplog.text
