"""Makes each role's untrained network, and its trainer."""

import numpy as np

from slm._native.softmax import Classes
from slm._native.team import Team
from slm.config.settings import ROLES, Settings
from slm.contexts import Context
from slm.inventory import Inventory
from slm.models.structured import outcome_counts
from slm.neural.initialise import cluster_words, initialise
from slm.neural.network import Network, Shape
from slm.text.vocabulary import UNKNOWN_ID, Vocabulary
from slm.training.examples import Examples
from slm.training.trainer import Trainer, TrainingData
from slm.training.treebank import Treebank
from slm.training.unknown_words import hiding_chances


class Workshop:
    def __init__(
        self,
        treebank: Treebank,
        settings: Settings,
        vocabulary: Vocabulary,
        inventory: Inventory,
        team: Team,
    ) -> None:
        self.settings = settings
        self.team = team
        self.words = len(vocabulary.symbols)
        self.labels = inventory.table.labels
        self.outcomes = outcome_counts(vocabulary, inventory)
        train = Examples.from_treebank(treebank.train, vocabulary, inventory)
        held_out = Examples.from_treebank(treebank.held_out, vocabulary, inventory)
        rate = float(np.mean(held_out.text == UNKNOWN_ID)) if settings.match_unknown_rate else None
        self.data = TrainingData(train, held_out, hiding_chances(train.text, self.words, rate))
        self.classes: Classes | None = None
        if settings.predictor.softmax == "classes":
            text = train.all_events("predictor").outcomes
            self.classes = cluster_words(
                text, self.outcomes["predictor"], settings.predictor.classes
            )

    def trainer(self, role: str) -> Trainer:
        settings = self.settings.network(role)
        classes = self.classes if role == "predictor" else None
        shape = Shape(
            self.words,
            self.labels,
            self.outcomes[role],
            settings.word_width,
            settings.label_width,
            settings.hidden,
            settings.activation,
            tied=role == "predictor" and self.settings.predictor.tied,
            classes=classes.count if classes else 0,
        )
        network = Network(Context.parse(settings.context, role), shape, classes)
        random = np.random.default_rng([self.settings.seed, ROLES.index(role)])
        initialise(network, self.data.train.outcome_frequencies(role, shape.outcomes), random)
        return Trainer(role, network, settings, self.data, self.team, random)
