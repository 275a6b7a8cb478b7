"""The longest stretch of a command in which Ctrl-C would have to wait, in CPU seconds.

    python benchmarks/interrupts.py [--seconds S] -- ngram big.txt --order 5 -o big.arpa --threads 1

A timer's signal is handled exactly where Ctrl-C's would be. After S seconds of CPU time it
interrupts the command, and measures the way out too. Use one thread.
"""

import argparse
import contextlib
import math
import signal
import sys
import time
from pathlib import Path
from types import FrameType

from slm.cli.main import slm

_TICK = 0.01


class Watch:
    def __init__(self, seconds: float) -> None:
        self.last, self.deadline = time.process_time(), seconds
        self.waits: dict[str, float] = {}

    def tick(self, number: int, frame: FrameType | None) -> None:
        now = time.process_time()
        place = f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}" if frame else "the end"
        self.waits[place] = max(self.waits.get(place, 0), now - self.last)
        self.last = now
        if now > self.deadline:
            self.deadline = math.inf
            raise KeyboardInterrupt


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=math.inf)
    parser.add_argument("command", nargs="+")
    arguments = parser.parse_args()
    watch = Watch(arguments.seconds)
    signal.signal(signal.SIGPROF, watch.tick)
    signal.setitimer(signal.ITIMER_PROF, _TICK, _TICK)
    with contextlib.suppress(SystemExit):
        slm(arguments.command, prog_name="slm")
    signal.setitimer(signal.ITIMER_PROF, 0)
    watch.deadline = math.inf
    watch.tick(0, None)
    longest = sorted(watch.waits.items(), key=lambda wait: -wait[1])[:3]
    waits = ", ".join(f"{seconds:.2f} s before {place}" for place, seconds in longest)
    print(f"Of {watch.last:.1f} s: {waits}", file=sys.stderr)


if __name__ == "__main__":
    main()
