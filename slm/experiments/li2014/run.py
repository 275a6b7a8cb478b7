"""Trains and scores each row of the chosen tasks. Each seed or fold of a row is a cell."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from itertools import product
from pathlib import Path

from slm.experiments.cells import Result, kept_result, key_of
from slm.experiments.li2014.bags import measure_bag
from slm.experiments.li2014.data import Split, digest_of, find_files, read_parts, write_word2vec
from slm.experiments.li2014.plan import COMPOSITIONS, TASKS, WORD2VEC, Bag, Network, Row
from slm.io import make_folder
from slm.io.errors import SettingError
from slm.io.progress import inform, tick
from slm.io.resources import check_installed
from slm.tasks.classify.examples import UNLABELLED, Examples
from slm.tasks.classify.label_model import LabelModel
from slm.tasks.classify.model import Classifier
from slm.tasks.classify.parsing import parser_checksum
from slm.tasks.classify.reading import ExampleReader
from slm.tasks.classify.settings import COHERENCE, LABELS, PRESETS, ClassifierSettings
from slm.tasks.classify.training import Estimator, folds
from slm.tasks.classify.vectors import WordVectors, read_vectors

SLICES = 10  # one of which is held out, where there is no development set


@dataclass(frozen=True)
class Setup:
    data: Path
    output: Path
    reader: ExampleReader
    vectors: str | None  # in place of the data folder's GloVe
    seed: int
    seeds: int
    folds: int
    epochs: int | None


def run_experiment(names: Sequence[str], setup: Setup) -> Result:
    """Whatever is missing is found out before any training."""
    runs = {name: _TaskRun(name, setup) for name in TASKS if name in names}
    make_folder(setup.output / "cells")
    # A task's data is let go when it is done.
    return {"seed": setup.seed, "tasks": {name: runs.pop(name).results() for name in list(runs)}}


class _TaskRun:
    """It reads the data only if some cell is unfinished."""

    def __init__(self, name: str, setup: Setup) -> None:
        self._name, self._task, self._setup = name, TASKS[name], setup
        self._paths = find_files(self._task.data, setup.data)
        parser = None if self._task.data == "sst" else setup.reader.parser
        if self._task.data != "sst" and parser is None:
            raise SettingError(
                f"the task {name} is text, which needs a parser",
                "Give --parser a model from `slm train`, or choose --task sst5 or sst2",
            )
        if any(isinstance(row.model, Bag) for row in self._task.rows):
            check_installed("sklearn", "the bag-of-words baselines", "scikit-learn")
        self._data_key = key_of(
            digest_of(self._paths),
            parser and parser_checksum(parser),
            [setup.seed, setup.folds if name == "mr" else None],
        )
        self._glove = None
        if name == "imdb":
            check_installed("gensim", "IMDB's word vectors, on Python 3.13 or older")
            self._vectors_key = key_of(self._data_key, WORD2VEC)
        else:
            self._glove = setup.vectors or find_files("glove", setup.data)[0]
            self._vectors_key = digest_of([self._glove])

    def results(self) -> Result:
        facts = kept_result(self._cell(f"{self._name} data", self._vectors_key), self._facts)
        rows = {row.name: self._runs(row) for row in self._task.rows if row.model}
        return {**facts, "settings": asdict(self._settings(Network(), 0)), "rows": rows}

    def _cell(self, name: str, *inputs: object) -> Path:
        stem = re.sub(r"\W+", "-", name.lower())
        return self._setup.output / "cells" / f"{stem}-{key_of(self._data_key, inputs)}.json"

    @cached_property
    def _parts(self) -> list[Examples]:
        inform(f"Reading {self._name}.")
        return read_parts(self._task.data, self._paths, self._setup.reader)

    @cached_property
    def _splits(self) -> list[Split]:
        parts, seed = self._parts, self._setup.seed
        if len(parts) == 3:
            return [Split(parts[0], parts[1], parts[2], False)]
        pairs = folds(parts[0], self._setup.folds, seed) if len(parts) == 1 else [tuple(parts)]
        return [Split(*next(folds(rest, SLICES, seed)), test, True) for rest, test in pairs]

    def _as_scored(self, fold: int) -> Split:
        split = self._splits[fold]
        return split.binary() if self._name == "sst2" else split

    @cached_property
    def _vectors(self) -> WordVectors:
        words = [word for part in self._parts for word in part.words]
        if self._glove:
            return read_vectors(self._glove, words)
        path = self._setup.output / f"word2vec-{self._vectors_key}.bin"
        if not path.exists():
            inform("Training word2vec.")
            write_word2vec(path, self._parts[0], WORD2VEC, self._setup.seed)
        return read_vectors(str(path), words)

    def _facts(self) -> Result:
        def scored(part: Examples) -> int:
            return int((part.labels != UNLABELLED).sum()) if part.classes else len(part)

        splits = list(map(self._as_scored, range(len(self._splits))))
        return {
            "train": scored(splits[0].train),
            "held_out": scored(splits[0].dev),
            "test": sum(scored(split.test) for split in splits),
            "folds": len(splits),
            "vector_width": self._vectors.values.shape[1],
        }

    def _settings(self, network: Network, repeat: int) -> ClassifierSettings:
        default = PRESETS[COHERENCE if self._name == "coherence" else LABELS]["default"]
        changes = {**self._task.changes, **network.changes, "seed": self._setup.seed + repeat}
        settings = replace(default, encoder=network.encoder, **changes)
        return replace(settings, epochs=self._setup.epochs or settings.epochs)

    def _runs(self, row: Row) -> list[Result]:
        model, setup = row.model, self._setup
        every_fold = range(setup.folds if self._name == "mr" else 1)
        if isinstance(model, Bag):
            return [
                self._kept(f"{self._name} {row.name}", fold, partial(self._bag, model), model)
                for fold in every_fold
            ]
        assert model
        seeds = setup.seeds if self._task.has_seeds and not model.rival else 1
        runs = []
        for fold, repeat in product(every_fold, range(seeds)):
            settings = self._settings(model, repeat)
            factors = (1,) if model.rival else self._task.rate_factors
            trials = [replace(settings, rate=settings.rate * factor) for factor in factors]
            inputs = model, list(map(asdict, trials)), self._vectors_key
            # Both of SST's tasks are scored from one network, so its cell is the data set's.
            name = f"{self._task.data} {row.name}, seed {settings.seed}"
            run = self._kept(name, fold, partial(self._network, model, trials), inputs)
            two_classes = run.pop("two_classes", {})
            runs.append(run | two_classes if self._name == "sst2" else run)
        return runs

    def _kept(
        self, name: str, fold: int, measure: Callable[[int], Result], inputs: object
    ) -> Result:
        def measured() -> Result:
            inform(f"Training {name}{f', fold {fold + 1}' * (len(self._splits) > 1)}.")
            start = time.process_time()
            return measure(fold) | {"cpu_seconds": time.process_time() - start}

        return kept_result(self._cell(name, fold, inputs), measured)

    def _bag(self, bag: Bag, fold: int) -> Result:
        return measure_bag(bag, self._as_scored(fold))

    def _network(self, network: Network, trials: Sequence[ClassifierSettings], fold: int) -> Result:
        split, vectors = self._splits[fold], self._vectors if network.has_vectors else None
        threads = self._setup.reader.threads
        estimator = Estimator(trials[0], vectors, COMPOSITIONS[network.rival], threads, say=tick)
        models = (replace(estimator, settings=each).fit(split.train, split.dev) for each in trials)
        model = max(models, key=lambda each: each.training["held_out_accuracy"])
        result = _scores(model, split) | {
            "epochs": model.settings.epochs,
            "best_epoch": model.training["best_epoch"],
            "rate": model.settings.rate,
            "seed": model.settings.seed,
        }
        if self._task.data == "sst" and isinstance(model, LabelModel):
            model.make_binary()
            result["two_classes"] = _scores(model, split.binary())
        return result


def _scores(model: Classifier, split: Split) -> Result:
    return {
        "accuracy": model.evaluate(split.test).accuracy,
        "held_out_accuracy": model.evaluate(split.dev).accuracy,
    }
