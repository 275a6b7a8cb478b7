"""What this machine offers: cores, memory and instruction sets."""

import math
import os
import resource
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

from slm._core import kernels
from slm.io.errors import SettingError

Job = TypeVar("Job")
Result = TypeVar("Result")

_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
# The folder, the controller's name, and the files of the quota and its period: v2, and then v1.
_CPU_HIERARCHIES = [
    ("", "", ["cpu.max"]),
    ("cpu", "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]),
    ("cpu,cpuacct", "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]),
]
_JOBS_IN_A_TURN = 16
_worker = threading.local()


def available_cores() -> int:
    """The cores that this process may use, within its affinity mask and a container's quota."""
    affinity = getattr(os, "sched_getaffinity", None)  # Linux only
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    return min([cores, *_quotas()])


def available_memory() -> int:
    """In bytes: the machine's, within a container's limit and the process's own."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    for mount, file in (("", "memory.max"), ("memory", "memory.limit_in_bytes")):
        for group in _groups(_CGROUPS / mount, mount):
            with suppress(OSError, ValueError):
                limits.append(int((group / file).read_text()))
    return min(limit for limit in limits if limit > 0)


@cache
def _quotas() -> list[int]:
    """In cores, rounded up: those of this process's control group, and of the groups above it."""
    quotas = []
    for mount, controller, files in _CPU_HIERARCHIES:
        for group in _groups(_CGROUPS / mount, controller):
            # No limit is "max" in cgroup v2, and -1 in v1.
            with suppress(OSError, ValueError):
                text = " ".join((group / name).read_text() for name in files)
                quota, period = map(int, text.split())
                if quota > 0:
                    quotas.append(math.ceil(quota / period))
    return quotas


def _groups(top: Path, controller: str) -> list[Path]:
    """The folders from the top of a hierarchy down to this process's group."""
    names: list[str] = []
    with suppress(OSError):
        for line in _OWN_CGROUPS.read_text(errors="surrogateescape").splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                names = path.strip("/").split("/")
        # A container's top folder is its own group, though the path starts at the host's.
        while names and not top.joinpath(*names).is_dir():
            del names[0]
    return [top.joinpath(*names[:depth]) for depth in range(len(names) + 1)]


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


def stream_in_threads(
    work: Callable[[Job], Result], jobs: Iterable[Job], threads: int
) -> Iterator[Result]:
    """For short jobs, which run while this thread makes later ones. Results come in order."""
    running: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        remaining = iter(jobs)
        while True:
            try:
                running.append(pool.submit(work, next(remaining)))
            except StopIteration:
                break
            except Exception:  # bad input loses none of the results before it
                yield from (each.result() for each in running)
                raise
            if len(running) > 2 * threads:
                yield running.popleft().result()
        yield from (each.result() for each in running)


def stop_if_cancelled() -> None:
    """For compiled work to call. In the main thread, the call itself lets Ctrl-C through."""
    if hasattr(_worker, "cancelled") and _worker.cancelled.is_set():
        raise CancelledError
