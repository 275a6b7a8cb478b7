import math

import numpy as np
import pytest

from slm.data.corpus import Corpus, read_trees
from slm.data.moves import build
from slm.data.synthetic import generate_treebank
from slm.data.text.normaliser import Normaliser
from slm.data.trees.binarisation import unbinarise
from slm.data.trees.heads import HeadRules
from slm.io.errors import TrainingError
from slm.io.settings import Override
from slm.lm.structured import ROLES
from slm.tasks.parsing import evaluate_parser
from slm.tasks.perplexity import measure_perplexity
from slm.training.components import ParseTrainer
from slm.training.inputs import Treebank, words_of
from slm.training.pipeline import train_model
from slm.training.progress import Progress
from slm.training.request import Request
from tests.training import small


def written(folder, trees):
    (folder / "trees.mrg").write_text("\n".join(trees))
    return (str(folder / "trees.mrg"),)


def read(paths):
    return Treebank.read(Corpus(paths), None, Normaliser(), HeadRules.english())


@pytest.fixture(scope="module")
def trees(tmp_path_factory):
    return written(tmp_path_factory.mktemp("trees"), generate_treebank(400, 0))


def trained(trees, *settings, **flags):
    return small.trained("hidden=32", "batch=64", *settings, trees=trees, **flags)


def weights(model):
    return np.concatenate([model.components[role].parameters.flat for role in ROLES])


def held_out_ppl(model, trees):
    return measure_perplexity(model, words_of(read(trees).held_out), 1).ppl


def held_out_losses(model, role="predictor"):
    return [epoch["held_out_loss"] for epoch in model.training["epochs"][role]]


@pytest.mark.parametrize("preset", ["fast", "default", "paper"])
def test_each_preset_learns_to_beat_a_unigram_model_and_to_parse(trees, preset):
    model = trained(trees, "epochs=15", "rate=0.01", preset=preset)
    treebank = read(trees)
    counts = treebank.word_counts()
    shares = np.array([*counts.values(), len(treebank.train)]) / (
        counts.total() + len(treebank.train)
    )
    assert held_out_ppl(model, trees) < 0.5 * math.exp(-shares @ np.log(shares))
    assert evaluate_parser(model, (unbinarise(build(x)) for x in treebank.held_out), 2)[0].f1 > 0.8


def test_a_seed_gives_one_model_on_any_number_of_threads(trees):
    large = "hidden=400", "batch=512", "epochs=1"  # so that the products are shared out
    one = weights(trained(trees, *large, threads=1))
    np.testing.assert_array_equal(one, weights(trained(trees, *large, threads=3)))
    assert (one != weights(trained(trees, *large, "seed=2"))).any()


def test_early_stopping_keeps_the_best_epoch(trees):
    overfitting = "dropout=0", "input_dropout=0", "word_dropout=0", "weight_decay=0", "rate=0.02"
    settings = (
        *overfitting,
        "schedule=halving",
        "patience=2",
        "tagger.epochs=1",
        "constructor.epochs=1",
    )
    stopped = trained(trees, *settings, "predictor.epochs=200")
    losses = held_out_losses(stopped)
    assert min(losses) == losses[-3]
    until_best = trained(trees, *settings, f"predictor.epochs={len(losses) - 2}")
    np.testing.assert_array_equal(weights(stopped), weights(until_best))


def test_a_nan_loss_stops_training_and_keeps_the_last_good_weights(trees, monkeypatch, caplog):
    step, steps = ParseTrainer.step, []

    def step_then_spoil(self, events, rate):
        steps.append(self.name == "predictor" and rate > 0)
        if sum(steps) == self.steps_per_epoch * 2 + 3 and steps[-1]:
            self.network.parameters["hidden_weights"][0, 0] = np.nan
        return step(self, events, rate)

    monkeypatch.setattr(ParseTrainer, "step", step_then_spoil)
    model = trained(trees, "epochs=5")
    assert len(held_out_losses(model)) == 2
    assert np.isfinite(weights(model)).all()
    assert math.isfinite(held_out_ppl(model, trees))
    assert "NaN or exploded in epoch 3" in caplog.text


@pytest.mark.parametrize(
    "settings", [["rate=1e20"], ["optimiser=sgd", "rate=3", "activation=sigmoid"]]
)
def test_divergence_before_any_good_epoch_is_an_error(trees, settings):
    with pytest.raises(TrainingError, match=r"predictor\.rate"):
        trained(trees, *settings)


def test_the_held_out_slice_is_not_trained_on(tmp_path):
    treebank = read(written(tmp_path, [f"( (NN w{number}x) )" for number in range(400)]))
    train, held_out = (
        {steps[0].word for steps in part} for part in (treebank.train, treebank.held_out)
    )
    assert (len(train), len(held_out), len(train | held_out)) == (380, 20, 400)


@pytest.mark.parametrize(
    "trees",
    [
        ["( (NN yes) )", "( (NN no) )"],
        ["( (S (NN a) (VB b)) )", "( (NN c) )"],
        ["( (NN c) )", "( (S (NN a) (VB b)) )", "( (X (. .)) )"],
    ],
)
def test_the_smallest_treebanks_give_a_proper_model(tmp_path, trees):
    model = trained(written(tmp_path, trees))
    state, _ = model.advance(model.start(), "anything")
    assert sum(probability for _, probability in model.next_words(state)) == pytest.approx(1)


@pytest.mark.parametrize("batch", [[], ["batch=10000"]])
def test_ten_trees_can_be_learned_by_heart(tmp_path, batch):
    few = written(tmp_path, generate_treebank(10, 0))
    request = Request(few, dev=few, overrides=list(map(Override.parse, ["cache=false", *batch])))
    assert small.ppl(train_model(request, 1, Progress()), few) < 8  # untrained, it is over 40


def test_held_out_trees_with_other_tags_get_a_warning(trees, tmp_path, caplog):
    trained(trees, "epochs=1")
    assert not caplog.text
    foreign = written(tmp_path, ["( (S (NOUN the) (NOUN contract)) )"])
    model = trained(trees, "epochs=1", dev=foreign)
    evaluate_parser(model, read_trees(Corpus(foreign)), 1)
    assert caplog.text.count("100% of the words have a tag, such as NOUN") == 2


def test_a_turkish_treebank_teaches_the_capital_of_dotless_i(tmp_path):
    trees = written(
        tmp_path, ["( (S (NN Işık) (VB kırıldı)) )", "( (S (NN İnsan) (VB ışık)) )"] * 5
    )
    model = trained(trees, "epochs=1")
    assert set(model.vocabulary.words) == {"ışık", "kırıldı", "insan"}
    assert model.normaliser.tokens(["IŞIK", "İnsan"]) == ["ışık", "insan"]
