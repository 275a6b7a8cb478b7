"""Times rivals in turn, so that a slow spell of the machine falls on all of them."""

import time
from collections.abc import Callable, Mapping, Sequence
from statistics import median
from typing import TypeVar

Name = TypeVar("Name")

_SETTLE_SECONDS = 0.3  # for the last rival's threads to stop spinning


def seconds_of(work: Callable[[], object], settle: float = _SETTLE_SECONDS) -> float:
    time.sleep(settle)
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def time_rounds(
    rivals: Mapping[Name, Callable[[], object]], rounds: int
) -> list[dict[Name, float]]:
    return [{name: seconds_of(work) for name, work in rivals.items()} for _ in range(rounds)]


def best_of(times: Sequence[Mapping[Name, float]]) -> dict[Name, float]:
    return {name: min(each[name] for each in times) for name in times[0]}


def best_seconds(rivals: Mapping[Name, Callable[[], object]], rounds: int) -> dict[Name, float]:
    return best_of(time_rounds(rivals, rounds))


def print_rates(title: str, amount: float, seconds: Mapping[str, float]) -> None:
    """The first entry is ours."""
    ours = next(iter(seconds.values()))
    print(f"\n| {title} | rate | slm's speed over it |\n|---|---|---|")
    for name, taken in seconds.items():
        print(f"| {name} | {amount / taken:,.0f} | {taken / ours:.2f}× |", flush=True)


def print_rates_and_spread(title: str, amount: float, times: Sequence[Mapping[str, float]]) -> None:
    """Adds each round's own ratio, since one lucky round can decide a ratio of bests."""
    print_rates(title, amount, best_of(times))
    ours, *others = times[0]
    for name in others:
        ratios = [each[name] / each[ours] for each in times]
        spread = f"from {min(ratios):.2f} to {max(ratios):.2f}"
        print(f"\n{name}, round by round: median {median(ratios):.2f}×, {spread}", flush=True)
