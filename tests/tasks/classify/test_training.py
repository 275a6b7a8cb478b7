from dataclasses import replace

import numpy as np
import pytest

from slm.nn.parameters import Parameters
from slm.tasks.classify.labels import binary, labelled
from slm.tasks.classify.model import WORDS, Composition, Gradients
from slm.tasks.classify.parsing import parse_texts
from slm.tasks.classify.training import ClassifierTrainer, Estimator
from slm.tasks.classify.vectors import WordVectors
from tests.tasks.classify.samples import reports, reviews, small, trees


def review_examples(count, seed=0):
    texts, labels = zip(*reviews(count, seed), strict=True)
    return labelled(parse_texts(texts, None), labels)


TREES = trees("(3 (2 a) (4 (3 b) (2 a)))", "(1 c)", "(2 (0 (1 d) (2 e)) (2 f))")
ONLY_ROOTS = {"inherited_weight": 0, "phrase_weight": 0}
CASES = {
    "phrases": (TREES, small(phrase_weight=0.5)),
    "poles": (binary(TREES), small(encoder="benn")),
    "roots": (TREES, small(encoder="recursive", **ONLY_ROOTS)),
    "documents": (review_examples(4), small(**ONLY_ROOTS)),
    "inherited": (review_examples(4), small(encoder="benn", inherited_weight=2)),
    "windows": (parse_texts(reports(2), None), small("coherence", hidden=0, window=2)),
    "hidden": (parse_texts(reports(2), None), small("coherence")),
}


@pytest.mark.parametrize("case", CASES)
def test_every_gradient_agrees_with_finite_differences(case):
    examples, settings = CASES[case]
    settings = replace(settings, dropout=0.2, input_dropout=0.2, word_dropout=0.2)
    trainer = ClassifierTrainer(Estimator(settings), examples, None)
    model, random = trainer.model, np.random.default_rng(0)
    for values in model.values.values():
        values[...] = random.normal(0, 0.5, values.shape)

    def loss_and_gradients():
        gradients = Gradients(Parameters(model.shapes()), {})
        trainer.random = np.random.default_rng(1)
        loss = trainer.add_gradient(examples, gradients)
        words = np.zeros_like(model.values[WORDS])
        np.add.at(words, *gradients.rows[WORDS])
        return loss, {**gradients.dense, WORDS: words}

    for name, gradient in loss_and_gradients()[1].items():
        values, direction = model.values[name], random.normal(size=gradient.shape)
        start, losses = values.copy(), []
        for step in (2e-4, -2e-4, 0):
            values[...] = start + step * direction
            losses.append(loss_and_gradients()[0])
        wanted = (losses[0] - losses[1]) / 4e-4
        assert (gradient * direction).sum() == pytest.approx(wanted, rel=0.02, abs=0.01), name


@pytest.mark.parametrize(("encoder", "preset"), [("wnn", "paper"), ("benn", "default")])
def test_a_deciding_word_is_found_in_any_sentence(encoder, preset):
    settings = small(preset=preset, encoder=encoder, epochs=4)
    model = Estimator(settings).fit(review_examples(200))
    assert model.evaluate(review_examples(100, seed=1)).accuracy > 0.95


def test_cross_validation_cannot_learn_random_labels():
    labels = np.random.default_rng(0).choice(["x", "y"], 120).tolist()
    examples = labelled(parse_texts([f"w{at} a" for at in range(120)], None), labels)
    estimator = Estimator(small(held_out=0.0, epochs=4))
    assert estimator.fit(examples).evaluate(examples).accuracy > 0.9
    assert sum(fold.correct for fold in estimator.cross_validate(examples, 3)) < 78


def test_cross_validation_rejects_a_crushing_penalty():
    settings = small(preset="paper", l2=0.03, l2_folds=2, held_out=0.0, epochs=1)
    assert Estimator(settings).fit(review_examples(100)).settings.l2 == pytest.approx(0.003)


def test_with_nothing_held_out_every_epoch_is_run_and_the_last_is_kept():
    said = []
    model = Estimator(small(epochs=3, patience=1), say=said.append).fit(review_examples(10))
    losses = [epoch["loss"] for epoch in model.training["curve"]]
    assert said == [f"epoch {at}: loss {loss:.4f}" for at, loss in enumerate(losses, 1)]
    assert (model.training["best_epoch"], model.training["held_out"]) == (3, 0)


def test_the_best_epoch_is_kept():
    examples = review_examples(60)
    contrary = replace(examples, labels=1 - examples.labels)
    model = Estimator(small(epochs=9, patience=2)).fit(examples, contrary)
    accuracies = [epoch["held_out_accuracy"] for epoch in model.training["curve"]]
    assert model.evaluate(contrary).accuracy == max(accuracies)
    assert len(accuracies) == model.training["best_epoch"] + 2


@pytest.mark.parametrize("rate", [0.0, 0.1])
def test_a_word_that_only_the_vectors_have_is_understood(rate):
    given = WordVectors(
        ["good", "Superb", "bad", "awful"], np.float32([[2, 0], [2, 0], [0, 2], [0, 2]])
    )
    settings = small(vector_rate=rate, vector_size=0.0, epochs=4)
    model = Estimator(settings, given).fit(review_examples(100))
    unseen = parse_texts(["The superb film.", "The awful film."], None)
    assert model.probabilities(unseen).argmax(axis=1).tolist() == [1, 0]
    good = model.values[WORDS][model.vocabulary.ids(["good"])[0]]
    assert (good[:2].tolist() == [2, 0]) == (rate == 0)


class Sums(Composition):
    """A parent is the sum of its children, and each word adds a row of a table of its own."""

    def shapes(self):
        return {}

    def table_shapes(self):
        return {"offsets": (len(self.model.vocabulary.symbols), self.width)}

    def initialise(self, random):
        pass

    def forward(self, leaves, forest):
        self.forest, nodes = forest, list(leaves + self.values["offsets"][forest.words])
        for left, right in forest.children:
            nodes.append(nodes[left] + nodes[right])
        return np.array(nodes)

    def backward(self, back, gradients):
        leaves = len(self.forest.words)
        for parent, pair in reversed(list(enumerate(self.forest.children, leaves))):
            back[pair] += back[parent]
        gradients.rows["offsets"] = self.forest.words, back[:leaves]
        return back[:leaves]


def test_another_composition_learns_through_its_own_table():
    estimator = Estimator(small(vector_rate=0.0, batch=10, rate=0.05), composition=Sums)
    model = estimator.fit(review_examples(100))
    assert model.values["offsets"].any()
    assert model.evaluate(review_examples(100, seed=1)).accuracy > 0.9
