"""Makes each role's network, new or continued, and its trainer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

import numpy as np

from slm._core.arrays import Doubles
from slm._core.kernels import ThreadPool
from slm._core.nn import Classes
from slm.data.contexts import Context
from slm.data.moves import Inventory
from slm.data.text.vocabulary import Vocabulary
from slm.lm.structured import ROLES, outcome_counts
from slm.nn.initialise import initialise
from slm.nn.network import Network, Shape
from slm.train.examples import TrainingData
from slm.train.parse_trainer import ParseTrainer
from slm.train.settings import LearningSettings, NetworkSettings, Settings

Learning = TypeVar("Learning", bound=LearningSettings)


class Effort(NamedTuple):
    """The shares of its epochs and of its rate that a continued network takes."""

    epochs: float = 1.0
    rate: float = 1.0

    def applied(self, settings: Learning) -> Learning:
        return replace(
            settings,
            epochs=max(1, round(self.epochs * settings.epochs)),
            averaging=min(1.0, self.epochs) * settings.averaging,
            rate=self.rate * settings.rate,
        )


@dataclass(frozen=True)
class Workshop:
    """A network in `earlier` is continued if it has the form that the settings ask for."""

    settings: Settings
    vocabulary: Vocabulary
    inventory: Inventory
    thread_pool: ThreadPool
    classes: Callable[[], Classes]  # asked for only if a new predictor needs them
    frequencies: Callable[[str], Doubles]  # of a role's outcomes, for a new network
    earlier: Mapping[str, Network] = field(default_factory=dict)
    effort: Effort = Effort()  # noqa: RUF009 - it is immutable
    iteration: int = 0  # of EM; each has its own random choices

    def trainer(self, role: str, data: TrainingData) -> ParseTrainer:
        seed = [self.settings.seed, ROLES.index(role), self.iteration]
        random = np.random.default_rng(seed)
        if self._continues(role):
            network = self.earlier[role].copy()
        else:
            classes = self.classes() if self._is_factored(role) else None
            context = Context.parse(self.settings.network(role).context, role)
            network = Network(context, self._shape(role, classes), classes)
            initialise(network, self.frequencies(role), random)
        return ParseTrainer(role, network, self.role_settings(role), data, self.thread_pool, random)

    def role_settings(self, role: str) -> NetworkSettings:
        settings = self.settings.network(role)
        return self.effort.applied(settings) if self._continues(role) else settings

    def _continues(self, role: str) -> bool:
        network = self.earlier.get(role)
        return (
            network is not None
            and network.context.items
            == Context.parse(self.settings.network(role).context, role).items
            and bool(network.classes) == self._is_factored(role)
            and network.shape == self._shape(role, network.classes)
        )

    def _is_factored(self, role: str) -> bool:
        return role == "predictor" and self.settings.predictor.softmax == "classes"

    def _shape(self, role: str, classes: Classes | None) -> Shape:
        settings = self.settings.network(role)
        shape = Shape(
            len(self.vocabulary.symbols),
            self.inventory.table.labels,
            outcome_counts(self.vocabulary, self.inventory)[role],
            settings.word_width,
            settings.label_width,
            settings.hidden,
            settings.activation,
            tied=role == "predictor" and self.settings.predictor.tied,
            classes=classes.count if classes else 0,
        )
        predictor = self.settings.predictor
        if role != "predictor" or predictor.encoder == "none":
            return shape
        return replace(
            shape,
            encoder=predictor.encoder,
            encoded_heads=predictor.encoded_heads,
            gate_width=predictor.gate_width,
        )
