"""Trains a structured language model on a treebank."""

import time
from collections import Counter
from dataclasses import asdict
from functools import cache
from typing import Any

from slm._core.kernels import ThreadPool
from slm._core.nn import Classes
from slm.data.moves import Inventory, Step
from slm.data.text.vocabulary import Vocabulary
from slm.lm.structured import ROLES, Estimate, StructuredModel, outcome_counts
from slm.nn.initialise import cluster_words
from slm.nn.network import Network
from slm.train.checkpoint import Checkpoint
from slm.train.counting import estimate_counts
from slm.train.examples import Examples, TrainingData
from slm.train.plan import Plan, full_stage, kept_plan, seconds_for_each_event, shortened
from slm.train.progress import Progress
from slm.train.recipe import Recipe, words_learned
from slm.train.settings import Settings
from slm.train.treebank import Treebank
from slm.train.unknown_words import counts_by_stretch, hiding_chances, unknown_rate
from slm.train.workshop import Effort, Workshop

_BUDGET_FOR_STEPS = 0.9  # of the time that is left; the rest is for the held-out perplexity


def train(
    treebank: Treebank,
    recipe: Recipe,
    threads: int,
    progress: Progress,
    vocabulary: Vocabulary | None = None,
    deadline: float | None = None,
    start: StructuredModel | None = None,
    checkpoint: Checkpoint | None = None,
) -> StructuredModel:
    """With a `deadline`, a time.monotonic() value, the plan is shortened to meet it.

    A model to `start` from brings its words, tags and moves, and its networks go on learning.
    """
    counts = treebank.word_counts()
    if start:
        settings = recipe.continuing(start, counts.total()).settings(counts.total())
        vocabulary, inventory = start.vocabulary, start.inventory
        inventory.warn_of_foreign_tags(_tags(treebank.train), "new trees")
    else:
        settings = recipe.settings(counts.total())
        vocabulary = vocabulary or Vocabulary.most_frequent(counts, settings.vocab_size)
        inventory = Inventory.collect(treebank.train, settings.chain_count)
    inventory.warn_of_foreign_tags(_tags(treebank.held_out), "held-out trees")
    progress.note(
        f"Training on {len(treebank.train):,} trees ({counts.total():,} words), "
        f"with {len(treebank.held_out):,} held out: a vocabulary of {vocabulary.size:,}, "
        f"{len(inventory.tags):,} tags and {inventory.table.count:,} moves."
    )
    record: dict[str, Any] = {
        "preset": recipe.preset,
        "settings": asdict(settings),
        "trees": len(treebank.train),
        "words": counts.total(),
        "most_words": max(counts.total(), words_learned(start) if start else 0),
        "held_out_trees": len(treebank.held_out),
    }
    examples, data = treebank_data(treebank, settings, vocabulary, inventory)
    components: dict[str, Estimate] = {}
    if recipe.is_neural:
        workshop = treebank_workshop(examples, settings, vocabulary, inventory, threads, start)
        checkpoint = checkpoint or Checkpoint()
        plan = kept_plan(checkpoint, "trees plan", lambda: _plan(workshop, data, deadline))
        progress.planned(plan)
        record["epochs"] = {}
        for role in ROLES:
            trainer = workshop.trainer(role, data)
            epochs = (
                trainer.fit(role, plan[role].steps, progress, checkpoint) if role in plan else []
            )
            record["epochs"][role] = [epoch._asdict() for epoch in epochs]
            components[role] = trainer.network
    else:
        for role, outcomes in outcome_counts(vocabulary, inventory).items():
            components[role] = estimate_counts(role, recipe.components, settings, data, outcomes)
    return StructuredModel(
        treebank.normaliser,
        start.tokeniser if start else treebank.tokeniser,
        treebank.head_rules,
        vocabulary,
        inventory,
        components,
        settings.search,
        record,
    )


def treebank_data(
    treebank: Treebank, settings: Settings, vocabulary: Vocabulary, inventory: Inventory
) -> tuple[Examples, TrainingData]:
    """The training trees, alone and as the one shard of the data."""
    examples = Examples.from_treebank(treebank.train, vocabulary, inventory)
    held_out = Examples.from_treebank(treebank.held_out, vocabulary, inventory)
    rate = unknown_rate(held_out.text) if settings.match_unknown_rate else None
    chances = hiding_chances(counts_by_stretch(examples.text, len(vocabulary.symbols)), rate)
    return examples, TrainingData([examples], held_out, chances)


def treebank_workshop(
    examples: Examples,
    settings: Settings,
    vocabulary: Vocabulary,
    inventory: Inventory,
    threads: int,
    start: StructuredModel | None = None,
) -> Workshop:
    outcomes = outcome_counts(vocabulary, inventory)

    @cache
    def classes() -> Classes:
        text = examples.all_events("predictor").outcomes
        return cluster_words(text, outcomes["predictor"], settings.predictor.classes)

    earlier = start.components if start else {}
    return Workshop(
        settings,
        vocabulary,
        inventory,
        ThreadPool(threads),
        classes,
        lambda role: examples.outcome_frequencies(role, outcomes[role]),
        {role: each for role, each in earlier.items() if isinstance(each, Network)},
        Effort(settings.em.epoch_share, settings.em.rate_share),
    )


def _plan(workshop: Workshop, data: TrainingData, deadline: float | None) -> Plan:
    plan = {}
    # Where no sentence offers a choice of moves, the constructor has nothing to learn.
    for role in filter(data.count, ROLES):
        probe = workshop.trainer(role, data)
        plan[role] = full_stage(
            probe.steps_per_epoch,
            probe.settings.epochs,
            data.count(role),
            data.held_out.count(role),
            seconds_for_each_event(probe),
        )
    seconds = None if deadline is None else _BUDGET_FOR_STEPS * (deadline - time.monotonic())
    return shortened(plan, seconds)


def _tags(trees: list[list[Step]]) -> Counter[str]:
    return Counter(step.tag for steps in trees for step in steps)
