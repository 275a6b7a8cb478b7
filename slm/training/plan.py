"""Times a short probe, and fixes how many steps each component gets."""

import math
import statistics
import time
from collections.abc import Mapping
from itertools import islice

from slm.training.progress import Stage
from slm.training.trainer import Trainer

_PROBE_STEPS = 12
_FORWARD_SHARE = 1 / 3  # of a training step's time


def make_plan(probes: Mapping[str, Trainer], seconds: float | None) -> dict[str, Stage]:
    """The probes' networks are spent. Only a limit of `seconds` lets the clock change the steps."""
    full = {role: _full_stage(trainer) for role, trainer in probes.items()}
    needed = sum(stage.seconds for stage in full.values())
    if seconds is None or needed <= seconds:
        return full
    share = max(seconds, 0) / needed
    return {
        role: Stage(max(1, math.floor(steps * share)), epochs * share, estimate * share)
        for role, (steps, epochs, estimate) in full.items()
    }


def _full_stage(trainer: Trainer) -> Stage:
    times = []
    for examples, sentences in islice(trainer.batches(), _PROBE_STEPS):
        start = time.perf_counter()
        trainer.step(examples, sentences, 0.0)
        times.append(time.perf_counter() - start)
    epochs = trainer.settings.epochs
    checks = trainer.data.held_out.batch_count(trainer.role, trainer.settings.batch)
    epoch_seconds = statistics.median(times) * (trainer.steps_per_epoch + _FORWARD_SHARE * checks)
    return Stage(epochs * trainer.steps_per_epoch, epochs, epochs * epoch_seconds)
