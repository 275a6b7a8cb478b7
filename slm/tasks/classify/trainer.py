"""Steps and epochs of training, for every task and composition."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from slm.data.text.vocabulary import UNKNOWN_ID
from slm.io.errors import TrainingError
from slm.nn.optimisers import OPTIMISERS, RowAdaGrad, WeightAverage
from slm.nn.parameters import Parameters
from slm.tasks.classify.composition import Gradients, MakeComposition
from slm.tasks.classify.examples import Examples, Numbers
from slm.tasks.classify.head import Dropout
from slm.tasks.classify.lexicon import make_lexicon
from slm.tasks.classify.model import WORDS, Classifier
from slm.tasks.classify.settings import ClassifierSettings
from slm.tasks.classify.vectors import WordVectors

Report = Callable[[str], None]

_LEAST_STEPS = 40  # in an epoch: a small corpus is passed over several times


class Trainer:
    def __init__(
        self,
        examples: Examples,
        settings: ClassifierSettings,
        vectors: WordVectors | None = None,
        composition: MakeComposition | None = None,
        threads: int = 1,
    ) -> None:
        self._examples, self._settings = examples, settings
        self._random = random = np.random.default_rng(settings.seed)
        vocabulary, table, trained = make_lexicon(examples, vectors, settings, random)
        categories, outputs = len(examples.category_names), examples.scale or examples.classes
        self.model = model = Classifier(
            settings, outputs, vocabulary, table, threads, composition, categories
        )
        if examples.scale:
            model.make_binary()
        model.composition.initialise(random)
        model.head.initialise(random)
        self._optimiser = OPTIMISERS[settings.optimiser](
            model.parameters, settings.l2, settings.batch, model.thread_pool
        )
        tables = {name: each for name, each in model.tables.items() if name != WORDS}
        if settings.vector_rate:
            tables[WORDS] = table[:trained]
        # AdamW's decay is on another scale than a penalty in the loss.
        penalty = settings.l2 if settings.optimiser == "adagrad" else 0
        self._row_optimisers = {
            name: RowAdaGrad(each, penalty, settings.batch, model.thread_pool)
            for name, each in tables.items()
        }
        self._learned = [model.parameters.flat, *(each.reshape(-1) for each in tables.values())]
        batches = math.ceil(len(examples) / settings.batch)
        self._passes = math.ceil(_LEAST_STEPS / batches)
        self._steps = batches * self._passes  # in an epoch
        self._averages = [
            WeightAverage(values, settings.averaging * self._steps, model.thread_pool)
            for values in (self._learned if settings.averaging else ())
        ]

    def add_gradient(
        self, batch: Examples, gradients: Gradients, random: np.random.Generator
    ) -> float:
        """Returns the batch's summed loss."""
        model, settings = self.model, self._settings
        forest = model.forest(batch)
        if settings.word_dropout:
            forest.words[random.random(len(forest.words)) < settings.word_dropout] = UNKNOWN_ID
        drop = Dropout(settings.input_dropout, random, model.thread_pool)
        leaves = drop(model.tables[WORDS].take(forest.words, axis=0))
        nodes = model.composition.forward(leaves, forest)
        loss, back = model.head.learn(nodes, batch, gradients.dense, random)
        back = model.composition.backward(back, gradients)
        if settings.vector_rate:
            gradients.rows[WORDS] = forest.words, drop(np.ascontiguousarray(back, np.float32))
        return loss

    def step(self, batch: Examples, share: float = 1.0) -> float:
        """One update, at this share of the rates. Returns the batch's summed loss before it."""
        settings = self._settings

        def add_gradient(dense: Parameters, _: float) -> float:
            gradients = Gradients(dense, {})
            loss = self.add_gradient(batch, gradients, self._random)
            for name, rows in gradients.rows.items():
                rate = settings.vector_rate if name == WORDS else settings.rate
                self._row_optimisers[name].step(share * rate, *rows)
            return loss

        loss = self._optimiser.step(share * settings.rate, add_gradient)
        for average in self._averages:
            average.count_step()
        return loss

    def run(self, dev: Examples | None, report: Report, tick: Report) -> Classifier:
        """Keeps the epoch that is most accurate on `dev`, or with none the last."""
        settings, curve = self._settings, []
        best, best_epoch, kept = (-math.inf, 0.0), 0, self._learned
        for epoch in range(1, settings.epochs + 1):
            with np.errstate(over="ignore", invalid="ignore"):  # divergence has its own error
                loss = self._epoch(epoch, tick)
            with self._averaged():
                tally = self.model.evaluate(dev) if dev else None
                merit = (tally.correct, -tally.loss) if tally else (epoch, 0.0)
                if merit > best:
                    best, best_epoch, kept = merit, epoch, [each.copy() for each in self._learned]
            curve.append({"loss": loss, "held_out_accuracy": tally and tally.accuracy})
            verdict = f", held-out accuracy {tally.accuracy:.4f}" if tally else ""
            report(f"epoch {epoch}: loss {loss:.4f}{verdict}")
            if epoch - best_epoch >= settings.patience:
                break
        for values, chosen in zip(self._learned, kept, strict=True):
            values[:] = chosen
        self.model.training = {
            "examples": len(self._examples),
            "held_out": len(dev) if dev else 0,
            "best_epoch": best_epoch,
            "held_out_accuracy": curve[best_epoch - 1]["held_out_accuracy"],
            "curve": curve,
        }
        return self.model

    def _epoch(self, epoch: int, tick: Report) -> float:
        """Returns the mean loss of an example."""
        settings, loss = self._settings, 0.0
        for step, chosen in enumerate(self._batches()):
            done = (epoch - 1 + step / self._steps) / settings.epochs
            share = 1 - done if settings.schedule == "linear" else 1
            loss += self.step(self._examples.select(chosen), share)
            if not math.isfinite(loss):
                raise TrainingError("the loss is no longer finite", "Lower rate and vector_rate")
            tick(f"epoch {epoch}: step {step + 1:,} of {self._steps:,}")
        return loss / (self._passes * len(self._examples))

    def _batches(self) -> Iterator[Numbers]:
        count, size = len(self._examples), self._settings.batch
        for _ in range(self._passes):
            yield from np.split(self._random.permutation(count), range(size, count, size))

    @contextmanager
    def _averaged(self) -> Iterator[None]:
        with ExitStack() as stack:
            for average in self._averages:
                stack.enter_context(average.in_place())
            yield
