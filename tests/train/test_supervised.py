import math
import time
from dataclasses import replace

import numpy as np
import pytest

from slm.data.corpus import Corpus
from slm.data.moves import build
from slm.data.synthetic import generate_treebank
from slm.data.text.normaliser import Normaliser
from slm.data.trees.heads import HeadRules
from slm.io.errors import TrainingError
from slm.io.settings import Override
from slm.lm.structured import ROLES
from slm.tasks.parsing import evaluate_parser
from slm.tasks.perplexity import measure_perplexity
from slm.train.progress import Progress
from slm.train.recipe import Recipe
from slm.train.supervised import train
from slm.train.trainer import Trainer
from slm.train.treebank import Treebank, words_of

SMALL = ("word_width=12", "label_width=8", "hidden=32", "batch=64", "epochs=3")


def read(folder, trees):
    path = folder / "trees.mrg"
    path.write_text("\n".join(trees))
    return Treebank.read(Corpus((str(path),)), None, Normaliser(), HeadRules.english())


@pytest.fixture(scope="module")
def treebank(tmp_path_factory):
    return read(tmp_path_factory.mktemp("trees"), generate_treebank(400, 0))


def trained(treebank, *settings, preset="default", threads=2, progress=None, **others):
    recipe = Recipe(preset, [Override.parse(each) for each in (*SMALL, *settings)])
    return train(treebank, recipe, threads, progress or Progress(), **others)


def weights(model):
    return np.concatenate([model.components[role].parameters.flat for role in ROLES])


def held_out_ppl(model, treebank):
    return measure_perplexity(model, words_of(treebank.held_out), 1).ppl


def held_out_losses(model, role="predictor"):
    return [epoch["held_out_loss"] for epoch in model.training["epochs"][role]]


@pytest.mark.parametrize("preset", ["fast", "default", "paper"])
def test_each_preset_learns_to_beat_a_unigram_model_and_to_parse(treebank, preset):
    model = trained(treebank, "epochs=15", "rate=0.01", preset=preset)
    counts = treebank.word_counts()
    shares = np.array([*counts.values(), len(treebank.train)]) / (
        counts.total() + len(treebank.train)
    )
    assert held_out_ppl(model, treebank) < 0.5 * math.exp(-shares @ np.log(shares))
    assert evaluate_parser(model, map(build, treebank.held_out), 2).f1 > 0.8


def test_a_seed_gives_one_model_on_any_number_of_threads(treebank):
    large = "hidden=400", "batch=512", "epochs=1"  # so that the products are shared out
    one = weights(trained(treebank, *large, threads=1))
    np.testing.assert_array_equal(one, weights(trained(treebank, *large, threads=3)))
    assert (one != weights(trained(treebank, *large, "seed=2"))).any()


def test_early_stopping_keeps_the_best_epoch(treebank, monkeypatch):
    checked = []
    fit = Trainer.fit

    def fit_and_check(self, *arguments):
        history = fit(self, *arguments)
        checked.append(self.held_out_loss())
        return history

    monkeypatch.setattr(Trainer, "fit", fit_and_check)
    overfitting = "dropout=0", "input_dropout=0", "word_dropout=0", "weight_decay=0", "rate=0.02"
    losses = held_out_losses(trained(treebank, *overfitting, "epochs=200", "patience=2"))
    assert len(losses) < 200
    assert checked[0] == min(losses) == losses[-3]


def test_a_nan_loss_stops_training_and_keeps_the_last_good_weights(treebank, monkeypatch, caplog):
    step, steps = Trainer.step, []

    def step_then_spoil(self, events, rate):
        steps.append(self.role == "predictor" and rate > 0)
        if sum(steps) == self.steps_per_epoch * 2 + 3 and steps[-1]:
            self.network.parameters["hidden_weights"][0, 0] = np.nan
        return step(self, events, rate)

    monkeypatch.setattr(Trainer, "step", step_then_spoil)
    model = trained(treebank, "epochs=5")
    assert len(held_out_losses(model)) == 2
    assert np.isfinite(weights(model)).all()
    assert math.isfinite(held_out_ppl(model, treebank))
    assert "NaN or exploded in epoch 3" in caplog.text


@pytest.mark.parametrize(
    "settings", [["rate=1e20"], ["optimiser=sgd", "rate=3", "activation=sigmoid"]]
)
def test_divergence_before_any_good_epoch_is_an_error(treebank, settings):
    with pytest.raises(TrainingError, match=r"predictor\.rate"):
        trained(treebank, *settings)


def test_a_deadline_shortens_the_plan_and_the_plan_is_followed(treebank):
    class Counting(Progress):
        steps = 0

        def planned(self, plan):
            self.plan = plan

        def step(self, stage, number):
            self.steps += 1

    for deadline, shortened in ((time.monotonic(), True), (time.monotonic() + 10**6, False)):
        progress = Counting()
        trained(treebank, progress=progress, deadline=deadline)
        assert progress.steps == sum(stage.steps for stage in progress.plan.values())
        assert (progress.plan["predictor"].epochs < 3) == shortened


def test_the_held_out_slice_is_not_trained_on(treebank):
    assert (len(treebank.train), len(treebank.held_out)) == (380, 20)
    assert not {id(steps) for steps in treebank.train} & {id(steps) for steps in treebank.held_out}


@pytest.mark.parametrize(
    "trees",
    [
        ["( (NN yes) )", "( (NN no) )"],
        ["( (S (NN a) (VB b)) )", "( (NN c) )"],
        ["( (NN c) )", "( (S (NN a) (VB b)) )", "( (X (. .)) )"],
    ],
)
def test_the_smallest_treebanks_give_a_proper_model(tmp_path, trees):
    model = trained(read(tmp_path, trees))
    state, _ = model.advance(model.start(), "anything")
    assert sum(probability for _, probability in model.next_words(state)) == pytest.approx(1)


@pytest.mark.parametrize("batch", [[], ["batch=10000"]])
def test_ten_trees_can_be_learned_by_heart(tmp_path, batch):
    few = read(tmp_path, generate_treebank(10, 0))
    recipe = Recipe("default", list(map(Override.parse, batch)))
    few = replace(few, held_out=few.train)
    model = train(few, recipe, 1, Progress())
    assert held_out_ppl(model, few) < 8  # a model that never moved has over 40


def test_held_out_trees_with_other_tags_get_a_warning(treebank, caplog):
    trained(treebank, "epochs=1")
    assert not caplog.text
    foreign = [[step._replace(tag="NOUN") for step in steps] for steps in treebank.held_out]
    model = trained(replace(treebank, held_out=foreign), "epochs=1")
    evaluate_parser(model, map(build, foreign), 1)
    assert caplog.text.count("100% of the words have a tag, such as NOUN") == 2
