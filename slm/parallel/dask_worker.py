"""Models as they travel to a worker, and as they live there."""

import pickle
import threading
from pathlib import Path
from typing import Any

from slm._core.kernels import instruction_set
from slm._core.machine import obey_forced_instruction_set
from slm.io.errors import ModelFileError
from slm.lm.references import MemberError
from slm.lm.stored_forms import restore, stored_form
from slm.parallel.jobs import Models

# A model that stays in its own file is found by its absolute path.
_ROOT = Path("/")
_unpacking = threading.Lock()


def packed(models: Models) -> bytes:
    return pickle.dumps([stored_form(model, _ROOT) for model in models])


def answer(cargo: dict[str, Any], question: bytes) -> tuple[str, bytes]:
    """The kernels used, and the answer. The first piece replaces `packed` by compiled models."""
    with _unpacking:
        if "models" not in cargo:
            cargo["models"] = _unpacked(cargo["packed"])
            del cargo["packed"]
    job, piece = pickle.loads(question)
    return instruction_set(), pickle.dumps(job.run(cargo["models"], piece, 1))


def _unpacked(content: bytes) -> Models:
    obey_forced_instruction_set()
    try:
        models = [restore(stored, _ROOT) for stored in pickle.loads(content)]
    except MemberError as error:
        raise ModelFileError(
            error.cause.removeprefix("in ").replace("the mixture's member", "the model"),
            "KenLM binaries and large ARPA files are not sent: each worker needs the same file "
            "at the same path, and the kenlm package for a binary",
        ) from None
    for model in models:
        model.prepare(1)
    return models
