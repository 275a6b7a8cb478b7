"""Trains a parser on a treebank."""

from collections import Counter
from dataclasses import replace

from slm._core.kernels import ThreadPool
from slm.data.moves import Inventory, Step
from slm.data.text.vocabulary import END_ID, Vocabulary
from slm.lm.ngram.component import SMOOTHING_NAMES
from slm.lm.structured import ROLE_OF, ROLES, StructuredModel
from slm.training.budget import probed, shortened
from slm.training.components import ComponentTraining
from slm.training.examples import Examples, TrainingData
from slm.training.inputs import Treebank
from slm.training.progress import Schedule
from slm.training.resolve import RunSettings
from slm.training.settings import Settings, as_json
from slm.training.stage import Run, Stage
from slm.training.word_statistics import WordStatistics, counts_by_stretch


class Supervised(Stage[StructuredModel | None]):
    """A parser to start from brings its words, tags and moves, and its networks go on learning."""

    name = "supervised"

    def describe(self, settings: RunSettings) -> str:
        assert settings.on_trees
        words = f"{settings.tree_words:,} words of trees"
        how = describe_components(settings.components, settings.on_trees)
        return f"{how}, on {words}, with a vocabulary of {settings.first_vocabulary.size:,}"

    def run(self, model: StructuredModel | None, run: Run) -> StructuredModel:
        treebank, settings = run.inputs.treebank, run.settings.on_trees
        assert treebank and settings
        vocabulary = run.settings.first_vocabulary
        if model:
            inventory = model.inventory
            inventory.warn_of_foreign_tags(_tags(treebank.train), "new trees")
        else:
            inventory = Inventory.collect(treebank.train, settings.chain_count)
        inventory.warn_of_foreign_tags(_tags(treebank.held_out), "held-out trees")
        run.progress.note(
            f"Training on {len(treebank.train):,} trees ({run.settings.tree_words:,} words), "
            f"with {len(treebank.held_out):,} held out: a vocabulary of {vocabulary.size:,}, "
            f"{len(inventory.tags):,} tags and {inventory.table.count:,} moves."
        )
        training = treebank_training(treebank, settings, vocabulary, inventory, run.thread_pool)
        training = replace(training, earlier=model.components if model else {})
        is_neural = run.settings.components == "neural"
        schedule = run.schedule(self, lambda: _schedule(training, run)) if is_neural else {}
        components, curves = training.fit(
            run.settings.components,
            lambda trainer: (
                run.fit(trainer, trainer.name, schedule)
                if training.data.count(trainer.role)
                else []
            ),
        )
        record = {
            "preset": run.settings.preset,
            "settings": as_json(settings),
            "trees": len(treebank.train),
            "words": run.settings.tree_words,
            "most_words": run.settings.words_learned,
            "held_out_trees": len(treebank.held_out),
            **({"epochs": curves} if curves else {}),
        }
        return StructuredModel(
            treebank.normaliser,
            model.tokeniser if model else treebank.tokeniser,
            treebank.head_rules,
            vocabulary,
            inventory,
            components,
            settings.search,
            record,
        )


def treebank_training(
    treebank: Treebank,
    settings: Settings,
    vocabulary: Vocabulary,
    inventory: Inventory,
    thread_pool: ThreadPool,
) -> ComponentTraining:
    """The training trees are one shard."""
    examples = Examples.from_treebank(treebank.train, vocabulary, inventory)
    held_out = Examples.from_treebank(treebank.held_out, vocabulary, inventory)
    words = WordStatistics(
        vocabulary,
        examples.all_events("predictor").outcomes + END_ID,
        counts_by_stretch(examples.text, len(vocabulary.symbols)),
        len(examples),
        held_out.text if settings.match_unknown_rate else None,
    )
    data = TrainingData([examples], held_out, words)
    return ComponentTraining(
        settings, vocabulary, inventory, data, thread_pool, {}, settings.em.effort
    )


def describe_components(kind: str, settings: Settings) -> str:
    if kind != "neural":
        return f"{SMOOTHING_NAMES[kind]} components"
    networks = ((role, settings.network(role)) for role in ROLES)
    sizes = (f"{role} of {n.hidden} units for up to {n.epochs} epochs" for role, n in networks)
    ahead = ", and copies of the last two that look ahead" if settings.lookahead else ""
    return ", ".join(sizes) + ahead


def _schedule(training: ComponentTraining, run: Run) -> Schedule:
    # Where no sentence offers a choice of moves, the constructor has nothing to learn.
    schedule = {
        name: probed(training.trainer(name), training.data.held_out.count(ROLE_OF[name]))
        for name in training.names
        if training.data.count(ROLE_OF[name])
    }
    return shortened(schedule, run.seconds_left())


def _tags(trees: list[list[Step]]) -> Counter[str]:
    return Counter(step.tag for steps in trees for step in steps)
