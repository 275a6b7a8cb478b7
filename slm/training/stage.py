"""What a stage of training is, and what all the stages of a run share."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from slm._core.arrays import Ids
from slm._core.kernels import ThreadPool
from slm.data.blocks import TextBlock
from slm.lm.base import LanguageModel, Scores, score_given
from slm.lm.container import Stored
from slm.lm.structured import StructuredModel
from slm.parallel.jobs import InProcess, Runner
from slm.training.checkpoint import Checkpoint
from slm.training.inputs import Inputs
from slm.training.local_sgd import FEWEST_SHARDS, MOST_WORKERS, OVERHEAD, LocalSgd
from slm.training.loop import fit
from slm.training.network_trainer import NetworkTrainer
from slm.training.progress import Progress, Schedule, Workload
from slm.training.resolve import RunSettings
from slm.training.shards import ShardedText, deal
from slm.training.vocabulary import Net, carried_over, find_proxies
from slm.training.word_statistics import WordStatistics

Input = TypeVar("Input")

_TIME_FOR_STEPS = 0.92  # of a stage's; the rest is for held-out perplexities
_SAMPLE_TOKENS = 2_000_000  # from which word classes and proxies are found

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stage(ABC, Generic[Input]):
    """Takes a model and gives a model. The pipeline sets its deadline, and saves its result."""

    time: float = 0.0  # its claim on a time budget, beside the other stages' claims

    @property
    @abstractmethod
    def name(self) -> str:
        """No two stages of a run share one."""

    @abstractmethod
    def describe(self, settings: RunSettings) -> str:
        """For --dry-run."""

    @abstractmethod
    def run(self, model: Input, run: "Run") -> LanguageModel: ...


@dataclass
class Run:
    settings: RunSettings
    inputs: Inputs
    runner: Runner
    progress: Progress
    checkpoint: Checkpoint
    deadline: float | None = None  # of the present stage, as a time.monotonic() value

    def __post_init__(self) -> None:
        self.thread_pool = ThreadPool(self.runner.threads)
        self._scores: dict[LanguageModel, Scores] = {}

    @cached_property
    def text(self) -> ShardedText:
        """What EM and the LSTMs learn from: the --text, or else the trees' sentences."""
        spool, vocabulary = self.inputs.spool, self.settings.vocabulary
        assert spool
        dev = [block.input_ids(vocabulary) for block in self.inputs.held_out]
        held_out = np.concatenate(dev) if dev else self.inputs.set_aside
        return deal(spool, held_out, vocabulary, self.settings.on_text.seed)

    @cached_property
    def held_out(self) -> TextBlock:
        blocks, spool = self.inputs.held_out, self.inputs.spool
        return (
            spool.block(self.inputs.set_aside) if spool and not blocks else TextBlock.joined(blocks)
        )

    def score(self, model: LanguageModel) -> Scores:
        """Of the held-out text. A model that several stages wrap in turn scores it only once."""
        return score_given(model, self.held_out, self.thread_pool.size, self._scores)

    def held_out_ppl(self, model: LanguageModel) -> float:
        return float(np.exp(-self.score(model).closed.mean()))

    @cached_property
    def word_statistics(self) -> WordStatistics:
        """Of `text`."""
        text, matches = self.text, self.settings.on_text.match_unknown_rate
        held_out = text.held_out if matches else None
        return WordStatistics(
            self.settings.vocabulary,
            text.sample(_SAMPLE_TOKENS),
            text.stretches,
            text.sentences,
            held_out,
        )

    @cached_property
    def proxies(self) -> Ids:
        """For each of the text's word ids, one of the model that first meets the text."""
        old, new = self.settings.first_vocabulary, self.settings.vocabulary
        return find_proxies(old, new, self.word_statistics.sample, self.thread_pool)

    def carried_over(self, network: Net, predicts_words: bool = True) -> Net:
        """To the text's vocabulary."""
        signatures = len(self.settings.vocabulary.signatures)
        return carried_over(network, self.proxies, signatures, predicts_words)

    def seconds_left(self) -> float | None:
        return self.deadline and _TIME_FOR_STEPS * (self.deadline - time.monotonic())

    def schedule(self, stage: Stage[Any], make: Callable[[], Schedule]) -> Schedule:
        """Fixes the stage's steps, and announces them. A resumed run keeps those of the first."""
        stored = self.checkpoint.remembered(
            f"schedule {stage.name}", lambda: Stored({"parts": list(make().items())}, {})
        )
        schedule = {name: Workload(*sizes) for name, sizes in stored.fields["parts"]}
        if schedule:
            self.progress.planned(schedule)
        return schedule

    def _workers(self, shards: int) -> int:
        """How many will take a network's steps on so many shards; 0 if this process will."""
        if isinstance(self.runner.live, InProcess) or shards < FEWEST_SHARDS:
            return 0
        return min(self.runner.cores(), MOST_WORKERS, shards // 2)

    def own_share(self, shards: int) -> float:
        """The time that such steps will take, over this process's own."""
        workers = self._workers(shards)
        return OVERHEAD * self.thread_pool.size / workers if workers else 1.0

    def fit(
        self, trainer: NetworkTrainer[Any], name: str, schedule: Schedule
    ) -> list[dict[str, Any]]:
        """Returns the learning curve."""
        steps, workers = schedule[name].steps, self._workers(len(trainer.shards))
        # A resumed run keeps to the first one's number, on which its place in an epoch depends.
        kept = self.checkpoint.remembered(f"{name} workers", lambda: Stored({"count": workers}, {}))
        workers = kept.fields["count"]
        shared = LocalSgd(trainer, self.runner.live, workers) if workers else trainer
        epochs = fit(shared, trainer.settings, steps, name, self.progress, self.checkpoint)
        return [epoch._asdict() for epoch in epochs]


def record_of(model: LanguageModel) -> dict[str, Any]:
    """How a model was made. Its parser keeps this record, and each stage adds to it."""
    return next(model.find(StructuredModel)).training


def warn_if_worse(ppl: float, before: float) -> None:
    if ppl > before:
        logger.warning(
            "The held-out perplexity, %.2f, is worse than the starting model's %.2f. "
            "Give more data, or combine the two with `slm mix`.",
            ppl,
            before,
        )
