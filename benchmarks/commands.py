"""Runs whole commands, as their users do."""

import json
import subprocess
import sys
from typing import Any

# A child's peak memory starts from its parent's size, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def output_of(*command: object) -> bytes:
    done = subprocess.run(list(map(str, command)), capture_output=True)
    if done.returncode:
        raise SystemExit(f"This failed: {' '.join(done.args)}\n{done.stderr.decode()}")
    return done.stdout


def report(*arguments: object) -> dict[str, Any]:
    """An slm command's JSON."""
    return dict(json.loads(output_of(sys.executable, "-m", "slm", *arguments, "--json", "--quiet")))


def peak_bytes(*command: object) -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return unit * int(output_of(sys.executable, "-S", "-c", _MEASURE, *command))
