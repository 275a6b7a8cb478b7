"""Times a short probe, and shortens a stage's schedule to fit the time that it has."""

import math
import statistics
import time
from collections.abc import Sequence
from itertools import islice, pairwise
from typing import Any

from slm.training.examples import Shard, batch_count
from slm.training.network_trainer import NetworkTrainer
from slm.training.progress import Schedule, Workload
from slm.training.settings import LearningSettings

_PROBE_STEPS = 12
_FORWARD_SHARE = 1 / 3  # of a training step's time


def seconds_per_event(probe: NetworkTrainer[Any]) -> float:
    """Of loading a shard and learning from it. The probe's network is spent."""
    times = [time.perf_counter()]
    for events in islice(probe.batches(0), _PROBE_STEPS):
        times += [] if times[1:] else [time.perf_counter()]
        probe.step(events, 0.0)
        times.append(time.perf_counter())
    loading, *steps = (end - start for start, end in pairwise(times))
    learning = statistics.median(steps) * probe.steps_per_epoch / probe.events_per_epoch
    return learning + loading / int(probe.shards[0].count(probe.role))


def workload(
    role: str,
    shards: Sequence[Shard],
    settings: LearningSettings,
    held_out: int,
    seconds: float,
    own_share: float,
) -> Workload:
    """Of all the epochs, with `held_out` events checked after each, at `seconds` an event."""
    steps = sum(batch_count(shard, role, settings.batch) for shard in shards)
    events = own_share * sum(shard.count(role) for shard in shards) + _FORWARD_SHARE * held_out
    return Workload(settings.epochs * steps, settings.epochs, settings.epochs * events * seconds)


def probed(probe: NetworkTrainer[Any], held_out: int, own_share: float = 1.0) -> Workload:
    seconds = seconds_per_event(probe)
    return workload(probe.role, probe.shards, probe.settings, held_out, seconds, own_share)


def seconds_of(schedule: Schedule) -> float:
    return sum(part.seconds for part in schedule.values())


def shortened(schedule: Schedule, seconds: float | None) -> Schedule:
    """Only a limit of `seconds` lets the clock change the steps. The parser's stay as they are."""
    flexible = {name: part for name, part in schedule.items() if part.epochs}
    if seconds is None or seconds_of(schedule) <= seconds or not flexible:
        return schedule
    share = max(0, 1 - (seconds_of(schedule) - seconds) / seconds_of(flexible))
    shorter = {
        name: Workload(
            max(1, math.floor(steps * share)), max(epochs * share, epochs / steps), cost * share
        )
        for name, (steps, epochs, cost) in flexible.items()
    }
    return {**schedule, **shorter}
