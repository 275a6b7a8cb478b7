"""An experiment's finished results, kept so that a second run skips them."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from slm.files import atomic_output, make_folder

Result = dict[str, Any]


def key_of(*inputs: object) -> str:
    return hashlib.sha256(json.dumps(inputs, sort_keys=True, default=repr).encode()).hexdigest()[
        :16
    ]


class Cells:
    def __init__(self, folder: Path) -> None:
        make_folder(folder)
        self._folder = folder

    def result(self, name: str, key: str, compute: Callable[[], Result]) -> Result:
        """`key` stands for all that the result depends on. One with another key is replaced."""
        result = self.find(name, key)
        if result is None:
            result = compute()
            self.keep(name, key, result)
        return result

    def find(self, name: str, key: str) -> Result | None:
        try:
            stored = json.loads((self._folder / f"{name}.json").read_bytes())
            return dict(stored["result"]) if stored["key"] == key else None
        except (OSError, ValueError, LookupError, TypeError):
            return None

    def keep(self, name: str, key: str, result: Result) -> None:
        with atomic_output(self._folder / f"{name}.json") as stream:
            stream.write(json.dumps({"key": key, "result": result}).encode())
