"""Tells the user what is being done. The command line shows it, unless it is --quiet."""

import logging
import time

from slm.io.errors import FileName, located

_SECONDS_BETWEEN_TICKS = 30

_logger = logging.getLogger("slm")
_last_spoke = time.monotonic()


def inform(message: str, path: FileName | None = None) -> None:
    global _last_spoke
    _logger.info(located(message, path), stacklevel=2)
    _last_spoke = time.monotonic()


def tick(message: str) -> None:
    """Says how far a long job has come, if nothing has been said for a while."""
    if time.monotonic() - _last_spoke > _SECONDS_BETWEEN_TICKS:
        inform(message)
