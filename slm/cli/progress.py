"""Progress, on standard error: a bar on a terminal, and an occasional plain line otherwise."""

import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from slm.train.progress import Epoch, Progress, Stage

if TYPE_CHECKING:
    import rich.progress

_SECONDS_BETWEEN_LINES = 30


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.1f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _counted(number: str, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != '1')}"


class Ticker:
    """Says how far a long job has come, if it has been silent for a while."""

    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._spoke = time.monotonic()

    def say(self, message: str) -> None:
        if not self._quiet:
            click.echo(message, file=sys.stderr)
        self._spoke = time.monotonic()

    def tick(self, message: str) -> None:
        if time.monotonic() - self._spoke > _SECONDS_BETWEEN_LINES:
            self.say(message)


class TrainingDisplay(Progress):
    def __init__(self, bar: "rich.progress.Progress | None") -> None:
        self._bar = bar
        self._ticker = Ticker(quiet=False)
        self._plan: Mapping[str, Stage] = {}

    def note(self, message: str) -> None:
        self._ticker.say(message)

    def planned(self, plan: Mapping[str, Stage]) -> None:
        self._plan = plan
        stages = (
            f"{name} {_counted(f'{steps:,}', 'step')} ({_counted(f'{epochs:.3g}', 'epoch')})"
            if epochs
            else f"{name} {_counted(f'{steps:,}', 'shard')}"
            for name, (steps, epochs, _) in plan.items()
        )
        total = sum(stage.seconds for stage in plan.values())
        self.note(f"Plan: {', '.join(stages)}.")
        self.note(f"Estimated time: {duration(total)}, or less if held-out loss stops falling.")
        if self._bar:
            for task in self._bar.task_ids:
                self._bar.remove_task(task)
            self._bar.add_task("", total=total)

    def step(self, stage: str, number: int) -> None:
        steps, _, seconds = self._plan[stage]
        if not self._bar:
            self._ticker.tick(f"{stage}: step {number:,} of {steps:,}")
            return
        names = list(self._plan)
        done = sum(self._plan[earlier].seconds for earlier in names[: names.index(stage)])
        done += seconds * number / steps
        self._bar.update(self._bar.task_ids[-1], description=stage, completed=done)

    def epoch(self, stage: str, epoch: Epoch) -> None:
        self.note(
            f"{stage} epoch {epoch.number}: loss {epoch.train_loss:.4f}, "
            f"held-out {epoch.held_out_loss:.4f}{' (best)' if epoch.is_best else ''}"
        )


@contextmanager
def training_progress(quiet: bool) -> Iterator[Progress]:
    if quiet:
        yield Progress()
    elif not sys.stderr.isatty():
        yield TrainingDisplay(None)
    else:
        from rich.console import Console
        from rich.progress import Progress as Bar

        with Bar(console=Console(stderr=True), transient=True, refresh_per_second=2) as bar:
            yield TrainingDisplay(bar)
