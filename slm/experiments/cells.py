"""An experiment's finished results, kept so that a second run skips them."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from slm.io import atomic_output, make_folder

Result = dict[str, Any]


def key_of(*inputs: object) -> str:
    """For a file's name, so that a run with other data or settings replaces no finished work."""
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:10]


def kept_result(path: Path, compute: Callable[[], Result]) -> Result:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        make_folder(path.parent)
    result = compute()
    with atomic_output(path) as stream:
        stream.write(json.dumps(result).encode())
    return result
