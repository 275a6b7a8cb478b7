"""One iteration of N-best EM: parse the text into shards, and fit the components to them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import starmap
from typing import Any

import numpy as np

from slm._native.softmax import Classes
from slm._native.team import Team
from slm.arrays import Doubles, Ids
from slm.cluster.runner import Runner
from slm.config.settings import LOOSE_POOL, ROLES, SearchSettings, Settings
from slm.errors import TrainingError
from slm.evaluation.perplexity import measure_perplexity
from slm.models.structured import SECOND_STAGE, Estimate, StructuredModel, outcome_counts
from slm.neural.initialise import cluster_words
from slm.neural.network import Network
from slm.text.vocabulary import END_ID, Vocabulary
from slm.training.checkpoint import Checkpoint
from slm.training.counting import estimate_counts
from slm.training.examples import Shard, TrainingData
from slm.training.expectation import Expectation, ParsedShard, Parses, find_parses
from slm.training.new_words import carried_over, find_proxies
from slm.training.plan import Plan
from slm.training.progress import Progress
from slm.training.second_stage import SecondStageTrainer
from slm.training.shards import ShardedText, TextShard, block_of
from slm.training.unknown_words import hiding_chances, unknown_rate
from slm.training.workshop import Effort, Workshop

SAMPLE_TOKENS = 2_000_000  # from which word classes are found


def stage_name(iteration: int, part: str) -> str:
    return f"iteration {iteration} {part}"


@dataclass
class Em:
    """What all the iterations of a run share. Only `start` may have another vocabulary."""

    start: StructuredModel
    text: ShardedText
    vocabulary: Vocabulary
    settings: Settings
    components: str  # neural, kn or di
    first_effort: Effort
    team: Team
    progress: Progress
    checkpoint: Checkpoint
    runner: Runner  # of the E step

    @property
    def has_new_words(self) -> bool:
        return self.vocabulary.words != self.start.vocabulary.words

    def iterate(self, model: StructuredModel, number: int, plan: Plan) -> StructuredModel:
        """The next model, whose `training` record is that of this iteration alone."""
        parsing = stage_name(number, "parsing")
        parser = self.parser(model)
        shards, logprob = [], 0.0
        texts = self.text.shards[: plan[parsing].steps]
        # Parts hold the parses of the starting model alone.
        self._parse_shards(parser, texts, parsing, self.runner if number == 1 else self.runner.live)
        for at, text in enumerate(texts, 1):
            read = partial(self._read_parses, f"{parsing} {at}")
            logprob += read().posteriors()[1]
            shards.append(self.shard(text, read))
        held_out = self.parse(parser, self.text.held_out)
        del parser
        data = self.data(shards, held_out)
        record: dict[str, Any] = {
            "iteration": number,
            "words": sum(shard.text.tokens - len(shard) for shard in shards),
            "log_likelihood": logprob / sum(shard.text.tokens for shard in shards),
            "epochs": {},
        }
        components: dict[str, Estimate] = {}
        for role, outcomes in outcome_counts(self.vocabulary, model.inventory).items():
            if self.components != "neural":
                components[role] = estimate_counts(
                    role, self.components, self.settings, data, outcomes
                )
                continue
            stage, trainer = (
                stage_name(number, role),
                self.workshop(model, number, data).trainer(role, data),
            )
            epochs = trainer.fit(stage, plan[stage].steps, self.progress, self.checkpoint)
            record["epochs"][role] = [epoch._asdict() for epoch in epochs]
            components[role] = trainer.network
            del trainer
        return self._measured(components, record)

    def add_second_stage(self, model: StructuredModel, plan: Plan) -> StructuredModel:
        predictor = model.components["predictor"]
        assert isinstance(predictor, Network)
        first_stage = replace(model, components={role: model.components[role] for role in ROLES})
        trainer = SecondStageTrainer(
            first_stage,
            predictor,
            self.effort(2).applied(self.settings.predictor),
            self.text.shards,
            self.text.held_out,
            self.hiding_chances,
            self.team,
            np.random.default_rng([self.settings.seed, len(ROLES) + 1]),
        )
        epochs = trainer.fit(SECOND_STAGE, plan[SECOND_STAGE].steps, self.progress, self.checkpoint)
        components = {**first_stage.components, SECOND_STAGE: trainer.network}
        return self._measured(components, {"epochs": [epoch._asdict() for epoch in epochs]})

    def held_out_ppl(self, model: StructuredModel) -> float:
        block = block_of(self.text.held_out, self.vocabulary)
        total = measure_perplexity(replace(model), [block], self.team.size)
        # As in a mixture, the words that it lacks share its `<unk>`.
        sharers = 1 + sum(not model.knows(word) for word in self.vocabulary.words)
        return total.ppl * math.pow(sharers, total.oovs / total.tokens)

    def parser(self, model: StructuredModel) -> StructuredModel:
        """A copy, whose compiled tables are freed with it."""
        components = {role: model.components[role] for role in ROLES}
        search = SearchSettings(self.settings.em.depth, self.settings.em.threshold, LOOSE_POOL)
        return replace(model, components=components, search=search)

    def parse(self, parser: StructuredModel, text: Ids) -> Parses:
        text = self._in_words_of(parser, text)
        return find_parses(parser, text, self.settings.em.parses, self.team.size)

    def shard(self, text: TextShard, read_parses: Callable[[], Parses]) -> ParsedShard:
        return ParsedShard(text, read_parses, self.start.inventory.table, self.settings.em.draw)

    def data(self, shards: Sequence[Shard], held_out: Parses) -> TrainingData:
        examples = held_out.examples(self.text.held_out, self.start.inventory.table)
        return TrainingData(shards, examples, self.hiding_chances)

    def effort(self, number: int) -> Effort:
        em = self.settings.em
        return self.first_effort if number == 1 else Effort(em.epoch_share, em.rate_share)

    def workshop(self, model: StructuredModel, number: int, data: TrainingData) -> Workshop:
        outcomes = outcome_counts(self.vocabulary, model.inventory)

        def frequencies(role: str) -> Doubles:
            if role == "predictor":
                return self.text.outcome_frequencies()
            examples = data.train[0].load(np.random.default_rng(0))
            return examples.outcome_frequencies(role, outcomes[role])

        networks = {
            role: each for role in ROLES if isinstance(each := model.components[role], Network)
        }
        if model.vocabulary.words != self.vocabulary.words:
            networks = {
                role: carried_over(each, role, self.proxies) for role, each in networks.items()
            }
        return Workshop(
            self.settings,
            self.vocabulary,
            model.inventory,
            self.team,
            lambda: self._classes,
            frequencies,
            networks,
            self.effort(number),
            number,
        )

    def _measured(self, components: dict[str, Estimate], record: dict[str, Any]) -> StructuredModel:
        model = replace(
            self.start,
            vocabulary=self.vocabulary,
            components=components,
            search=self.settings.search,
            training=record,
        )
        record["held_out_ppl"] = self.held_out_ppl(model)
        return model

    def _parse_shards(
        self, parser: StructuredModel, texts: Sequence[TextShard], stage: str, runner: Runner
    ) -> None:
        """Into the checkpoint, apart from those that it has."""

        def unparsed(at: int, text: TextShard) -> tuple[int, Ids | None]:
            is_parsed = self.checkpoint.has(f"{stage} {at}")
            return at, None if is_parsed else self._in_words_of(parser, text.read())

        job = Expectation(self.settings.em.parses)
        for at, parses in runner.map(job, [parser], starmap(unparsed, enumerate(texts, 1))):
            self.checkpoint.save(f"{stage} {at}", *job.stored(parses))
            self.progress.step(stage, at)

    def _in_words_of(self, parser: StructuredModel, text: Ids) -> Ids:
        return text if parser.vocabulary.words == self.vocabulary.words else self.proxies[text]

    def _read_parses(self, name: str) -> Parses:
        stored = self.checkpoint.load(name)
        if stored is None:
            raise TrainingError("the checkpoint was deleted during the run", "Start again")
        return Parses(**stored.arrays)

    @cached_property
    def proxies(self) -> Ids:
        sample = self.text.sample(SAMPLE_TOKENS)
        return find_proxies(self.start.vocabulary, self.vocabulary, sample, self.team)

    @cached_property
    def _classes(self) -> Classes:
        outcomes = len(self.vocabulary.symbols) - END_ID
        sample = self.text.sample(SAMPLE_TOKENS) - END_ID
        return cluster_words(sample, outcomes, self.settings.predictor.classes)

    @cached_property
    def hiding_chances(self) -> Doubles:
        rate = unknown_rate(self.text.held_out) if self.settings.match_unknown_rate else None
        return hiding_chances(self.text.stretches, rate)
