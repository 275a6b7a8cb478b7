"""Code for a scheduler or a worker, which may not have slm.

Each is defined inside a function, so that Dask sends the code itself, and not its name.
"""

from collections.abc import Callable
from typing import Any

import distributed


def courier(name: str, packed: bytes) -> distributed.WorkerPlugin:
    """The scheduler gives it once to each worker, present or to come."""

    class Courier(distributed.WorkerPlugin):
        def __init__(self, name: str, cargo: dict[str, Any]) -> None:
            self.name, self.cargo = name, cargo

        def teardown(self, worker: distributed.Worker) -> None:
            self.cargo = {}

    return Courier(name, {"packed": packed})


def caretaker(name: str, owner: str) -> distributed.SchedulerPlugin:
    """Withdraws the couriers named after it when its client goes, even if that was killed."""

    class Caretaker(distributed.SchedulerPlugin):
        def remove_client(self, scheduler: Any, client: str) -> None:
            if client == owner:
                scheduler.remove_plugin(name)
                for each in scheduler.worker_plugins:
                    if each.startswith(name):
                        scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, each)

    return Caretaker()


def inspector(version: str) -> Callable[[], str | None]:
    """Says what, if anything, makes a worker unfit."""

    def fault() -> str | None:
        try:
            import slm.parallel.dask_worker
        except ImportError as error:
            return f"cannot import slm ({error})"
        return None if slm.__version__ == version else f"has slm {slm.__version__}"

    return fault


def errand(name: str, version: str) -> Callable[[bytes], tuple[str, Any]]:
    """Gives the worker's address, and its fault, our own error or `shipment.answer`'s result."""
    find_fault = inspector(version)

    def slm_piece(question: bytes) -> tuple[str, Any]:
        worker = distributed.get_worker()
        if fault := find_fault():
            return worker.address, fault
        from slm.io.errors import SlmError
        from slm.parallel.dask_worker import answer

        plugin: Any = worker.plugins[name]
        try:
            return worker.address, answer(plugin.cargo, question)
        except SlmError as error:
            return worker.address, error.with_traceback(None)

    return slm_piece
