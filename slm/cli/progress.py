"""Progress, on standard error: a bar on a terminal, and an occasional plain line otherwise."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from slm.io.progress import inform, tick
from slm.training.progress import Epoch, Progress, Schedule

if TYPE_CHECKING:
    import rich.progress


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.1f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _counted(number: str, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != '1')}"


class TrainingDisplay(Progress):
    def __init__(self, bar: "rich.progress.Progress | None") -> None:
        self._bar = bar
        self._schedule: Schedule = {}

    def note(self, message: str) -> None:
        inform(message)

    def planned(self, schedule: Schedule) -> None:
        self._schedule = schedule
        parts = (
            f"{name} {_counted(f'{steps:,}', 'step')} ({_counted(f'{epochs:.3g}', 'epoch')})"
            if epochs
            else f"{name} {_counted(f'{steps:,}', 'shard')}"
            for name, (steps, epochs, _) in schedule.items()
        )
        total = sum(part.seconds for part in schedule.values())
        self.note(f"Plan: {', '.join(parts)}.")
        self.note(f"Estimated time: {duration(total)}, or less if held-out loss stops falling.")
        if self._bar:
            for task in self._bar.task_ids:
                self._bar.remove_task(task)
            self._bar.add_task("", total=total)

    def step(self, name: str, number: int) -> None:
        steps, _, seconds = self._schedule[name]
        if not self._bar:
            tick(f"{name}: step {number:,} of {steps:,}")
            return
        names = list(self._schedule)
        done = sum(self._schedule[earlier].seconds for earlier in names[: names.index(name)])
        done += seconds * number / steps
        self._bar.update(self._bar.task_ids[-1], description=name, completed=done)

    def epoch(self, name: str, epoch: Epoch) -> None:
        self.note(
            f"{name} epoch {epoch.number}: loss {epoch.train_loss:.4f}, "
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
