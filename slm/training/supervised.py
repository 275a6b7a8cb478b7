"""Trains a structured language model on a treebank."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from slm._native.softmax import Classes
from slm._native.team import Team
from slm.config.overrides import Override, apply_overrides
from slm.config.presets import PRESETS
from slm.config.settings import ROLES, Settings
from slm.contexts import Context
from slm.evaluation.perplexity import measure_perplexity
from slm.inventory import Inventory
from slm.models.structured import StructuredModel
from slm.neural.initialise import cluster_words, initialise
from slm.neural.network import Network, Shape
from slm.text.vocabulary import END_ID, UNKNOWN_ID, Vocabulary
from slm.training.examples import Examples
from slm.training.plan import make_plan
from slm.training.progress import Progress
from slm.training.trainer import Trainer, TrainingData
from slm.training.treebank import Treebank
from slm.training.unknown_words import hiding_chances

TYPICAL_WORDS = 400_000
_BUDGET_FOR_STEPS = 0.9  # of the time that is left; the rest is for the held-out perplexity


@dataclass(frozen=True)
class Recipe:
    """A preset and changes to it. Making one checks them, before any corpus is read."""

    preset: str = "default"
    overrides: Sequence[Override] = ()

    def __post_init__(self) -> None:
        settings = self.settings(TYPICAL_WORDS)
        for role in ROLES:
            Context.parse(settings.network(role).context, role)

    def settings(self, words: int) -> Settings:
        return apply_overrides(PRESETS[self.preset](words), self.overrides)


def train(
    treebank: Treebank,
    recipe: Recipe,
    threads: int,
    progress: Progress,
    vocabulary: Vocabulary | None = None,
    deadline: float | None = None,
) -> StructuredModel:
    """With a `deadline`, a time.monotonic() value, the plan is shortened to meet it."""
    counts = treebank.word_counts()
    settings = recipe.settings(counts.total())
    vocabulary = vocabulary or Vocabulary.most_frequent(counts, settings.vocab_size)
    inventory = Inventory.collect(treebank.train, settings.chain_count)
    progress.note(
        f"Training on {len(treebank.train):,} trees ({counts.total():,} words), "
        f"with {len(treebank.held_out):,} held out: a vocabulary of {vocabulary.size:,}, "
        f"{len(inventory.tags):,} tags and {inventory.table.count:,} moves."
    )
    workshop = Workshop(treebank, settings, vocabulary, inventory, Team(threads))
    # Where no sentence offers a choice of moves, the constructor has nothing to learn.
    roles = [role for role in ROLES if workshop.data.train.count(role)]
    plan = make_plan(
        {role: workshop.trainer(role) for role in roles},
        None if deadline is None else _BUDGET_FOR_STEPS * (deadline - time.monotonic()),
    )
    progress.planned(plan)
    networks, histories = {}, {}
    for role in ROLES:
        trainer = workshop.trainer(role)
        histories[role] = trainer.fit(plan[role].steps, progress) if role in plan else []
        networks[role] = trainer.network
    record = {
        "preset": recipe.preset,
        "settings": asdict(settings),
        "trees": len(treebank.train),
        "words": counts.total(),
        "held_out_trees": len(treebank.held_out),
        "epochs": {role: [epoch._asdict() for epoch in histories[role]] for role in ROLES},
    }
    model = StructuredModel(
        treebank.normaliser,
        treebank.tokeniser,
        treebank.head_rules,
        vocabulary,
        inventory,
        networks,
        settings.search,
        record,
    )
    sentences: Iterable[list[str]] = ([step.word for step in steps] for steps in treebank.held_out)
    record["held_out_ppl"] = measure_perplexity(model, sentences, threads).ppl
    return model


class Workshop:
    """Makes each role's untrained network, and its trainer."""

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
        self.outcomes = {
            "predictor": self.words - END_ID,
            "tagger": inventory.table.tags,
            "constructor": inventory.table.count,
        }
        train = Examples.from_treebank(treebank.train, vocabulary, inventory)
        held_out = Examples.from_treebank(treebank.held_out, vocabulary, inventory)
        rate = float(np.mean(held_out.text == UNKNOWN_ID)) if settings.match_unknown_rate else None
        self.data = TrainingData(train, held_out, hiding_chances(train.text, self.words, rate))
        self.classes: Classes | None = None
        if settings.predictor.softmax == "classes":
            text = train.all_events("predictor").outcomes
            self.classes = cluster_words(text, self.outcomes["predictor"], settings.predictor.classes)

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
        initialise(network, self.data.train.outcome_counts(role, shape.outcomes), random)
        return Trainer(role, network, settings, self.data, self.team, random)
