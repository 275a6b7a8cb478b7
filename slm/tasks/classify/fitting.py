"""From examples to a classifier: held-out slices, folds, and the choice of the penalty."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from slm.io.errors import SettingError
from slm.tasks.classify.composition import Cells, MakeComposition
from slm.tasks.classify.examples import Examples, Numbers
from slm.tasks.classify.head import Tally
from slm.tasks.classify.labelling import Labelling
from slm.tasks.classify.model import Classifier
from slm.tasks.classify.settings import ClassifierSettings
from slm.tasks.classify.trainer import Report, Trainer
from slm.tasks.classify.vectors import WordVectors

_L2_FACTORS = (0.1, 1, 10)
_LEAST_HELD_OUT = 5  # fewer examples say nothing of which epoch is best


def _silent(message: str) -> None:
    pass


@dataclass(frozen=True)
class Recipe:
    settings: ClassifierSettings
    vectors: WordVectors | None = None
    composition: MakeComposition | None = None  # in place of the encoder over sentences
    threads: int = 1
    report: Report = _silent  # hears of each epoch and fold
    tick: Report = _silent  # hears of each step

    def fit(self, examples: Examples, dev: Examples | None = None) -> Classifier:
        """Examples with no classes give a coherence model."""
        settings = self._with_best_l2(examples) if self.settings.l2_folds > 1 else self.settings
        count = round(settings.held_out * len(examples))
        if dev is None and count >= _LEAST_HELD_OUT:
            order = _dealt(examples, settings.seed)
            is_held = np.zeros(len(examples), np.bool_)
            is_held[order[(2 * np.arange(count) + 1) * len(order) // (2 * count)]] = True
            examples, dev = _parted(examples, is_held)
        trainer = Trainer(examples, settings, self.vectors, self.composition, self.threads)
        model = trainer.run(dev, self.report, self.tick)
        if examples.sizes.max() == 1:
            _join_sentences_as_phrases(model)
        return model

    def cross_validate(self, examples: Examples, count: int) -> list[Tally]:
        """Each fold is scored by a model that has seen none of it, not even to choose an epoch."""
        tallies = []
        for number, (rest, fold) in enumerate(folds(examples, count, self.settings.seed), 1):
            tallies.append(replace(self, report=self.tick).fit(rest).evaluate(fold))
            self.report(f"fold {number} of {count}: accuracy {tallies[-1].accuracy:.4f}")
        return tallies

    def _with_best_l2(self, examples: Examples) -> ClassifierSettings:
        correct = {}
        for factor in _L2_FACTORS:
            trial = replace(self.settings, l2=factor * self.settings.l2, l2_folds=0)
            self.report(f"Trying l2 = {trial.l2:g}.")
            tallies = replace(self, settings=trial).cross_validate(examples, self.settings.l2_folds)
            correct[trial] = sum(tally.correct for tally in tallies)
        best = max(correct, key=correct.__getitem__)
        self.report(f"Chose l2 = {best.l2:g}.")
        return best


def folds(examples: Examples, count: int, seed: int) -> Iterator[tuple[Examples, Examples]]:
    """The rest, and the fold. Each fold has its share of each class."""
    if count > len(examples):
        raise SettingError(
            f"{len(examples)} examples cannot make {count} folds",
            "Give more examples, or fewer folds",
        )
    numbers = np.empty(len(examples), np.intp)
    numbers[_dealt(examples, seed)] = np.arange(len(examples)) % count
    for fold in range(count):
        yield _parted(examples, numbers == fold)


def _dealt(examples: Examples, seed: int) -> Numbers:
    """Shuffled within each class."""
    order = np.random.default_rng(seed).permutation(len(examples))
    return order[np.argsort(examples.labels[order], kind="stable")]


def _parted(examples: Examples, is_held: np.typing.NDArray[np.bool_]) -> tuple[Examples, Examples]:
    return examples.select(np.flatnonzero(~is_held)), examples.select(np.flatnonzero(is_held))


def _join_sentences_as_phrases(model: Classifier) -> None:
    """The recurrence had nothing to learn from, yet the model may be given longer texts."""
    if isinstance(model.head, Labelling) and isinstance(model.composition, Cells):
        learned = model.composition.shape.among(model.values)
        for values, source in zip(
            model.head.document_shape.among(model.values), learned, strict=True
        ):
            values[...] = source
