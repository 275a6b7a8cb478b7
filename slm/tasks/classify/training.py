"""From files to a classifier: checks of the examples, cross-validation, and the training steps."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from slm.data.text.vocabulary import UNKNOWN_ID
from slm.io.errors import InputError, SettingError, warn
from slm.io.paths import names_of
from slm.io.progress import inform, tick
from slm.nn.optimisers import OPTIMISERS, RowAdaGrad
from slm.nn.parameters import Parameters
from slm.tasks.classify.coherence import CoherenceModel, no_orders
from slm.tasks.classify.examples import UNLABELLED, Examples, Numbers
from slm.tasks.classify.label_model import LabelModel
from slm.tasks.classify.labels import binary, conformed, is_named_pair, listed
from slm.tasks.classify.model import (
    WORDS,
    Classifier,
    CompiledComposition,
    Composition,
    Gradients,
    Metrics,
    new_normaliser,
)
from slm.tasks.classify.reading import ExampleReader
from slm.tasks.classify.settings import COHERENCE, ClassifierSettings
from slm.tasks.classify.vectors import WordVectors, first_embeddings
from slm.training import loop
from slm.training.progress import Epoch, Progress

_MANY_CLASSES = 20  # with fewer than two examples each, the column is probably not the labels
_L2_FACTORS = (0.1, 1, 10)
_LEAST_HELD_OUT = 5  # fewer examples say nothing of which epoch is best
_LEAST_STEPS = 40  # in an epoch: a small corpus is passed over several times


def read_training_data(
    reader: ExampleReader, paths: Sequence[str], dev_paths: Sequence[str], as_binary: bool
) -> tuple[Examples, Examples | None, str]:
    """The examples, any development set, and whether the trees are given, parsed or balanced."""
    name, dev_name = names_of(paths), names_of(dev_paths)
    raw = reader.read_raw(paths)
    raw_dev = reader.read_raw(dev_paths) if dev_paths else []
    if reader.task != COHERENCE:
        _check_classes([each.label for each in raw], name)  # before the long work of parsing
    trees = "given" if raw[0].tree else "parsed" if reader.parser else "balanced"
    if trees == "balanced":
        inform("With no --parser, each sentence gets a balanced binary tree.")
    examples, dev = reader.parse(raw), reader.parse(raw_dev) if raw_dev else None
    if reader.task == COHERENCE:
        return _orderable(examples, name), dev and _orderable(dev, dev_name), trees
    if as_binary and not is_named_pair(examples.classes):
        examples = binary(examples, (), name)
        dev = dev and binary(dev, examples.scale, dev_name)
        _check_classes([examples.classes[at] for at in examples.labels if at != UNLABELLED], name)
    return examples, dev and conformed(dev, examples.classes, dev_name), trees


def _check_classes(labels: list[str], name: str) -> None:
    classes = list(dict.fromkeys(labels))
    if len(classes) < 2:
        raise InputError(
            f"every example has the label {classes[0] if classes else 'neutral'!r}",
            "Give examples of two classes or more",
            name,
        )
    if len(classes) > max(_MANY_CLASSES, len(labels) / 2):
        raise InputError(
            f"{len(labels):,} examples have {len(classes):,} labels ({listed(classes[:3])})",
            "Give several examples of each class, or another --label-column",
            name,
        )


def _orderable(examples: Examples, name: str) -> Examples:
    chosen = np.flatnonzero(examples.sizes > 1)
    if not len(chosen):
        raise no_orders(name)
    if skipped := len(examples) - len(chosen):
        warn(f"skipped {skipped} documents of one sentence.", name)
    return examples.select(chosen)


@dataclass(frozen=True)
class Estimator:
    """A way to train, which can be fitted to any examples."""

    settings: ClassifierSettings
    vectors: WordVectors | None = None
    composition: type[Composition] = CompiledComposition
    threads: int = 1
    say: Callable[[str], None] = inform  # hears of each epoch and fold

    def fit(self, examples: Examples, dev: Examples | None = None) -> Classifier:
        """Keeps the epoch that is best on `dev`. With no classes, it is a coherence model."""
        settings = self._with_best_l2(examples) if self.settings.l2_folds > 1 else self.settings
        count = round(settings.held_out * len(examples))
        if dev is None and count >= _LEAST_HELD_OUT:
            order = _stratified_order(examples, settings.seed)
            held = order[(2 * np.arange(count) + 1) * len(order) // (2 * count)]
            examples, dev = _split_off(examples, held)
        trainer = ClassifierTrainer(replace(self, settings=settings), examples, dev)
        steps, model = settings.epochs * trainer.steps_per_epoch, trainer.model
        with np.errstate(over="ignore", invalid="ignore"):  # divergence has its own error
            epochs = loop.fit(trainer, settings, steps, trainer.name, _Reporter(self, trainer))
        best = max(epoch.number for epoch in epochs if epoch.is_best)
        model.training = {
            "examples": len(examples),
            "held_out": len(dev) if dev else 0,
            "best_epoch": best,
            "held_out_accuracy": trainer.accuracies[best - 1],
            "curve": [
                {"loss": epoch.train_loss, "held_out_accuracy": accuracy}
                for epoch, accuracy in zip(epochs, trainer.accuracies, strict=False)
            ],
        }
        is_compiled = self.composition is CompiledComposition
        if isinstance(model, LabelModel) and is_compiled and examples.sizes.max() == 1:
            model.join_sentences_as_phrases()
        return model

    def cross_validate(self, examples: Examples, count: int) -> list[Metrics]:
        """Each fold is scored by a model that has seen none of it, not even to choose an epoch."""
        scores = []
        for number, (rest, fold) in enumerate(folds(examples, count, self.settings.seed), 1):
            scores.append(replace(self, say=tick).fit(rest).evaluate(fold))
            self.say(f"fold {number} of {count}: accuracy {scores[-1].accuracy:.4f}")
        return scores

    def _with_best_l2(self, examples: Examples) -> ClassifierSettings:
        correct = {}
        for factor in _L2_FACTORS:
            trial = replace(self.settings, l2=factor * self.settings.l2, l2_folds=0)
            self.say(f"Trying l2 = {trial.l2:g}.")
            scores = replace(self, settings=trial).cross_validate(examples, self.settings.l2_folds)
            correct[trial] = sum(each.correct for each in scores)
        best = max(correct, key=correct.__getitem__)
        self.say(f"Chose l2 = {best.l2:g}.")
        return best


def folds(examples: Examples, count: int, seed: int) -> Iterator[tuple[Examples, Examples]]:
    """The rest, and the fold. Each fold has its share of each class."""
    if count > len(examples):
        raise SettingError(
            f"{len(examples)} examples cannot make {count} folds",
            "Give more examples, or fewer folds",
        )
    order = _stratified_order(examples, seed)
    return (_split_off(examples, order[fold::count]) for fold in range(count))


def _stratified_order(examples: Examples, seed: int) -> Numbers:
    """Shuffled within each class."""
    order = np.random.default_rng(seed).permutation(len(examples))
    return order[np.argsort(examples.labels[order], kind="stable")]


def _split_off(examples: Examples, held: Numbers) -> tuple[Examples, Examples]:
    rest = np.delete(np.arange(len(examples)), held)
    return examples.select(rest), examples.select(np.sort(held))


class ClassifierTrainer(loop.Trainer[Examples]):
    """Makes a new model, and takes its steps. Tables of rows learn by AdaGrad."""

    name = "classifier"
    remedy = "Lower rate and vector_rate"

    def __init__(self, estimator: Estimator, examples: Examples, dev: Examples | None) -> None:
        self._examples, self._dev, settings = examples, dev, estimator.settings
        self.random = np.random.default_rng(settings.seed)
        normaliser = new_normaliser(examples, settings.keep_case)
        vocabulary, embeddings, trained = first_embeddings(
            examples, normaliser, estimator.vectors, settings, self.random
        )
        self.model = model = (LabelModel if examples.classes else CoherenceModel)(
            settings,
            examples.scale or examples.classes,
            normaliser,
            vocabulary,
            embeddings.shape[1],
            estimator.threads,
            estimator.composition,
            len(examples.category_names),
        )
        if isinstance(model, LabelModel) and examples.scale:
            model.make_binary()
        parameters, table_shapes = Parameters(model.shapes()), model.composition.table_shapes()
        tables = {name: np.zeros(shape, np.float32) for name, shape in table_shapes.items()}
        model.values |= {**parameters, WORDS: embeddings, **tables}
        model.initialise(self.random)
        if settings.vector_rate:
            tables[WORDS] = embeddings[:trained]
        self.weights = [parameters.flat, *(table.reshape(-1) for table in tables.values())]
        self.thread_pool = model.thread_pool
        self._optimiser = OPTIMISERS[settings.optimiser](
            parameters, settings.l2, settings.batch, self.thread_pool
        )
        # AdamW's decay is on another scale than a penalty in the loss.
        penalty = settings.l2 if settings.optimiser == "adagrad" else 0
        self._row_optimisers = {
            name: RowAdaGrad(table, penalty, settings.batch, self.thread_pool)
            for name, table in tables.items()
        }
        batches = math.ceil(len(examples) / settings.batch)
        self._passes = math.ceil(_LEAST_STEPS / batches)
        self.steps_per_epoch = batches * self._passes
        self.accuracies: list[float | None] = []  # on the development set, after each epoch

    def batches(self, shard: int) -> Iterator[Examples]:
        count, size = len(self._examples), self.model.settings.batch
        for _ in range(self._passes):
            order = self.random.permutation(count)
            yield from map(self._examples.select, np.split(order, range(size, count, size)))

    def step(self, batch: Examples, share: float) -> tuple[float, float]:
        settings = self.model.settings

        def add_gradient(dense: Parameters, _: float) -> float:
            gradients = Gradients(dense, {})
            loss = self.add_gradient(batch, gradients)
            for name, rows in gradients.rows.items():
                rate = settings.vector_rate if name == WORDS else settings.rate
                self._row_optimisers[name].step(share * rate, *rows)
            return loss

        return self._optimiser.step(share * settings.rate, add_gradient), len(batch)

    def add_gradient(self, batch: Examples, gradients: Gradients) -> float:
        """Returns the batch's summed loss."""
        model, settings, random = self.model, self.model.settings, self.random
        forest = model.forest(batch)
        if settings.word_dropout:
            forest.words[random.random(len(forest.words)) < settings.word_dropout] = UNKNOWN_ID
        drop = model.dropout(settings.input_dropout, random)
        leaves = drop(model.values[WORDS].take(forest.words, axis=0))
        nodes = model.composition.forward(leaves, forest)
        loss, back = model.add_gradient(nodes, batch, gradients.dense, random)
        back = model.composition.backward(back, gradients)
        if settings.vector_rate:
            gradients.rows[WORDS] = forest.words, drop(np.ascontiguousarray(back, np.float32))
        return loss

    def evaluate(self) -> loop.HeldOut | None:
        metrics = self.model.evaluate(self._dev) if self._dev else None
        self.accuracies.append(metrics.accuracy if metrics else None)
        return loop.HeldOut(metrics.loss, metrics.correct) if metrics else None


@dataclass
class _Reporter(Progress):
    estimator: Estimator
    trainer: ClassifierTrainer

    def step(self, stage: str, number: int) -> None:
        steps = self.trainer.steps_per_epoch
        epoch, step = divmod(number - 1, steps)
        tick(f"epoch {epoch + 1}: step {step + 1:,} of {steps:,}")

    def epoch(self, stage: str, epoch: Epoch) -> None:
        accuracy = self.trainer.accuracies[-1]
        held_out = "" if accuracy is None else f", held-out accuracy {accuracy:.4f}"
        self.estimator.say(f"epoch {epoch.number}: loss {epoch.train_loss:.4f}{held_out}")
