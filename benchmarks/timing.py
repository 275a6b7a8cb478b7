"""Times rivals in turn, so that a slow spell of the machine falls on all of them."""

import time
from collections.abc import Callable, Mapping
from typing import TypeVar

Name = TypeVar("Name")

_SETTLE_SECONDS = 0.3  # for the last rival's threads to stop spinning


def seconds_of(work: Callable[[], object], settle: float = _SETTLE_SECONDS) -> float:
    time.sleep(settle)
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def best_seconds(rivals: Mapping[Name, Callable[[], object]], rounds: int) -> dict[Name, float]:
    times = [{name: seconds_of(work) for name, work in rivals.items()} for _ in range(rounds)]
    return {name: min(each[name] for each in times) for name in rivals}


def print_rates(title: str, amount: float, seconds: Mapping[str, float]) -> None:
    """The first entry is ours."""
    ours = next(iter(seconds.values()))
    print(f"\n| {title} | rate | slm's speed over it |\n|---|---|---|")
    for name, taken in seconds.items():
        print(f"| {name} | {amount / taken:,.0f} | {taken / ours:.2f}× |", flush=True)
