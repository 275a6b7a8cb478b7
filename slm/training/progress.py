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
    """The training of one component."""

    steps: int
    epochs: float
    seconds: float  # estimated


class Progress:
    """Ignores everything. A subclass shows it."""

    def note(self, message: str) -> None:
        """A fact about the run."""

    def planned(self, plan: Mapping[str, Stage]) -> None:
        """Before the first step, with a stage for each role."""

    def step(self, role: str) -> None:
        """After each batch."""

    def epoch(self, role: str, epoch: Epoch) -> None:
        """After each held-out check."""
