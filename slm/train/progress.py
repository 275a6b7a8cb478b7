"""How training tells its caller what it is doing."""

from collections.abc import Mapping
from typing import NamedTuple


class Epoch(NamedTuple):
    """Losses are nats for each event of the given trees. They are not perplexities."""

    number: int
    train_loss: float
    held_out_loss: float
    is_best: bool


class Stage(NamedTuple):
    """The training of one component, or a pass of the parser, whose steps are shards."""

    steps: int
    epochs: float  # 0 for the parser
    seconds: float  # estimated


class Progress:
    """Ignores everything. A subclass shows it."""

    def note(self, message: str) -> None:
        """A fact about the run."""

    def planned(self, plan: Mapping[str, Stage]) -> None:
        """Before the first step, with the stages by name and in their order."""

    def step(self, stage: str, number: int) -> None:
        """After each batch or shard."""

    def epoch(self, stage: str, epoch: Epoch) -> None:
        """After each held-out check."""
