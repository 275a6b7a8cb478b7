"""Answers pieces on a Dask cluster, which runs a lost worker's pieces again elsewhere."""

import asyncio
import logging
import pickle
import signal
import time
import uuid
import warnings
import weakref
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing, contextmanager, suppress
from multiprocessing import resource_tracker
from tempfile import TemporaryDirectory
from typing import Any

import dask.config
import distributed

from slm._core.kernels import instruction_set
from slm.io.errors import ClusterError, SlmError
from slm.io.progress import inform
from slm.lm.base import LanguageModel
from slm.parallel.jobs import Answer, Job, Key, Models, Piece, Runner, warn_of_other_kernels
from slm.parallel.worker import cleanup_plugin, models_plugin, piece_task, version_check

# Answers are taken in order, so a slow piece must leave the other threads something to do.
PIECES_FOR_EACH_THREAD = 4
_SECONDS_BETWEEN_COUNTS = 1.0
_SENDING_RETRIES = 2
# Each piece costs this process some milliseconds, so later ones are larger.
_SMALL_PIECES, _GROWTH = 100, 5
# Without a host, Dask looks for the interface that leads to the internet.
_LOOPBACK = "127.0.0.1"
_SILENT = logging.CRITICAL + 1
# By default Dask keeps its last thousand messages for debugging, pieces and all.
_SHORT_LOGS = {"distributed.admin.low-level-log-length": 2}
_LIBRARIES = ("distributed", "tornado", "asyncio")


@contextmanager
def dask_runner(address: str | None, threads: int, version: str) -> Iterator[Runner]:
    """Without an address, it starts a worker process for each thread. `version` is slm's."""
    with _silence(), dask.config.set(_SHORT_LOGS), ExitStack() as opened:
        address = address or _start_local_cluster(threads, opened)
        try:
            client = distributed.Client(address, set_as_default=False)
        except (OSError, RuntimeError, TypeError) as error:
            raise ClusterError(
                f"no Dask scheduler answers at {address} ({str(error).rstrip('.')})",
                "Check the address, and that `dask scheduler` is running there",
            ) from None
        with closing(client), closing(DaskRunner(client, threads, version)) as runner:
            yield runner


