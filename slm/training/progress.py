"""How training tells its caller what it is doing."""

from collections.abc import Mapping
from typing import NamedTuple


class Epoch(NamedTuple):
    """Losses are nats for each event of the given trees. They are not perplexities."""

    number: int
    train_loss: float
    held_out_loss: float
    is_best: bool


class Workload(NamedTuple):
    """The training of one network, or a pass of the parser, whose steps are shards."""

    steps: int
    epochs: float  # 0 for the parser
    seconds: float  # estimated


Schedule = Mapping[str, Workload]  # a stage's parts, by name and in their order


class Progress:
    """Ignores everything. A subclass shows it."""

    def note(self, message: str) -> None:
        """A fact about the run."""

    def planned(self, schedule: Schedule) -> None:
        """Before a stage's first step."""

    def step(self, name: str, number: int) -> None:
        """After each batch or shard."""

    def epoch(self, name: str, epoch: Epoch) -> None:
        """After each held-out check."""
