"""Connects to a Dask scheduler, or starts a cluster that only this machine can reach."""

import logging
import signal
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from tempfile import TemporaryDirectory

import dask.config
import distributed

from slm.io.errors import ClusterError

# Without a host, Dask looks for the interface that leads to the internet.
_LOOPBACK = "127.0.0.1"
_SILENT = logging.CRITICAL + 1
# By default Dask keeps its last thousand messages for debugging, pieces and all.
_SHORT_LOGS = {"distributed.admin.low-level-log-length": 2}
_LIBRARIES = ("distributed", "tornado", "asyncio")


@contextmanager
def connected(address: str | None, local_workers: int) -> Iterator[distributed.Client]:
    """Without an address, it starts that many worker processes."""
    with ExitStack() as opened:
        opened.enter_context(_silence())
        opened.enter_context(dask.config.set(_SHORT_LOGS))
        address = address or _start_local_cluster(local_workers, opened)
        try:
            client = distributed.Client(address, set_as_default=False)
        except (OSError, RuntimeError, TypeError) as error:
            raise ClusterError(
                f"no Dask scheduler answers at {address} ({str(error).rstrip('.')})",
                "Check the address, and that `dask scheduler` is running there",
            ) from None
        opened.callback(client.close)
        yield client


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
