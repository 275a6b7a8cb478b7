"""What runs on a Dask worker or scheduler.

Either may lack slm. So the plugins and tasks are defined inside functions, which makes Dask send
their code and not their names.
"""

import pickle
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import distributed

from slm._core.kernels import instruction_set
from slm._core.machine import obey_forced_instruction_set
from slm.io.errors import ModelFileError, SlmError
from slm.lm.references import MemberError
from slm.lm.storage import restore, stored_form
from slm.parallel.jobs import Models

# A model that stays in its own file is found by its absolute path.
_ROOT = Path("/")
_loading = threading.Lock()


def models_plugin(name: str, models: Models) -> distributed.WorkerPlugin:
    """The scheduler sends it once to each worker, present or to come."""

    class ModelsPlugin(distributed.WorkerPlugin):
        def __init__(self, name: str, pickled: bytes) -> None:
            self.name, self.models = name, pickled

        def teardown(self, worker: distributed.Worker) -> None:
            self.models = b""

    return ModelsPlugin(name, pickle.dumps([stored_form(model, _ROOT) for model in models]))


def cleanup_plugin(name: str, owner: str) -> distributed.SchedulerPlugin:
    """Removes the plugins whose names start with `name` when `owner` goes, even if it is killed."""

    class CleanupPlugin(distributed.SchedulerPlugin):
        def remove_client(self, scheduler: Any, client: str) -> None:
            if client == owner:
                scheduler.remove_plugin(name)
                for each in scheduler.worker_plugins:
                    if each.startswith(name):
                        scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, each)

    return CleanupPlugin()


def version_check(version: str) -> Callable[[], str | None]:
    """The check says what is wrong with a worker's slm, if anything."""

    def fault() -> str | None:
        try:
            import slm.parallel.worker
        except ImportError as error:
            return f"cannot import slm ({error})"
        return None if slm.__version__ == version else f"has slm {slm.__version__}"

    return fault


def piece_task(plugin: str, version: str) -> Callable[[bytes], tuple[str, Any]]:
    """The task gives the worker's address, and its fault or else the result of `run_piece`."""
    fault = version_check(version)

    def slm_piece(request: bytes) -> tuple[str, Any]:
        worker = distributed.get_worker()
        if found := fault():
            return worker.address, found
        # As a global, run_piece would have to be imported before the task could be unpickled.
        import slm.parallel.worker

        return worker.address, slm.parallel.worker.run_piece(worker.plugins[plugin], request)

    return slm_piece


def run_piece(plugin: Any, request: bytes) -> tuple[str, bytes] | SlmError:
    """The kernels used, and the pickled answer. The first piece compiles the plugin's models."""
    try:
        with _loading:
            if isinstance(plugin.models, bytes):
                plugin.models = _loaded(plugin.models)
        job, piece = pickle.loads(request)
        return instruction_set(), pickle.dumps(job.run(plugin.models, piece, 1))
    except SlmError as error:
        return error.with_traceback(None)


def _loaded(pickled: bytes) -> Models:
    obey_forced_instruction_set()
    try:
        models = [restore(stored, _ROOT) for stored in pickle.loads(pickled)]
    except MemberError as error:
        raise ModelFileError(
            error.cause.removeprefix("in ").replace("the mixture's member", "the model"),
            "KenLM binaries and large ARPA files are not sent: each worker needs the same file "
            "at the same path, and the kenlm package for a binary",
        ) from None
    for model in models:
        model.prepare(1)
    return models
