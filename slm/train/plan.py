"""Times a short probe, and fixes how many steps each stage gets."""

import math
import statistics
import time
from collections.abc import Callable, Mapping
from itertools import islice, pairwise
from typing import Any

from slm.lm.stored_forms import Stored
from slm.train.checkpoint import Checkpoint
from slm.train.progress import Stage
from slm.train.trainer import Trainer

Plan = Mapping[str, Stage]

_PROBE_STEPS = 12
_FORWARD_SHARE = 1 / 3  # of a training step's time


def seconds_for_each_event(probe: Trainer[Any]) -> float:
    """The probe's network is spent."""
    times: list[float] = []
    for events in islice(probe.batches(probe.parts[0]), _PROBE_STEPS):
        times += [] if times else [time.perf_counter()]
        probe.step(events, 0.0)
        times.append(time.perf_counter())
    step = statistics.median(end - start for start, end in pairwise(times))
    return step * probe.steps_per_epoch / probe.events_per_epoch


def full_stage(
    steps_per_epoch: int, epochs: int, events: int, held_out_events: int, seconds_each: float
) -> Stage:
    seconds = epochs * seconds_each * (events + _FORWARD_SHARE * held_out_events)
    return Stage(epochs * steps_per_epoch, epochs, seconds)


def seconds_of(plan: Plan) -> float:
    return sum(stage.seconds for stage in plan.values())


def shortened(plan: Plan, seconds: float | None) -> Plan:
    """Only a limit of `seconds` lets the clock change the steps. The parser's stay as they are."""
    flexible = {name: stage for name, stage in plan.items() if stage.epochs}
    if seconds is None or seconds_of(plan) <= seconds or not flexible:
        return plan
    share = max(0, 1 - (seconds_of(plan) - seconds) / seconds_of(flexible))
    shorter = {
        name: Stage(
            max(1, math.floor(steps * share)), max(epochs * share, epochs / steps), cost * share
        )
        for name, (steps, epochs, cost) in flexible.items()
    }
    return {**plan, **shorter}


def sooner(deadline: float | None, share: float) -> float | None:
    """When this share of the time that is left will have gone."""
    return deadline and time.monotonic() + share * (deadline - time.monotonic())


def kept_plan(checkpoint: Checkpoint, name: str, make: Callable[[], Plan]) -> Plan:
    """A resumed run follows the plan of the first."""
    stored = checkpoint.remembered(name, lambda: Stored({"stages": list(make().items())}, {}))
    return {stage: Stage(*sizes) for stage, sizes in stored.fields["stages"]}
