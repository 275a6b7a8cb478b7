"""Runs on the workers, to count what happens there."""

import sys
import weakref
from collections import Counter

import pytest

from slm.nn.network import Network
from slm.parallel import worker

# Logs each address that a process binds, looks up or connects to, and stops any but loopback.
ADDRESS_GUARD = """
import os, sys

def guard(event, arguments):
    if event in ("socket.bind", "socket.connect", "socket.sendto"):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    with open({log!r}, "a") as log:
        print(os.getpid(), host, file=log)
    if host != "127.0.0.1":
        raise PermissionError(host)

sys.addaudithook(guard)
"""

_counts, _models, _patch = Counter(), weakref.WeakSet(), pytest.MonkeyPatch()


def _count(owner, name, label):
    original = getattr(owner, name)

    def counted(*arguments, **named):
        _counts[label] += 1
        result = original(*arguments, **named)
        if label == "restored":
            _models.add(result)
        return result

    _patch.setattr(owner, name, counted)


def start(dask_worker):
    _counts.clear()
    _count(worker, "run_piece", "pieces")
    _count(worker, "restore", "restored")
    _count(Network, "compile", "compiled")
    add = dask_worker.handlers["plugin-add"]

    async def counted_add(plugin, name):
        _counts["received"] += 1
        return await add(plugin, name)

    _patch.setitem(dask_worker.handlers, "plugin-add", counted_add)


def stop():
    _patch.undo()
    return {**_counts, "alive": len(_models)}


def hide_slm(hidden):
    if hidden:
        _patch.setitem(sys.modules, "slm.parallel.worker", None)
    else:
        _patch.undo()