class DaskRunner(Runner):
    def __init__(self, client: Any, threads: int, version: str) -> None:
        self.threads = threads
        self._client, self._version = client, version
        self._address = client.scheduler.address
        self._name = f"slm-{uuid.uuid4().hex}"
        self._plugin = ""
        self._sent: list[weakref.ref[LanguageModel]] = []
        self._cores: int | None = None
        self._next_count = 0.0
        self._kernels = {instruction_set()}
        with self._cluster_errors():
            client.register_plugin(cleanup_plugin(self._name, client.id), name=self._name)
            faults = client.run(version_check(version), on_error="ignore")
        for worker, fault in faults.items():
            if fault:
                raise self._unfit(worker, fault)

    def map(
        self, job: Job[Piece, Answer], models: Models, pieces: Iterable[tuple[Key, Piece | None]]
    ) -> Iterator[tuple[Key, Answer]]:
        pending: deque[tuple[Key, Any]] = deque()
        for number, (key, piece) in enumerate(pieces):
            if piece is None:
                continue
            request = pickle.dumps((job, piece))
            self._send(models)
            task = piece_task(self._plugin, self._version)
            with self._cluster_errors():
                future = self._client.submit(task, request, pure=False, priority=-number)
            pending.append((key, future))
            # Workers may join during the wait, and then there is room for more.
            while len(pending) >= PIECES_FOR_EACH_THREAD * self.cores():
                yield from self._first_if_ready(pending)
        while pending:
            yield from self._first_if_ready(pending)

    def cores(self) -> int:
        if time.monotonic() >= self._next_count:
            with self._cluster_errors():
                cores = sum(self._client.nthreads().values())
            if not cores and self._cores != 0:
                inform(f"The cluster at {self._address} has no workers. Waiting for one.")
            self._cores, self._next_count = cores, time.monotonic() + _SECONDS_BETWEEN_COUNTS
        return self._cores or 1

    def close(self) -> None:
        """Frees the workers' memory. If this fails, the scheduler's plugin does it."""
        if self._plugin and self._client.status == "running":
            with suppress(Exception):
                self._client.unregister_worker_plugin(self._plugin)

    def _piece_at(self, tokens: int) -> int:
        number = super()._piece_at(tokens)
        return number if number < _SMALL_PIECES else number - number % _GROWTH

    def _send(self, models: Models) -> None:
        """They replace any earlier ones, under a new name, so that no worker can mistake them."""
        if self._plugin and [id(model()) for model in self._sent] == list(map(id, models)):
            return
        self.close()
        self._sent = list(map(weakref.ref, models))
        self._plugin = f"{self._name}-{uuid.uuid4().hex}"
        plugin = models_plugin(self._plugin, models)
        with self._cluster_errors():
            for _ in range(_SENDING_RETRIES):
                with suppress(OSError):  # a worker died just then
                    self._client.register_plugin(plugin)
                    return
            self._client.register_plugin(plugin)

    def _first_if_ready(self, pending: deque[tuple[Key, Any]]) -> Iterator[tuple[Key, Any]]:
        key, future = pending[0]
        self.cores()
        with self._cluster_errors():
            try:
                with self._client.as_current():
                    distributed.wait([future], _SECONDS_BETWEEN_COUNTS)
            except (asyncio.TimeoutError, TimeoutError):
                return
            worker, outcome = future.result()
        pending.popleft()
        if isinstance(outcome, str):
            raise self._unfit(worker, outcome)
        if isinstance(outcome, SlmError):
            cause = f"on the worker {worker}, {outcome.cause}"
            raise type(outcome)(cause, outcome.remedy, outcome.path, outcome.line)
        kernels, answer = outcome
        if kernels not in self._kernels:
            self._kernels.add(kernels)
            warn_of_other_kernels(f"The worker {worker}", kernels, "both")
        yield key, pickle.loads(answer)

    @contextmanager
    def _cluster_errors(self) -> Iterator[None]:
        try:
            yield
        except distributed.KilledWorker:
            raise ClusterError(
                "several workers in turn died on one piece, perhaps for want of memory",
                "Give the workers more memory, or use a smaller --depth",
            ) from None
        except Exception as error:
            is_lost = self._client.status != "running" or self._client.scheduler is None
            if not is_lost and not isinstance(error, OSError | CancelledError):
                raise
            raise ClusterError(
                f"the connection to the cluster at {self._address} was lost",
                "Check that it runs, and repeat the command (`slm train` with --resume)",
            ) from None

    def _unfit(self, worker: str, fault: str) -> ClusterError:
        remedy = f"Install slm {self._version} on every worker, and restart it"
        return ClusterError(f"the worker {worker} {fault}", remedy)


def _start_local_cluster(workers: int, opened: ExitStack) -> str:
    scratch = opened.enter_context(TemporaryDirectory())
    # The workers inherit the blocked signal, so Ctrl-C reaches only this process, which ends them.
    resource_tracker.ensure_running()  # starting it would unblock the signal
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        cluster = distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=True,
            host=_LOOPBACK,
            dashboard_address=f"{_LOOPBACK}:0",  # its HTTP server runs even with no dashboard
            scheduler_kwargs={"dashboard": False},
            silence_logs=_SILENT,
            memory_limit=0,
            local_directory=scratch,
        )
        opened.callback(cluster.close)
    except (OSError, RuntimeError) as error:
        raise ClusterError(
            f"the local cluster did not start ({error})", "Leave out --cluster, or lower --threads"
        ) from None
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return str(cluster.scheduler_address)


@contextmanager
def _silence() -> Iterator[None]:
    """Whatever goes wrong reaches the user as one of our errors."""
    names = {*_LIBRARIES, *logging.root.manager.loggerDict}
    loggers = [logging.getLogger(name) for name in names if name.startswith(_LIBRARIES)]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(_SILENT)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="distributed|dask")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
