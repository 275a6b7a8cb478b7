"""Plans and trains the word memories, new or continued."""

import math
import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from slm.data.text.vocabulary import END_ID
from slm.lm.structured import ROLES
from slm.nn.initialise import initialise
from slm.nn.network import LSTM, MEMORY_CONTEXT, Network, Shape
from slm.train.checkpoint import Checkpoint
from slm.train.lesson import Lesson
from slm.train.memory_trainer import MemoryTrainer
from slm.train.new_words import carried_over
from slm.train.plan import Plan, full_stage, kept_plan, seconds_for_each_event, shortened
from slm.train.progress import Progress

_BUDGET_FOR_STEPS = 0.92  # of the time that is left; the rest is for the held-out perplexity


class Memories(NamedTuple):
    networks: Sequence[Network] = ()
    record: dict[str, Any] | None = None  # their settings and learning curves


def train_memories(
    lesson: Lesson,
    earlier: Sequence[Network],
    deadline: float | None,
    progress: Progress,
    checkpoint: Checkpoint,
) -> Memories:
    """`earlier` ones have the lesson's old vocabulary."""
    settings = lesson.settings
    names = [f"memory {number + 1}" for number in range(settings.memory.members)]
    starts = [_continued(lesson, network) for network in earlier[: len(names)]]
    starts += [None] * (len(names) - len(starts))
    trainers = [_trainer(lesson, number, start) for number, start in enumerate(starts)]
    plan = kept_plan(checkpoint, "memory plan", lambda: _plan(lesson, names, trainers, deadline))
    progress.planned(plan)
    networks, curves = [], {}
    for name, start, trainer in zip(names, starts, trainers, strict=True):
        to_beat = trainer.held_out_loss() if start and settings.em.keep_best else math.inf
        epochs = trainer.fit(name, plan[name].steps, progress, checkpoint)
        is_worse = min(epoch.held_out_loss for epoch in epochs) > to_beat
        networks.append(start if start and is_worse else trainer.network)
        curves[name] = [epoch._asdict() for epoch in epochs]
    return Memories(networks, {"settings": asdict(settings.memory), "epochs": curves})


def _continued(lesson: Lesson, network: Network) -> Network | None:
    """None if the settings ask for another size."""
    settings = lesson.settings.memory
    if (network.shape.word_width, network.shape.hidden) != (settings.word_width, settings.hidden):
        return None
    return carried_over(network, "predictor", lesson.proxies) if lesson.has_new_words else network


def _trainer(lesson: Lesson, number: int, start: Network | None) -> MemoryTrainer:
    random = np.random.default_rng([lesson.settings.seed, len(ROLES) + 2, number])
    settings, text = lesson.settings.memory, lesson.text
    settings = lesson.first_effort.applied(settings) if start else settings
    network = start.copy() if start else _new_network(lesson, number, random)
    return MemoryTrainer(
        network,
        settings,
        text.shards,
        text.held_out,
        lesson.hiding_chances,
        lesson.thread_pool,
        random,
    )


def _new_network(lesson: Lesson, number: int, random: np.random.Generator) -> Network:
    """Each has other word classes, so that the members of the mixture make different mistakes."""
    settings, symbols = lesson.settings.memory, len(lesson.vocabulary.symbols)
    outcomes = symbols - END_ID
    count = round(math.sqrt(outcomes) * (1.4 if number % 2 else 0.6) * (1 + number / 20))
    classes = lesson.word_classes(max(1, count))
    widths = settings.word_width, 1, settings.hidden
    shape = Shape(symbols, 1, outcomes, *widths, LSTM, tied=True, classes=classes.count)
    network = Network(MEMORY_CONTEXT, shape, classes)
    initialise(network, lesson.text.outcome_frequencies(), random)
    return network


def _plan(
    lesson: Lesson, names: Sequence[str], trainers: Sequence[MemoryTrainer], deadline: float | None
) -> Plan:
    seconds_each = seconds_for_each_event(_trainer(lesson, 0, trainers[0].network))
    plan = {
        name: full_stage(
            trainer.steps_per_epoch,
            trainer.settings.epochs,
            trainer.events_per_epoch,
            len(lesson.text.held_out),
            seconds_each,
        )
        for name, trainer in zip(names, trainers, strict=True)
    }
    return shortened(plan, deadline and _BUDGET_FOR_STEPS * (deadline - time.monotonic()))
