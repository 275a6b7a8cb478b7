"""A structured language model toolkit. The names in `__all__` are its Python interface."""

from importlib import import_module
from typing import TYPE_CHECKING

from slm.io.errors import SlmError

__version__ = "0.1.0"
__all__ = [
    "Model",
    "PyctcdecodeModel",
    "SlmError",
    "State",
    "flashlight_lm",
    "load",
    "train",
    "train_ngram",
]

# Imported at first use, so that `import slm` and the command line start quickly.
_HOMES = {
    "Model": "model",
    "State": "model",
    "load": "model",
    "PyctcdecodeModel": "ctc",
    "flashlight_lm": "flashlight",
    "train": "training",
    "train_ngram": "training",
}

if TYPE_CHECKING:
    from slm.api.ctc import PyctcdecodeModel
    from slm.api.flashlight import flashlight_lm
    from slm.api.model import Model, State, load
    from slm.api.training import train, train_ngram
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'slm' has no attribute {name!r}")
        return getattr(import_module(f"slm.api.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
