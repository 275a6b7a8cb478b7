"""What this machine offers: cores and instruction sets."""

import math
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from slm._core import kernels
from slm.io.errors import SettingError

Job = TypeVar("Job")
Result = TypeVar("Result")

_JOBS_IN_A_TURN = 16
_worker = threading.local()


def available_cores() -> int:
    """The cores that this process may use, within its affinity mask and a container's quota."""
    affinity = getattr(os, "sched_getaffinity", None)  # Linux only
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(cores, math.ceil(int(quota) / int(period)))
    except (OSError, ValueError):
        return cores


def obey_forced_instruction_set() -> None:
    forced = os.environ.get("SLM_ISA", "").lower()
    if not forced:
        return
    if forced not in kernels.instruction_sets():
        raise SettingError(
            f"SLM_ISA is {forced!r}, which this processor does not run",
            f"Unset it, or choose from {', '.join(kernels.instruction_sets())}",
        )
    kernels.use_instruction_set(forced)


def map_in_threads(
    work: Callable[[Job], Result], jobs: Sequence[Job], threads: int
) -> list[Result]:
    """Results in the order of the jobs. For work that releases the GIL."""
    if threads == 1 or len(jobs) < 2:
        return list(map(work, jobs))
    size = min(_JOBS_IN_A_TURN, math.ceil(len(jobs) / threads))
    turns = [jobs[start : start + size] for start in range(0, len(jobs), size)]
    cancelled = threading.Event()
    pool = ThreadPoolExecutor(
        threads, initializer=setattr, initargs=(_worker, "cancelled", cancelled)
    )
    try:
        return [
            result
            for turn in pool.map(lambda turn: list(map(work, turn)), turns)
            for result in turn
        ]
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def stop_if_cancelled() -> None:
    """For compiled work to call. In the main thread, the call itself lets Ctrl-C through."""
    if hasattr(_worker, "cancelled") and _worker.cancelled.is_set():
        raise CancelledError
