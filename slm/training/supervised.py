"""Trains a structured language model on a treebank."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from slm._native.team import Team
from slm.blocks import text_blocks
from slm.config.overrides import Override, apply_overrides
from slm.config.presets import PRESETS
from slm.config.settings import ROLES, Settings
from slm.contexts import Context
from slm.evaluation.perplexity import measure_perplexity
from slm.inventory import Inventory
from slm.models.structured import StructuredModel
from slm.text.vocabulary import Vocabulary
from slm.training.plan import make_plan
from slm.training.progress import Progress
from slm.training.treebank import Treebank
from slm.training.workshop import Workshop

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
    held_out_tags = Counter(step.tag for steps in treebank.held_out for step in steps)
    inventory.warn_of_foreign_tags(held_out_tags, "held-out trees")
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
    sentences = ([step.word for step in steps] for steps in treebank.held_out)
    record["held_out_ppl"] = measure_perplexity(model, text_blocks(sentences), threads).ppl
    return model
