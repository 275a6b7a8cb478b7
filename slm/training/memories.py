"""Plans and trains the word memories, new or continued, on the text that EM would read."""

import math
import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from slm.config.settings import ROLES
from slm.neural.initialise import cluster_words, initialise
from slm.neural.network import LSTM, MEMORY_CONTEXT, Network, Shape
from slm.text.vocabulary import END_ID
from slm.training.iteration import SAMPLE_TOKENS, Em
from slm.training.memory_trainer import MemoryTrainer
from slm.training.new_words import carried_over
from slm.training.plan import Plan, full_stage, kept_plan, seconds_for_each_event, shortened

_BUDGET_FOR_STEPS = 0.92  # of the time that is left; the rest is for the held-out perplexity


def train_memories(
    em: Em, earlier: Sequence[Network], deadline: float | None
) -> tuple[list[Network], dict[str, Any]]:
    """The networks, and their learning curves. `earlier` ones have the words of `em.start`."""
    names = [f"memory {number + 1}" for number in range(em.settings.memory.members)]
    starts = [_continued(em, network) for network in earlier[: len(names)]]
    starts += [None] * (len(names) - len(starts))
    trainers = [_trainer(em, number, start) for number, start in enumerate(starts)]
    plan = kept_plan(em.checkpoint, "memory plan", lambda: _plan(em, names, trainers, deadline))
    em.progress.planned(plan)
    networks, curves = [], {}
    for name, start, trainer in zip(names, starts, trainers, strict=True):
        to_beat = trainer.held_out_loss() if start and em.settings.em.keep_best else math.inf
        epochs = trainer.fit(name, plan[name].steps, em.progress, em.checkpoint)
        is_worse = min(epoch.held_out_loss for epoch in epochs) > to_beat
        networks.append(start if start and is_worse else trainer.network)
        curves[name] = [epoch._asdict() for epoch in epochs]
    return networks, {"settings": asdict(em.settings.memory), "epochs": curves}


def _continued(em: Em, network: Network) -> Network | None:
    """None if the settings ask for another size."""
    settings = em.settings.memory
    if (network.shape.word_width, network.shape.hidden) != (settings.word_width, settings.hidden):
        return None
    return carried_over(network, "predictor", em.proxies) if em.has_new_words else network


def _trainer(em: Em, number: int, start: Network | None) -> MemoryTrainer:
    random = np.random.default_rng([em.settings.seed, len(ROLES) + 2, number])
    settings = em.first_effort.applied(em.settings.memory) if start else em.settings.memory
    network = start.copy() if start else _new_network(em, number, random)
    text = em.text
    return MemoryTrainer(
        network, settings, text.shards, text.held_out, em.hiding_chances, em.team, random
    )


def _new_network(em: Em, number: int, random: np.random.Generator) -> Network:
    """Each has other word classes, so that the members of the mixture make different mistakes."""
    settings, symbols = em.settings.memory, len(em.vocabulary.symbols)
    outcomes = symbols - END_ID
    count = round(math.sqrt(outcomes) * (1.4 if number % 2 else 0.6) * (1 + number / 20))
    classes = cluster_words(em.text.sample(SAMPLE_TOKENS) - END_ID, outcomes, max(1, count))
    widths = settings.word_width, 1, settings.hidden
    shape = Shape(symbols, 1, outcomes, *widths, LSTM, tied=True, classes=classes.count)
    network = Network(MEMORY_CONTEXT, shape, classes)
    initialise(network, em.text.outcome_frequencies(), random)
    return network


def _plan(
    em: Em, names: Sequence[str], trainers: Sequence[MemoryTrainer], deadline: float | None
) -> Plan:
    seconds_each = seconds_for_each_event(_trainer(em, 0, trainers[0].network))
    plan = {
        name: full_stage(
            trainer.steps_per_epoch,
            trainer.settings.epochs,
            trainer.events_per_epoch,
            len(em.text.held_out),
            seconds_each,
        )
        for name, trainer in zip(names, trainers, strict=True)
    }
    return shortened(plan, deadline and _BUDGET_FOR_STEPS * (deadline - time.monotonic()))
