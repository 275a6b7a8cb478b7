"""One iteration of N-best EM: parse the text into shards, and fit the components to them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np

from slm._core.arrays import Doubles, Ids
from slm.io.errors import TrainingError
from slm.lm.structured import (
    LOOSE_POOL,
    ROLES,
    SECOND_STAGE,
    Estimate,
    SearchSettings,
    StructuredModel,
    outcome_counts,
)
from slm.nn.network import Network
from slm.parallel.jobs import Runner
from slm.train.checkpoint import Checkpoint
from slm.train.counting import estimate_counts
from slm.train.examples import Shard, TrainingData
from slm.train.expectation import Expectation, ParsedShard, Parses, find_parses
from slm.train.lesson import Lesson
from slm.train.new_words import carried_over
from slm.train.plan import Plan
from slm.train.progress import Progress
from slm.train.second_stage import SecondStageTrainer
from slm.train.shards import TextShard
from slm.train.workshop import Effort, Workshop


def stage_name(iteration: int, part: str) -> str:
    return f"iteration {iteration} {part}"


@dataclass(frozen=True)
class Em:
    """What all the iterations of a run share. Only `start` may have another vocabulary."""

    start: StructuredModel
    lesson: Lesson
    components: str  # neural, kn or di
    progress: Progress
    checkpoint: Checkpoint
    runner: Runner  # of the E step

    def iterate(self, model: StructuredModel, number: int, plan: Plan) -> StructuredModel:
        """The next model, whose `training` record is that of this iteration alone."""
        parsing = stage_name(number, "parsing")
        parser = self.parser(model)
        shards, logprob = [], 0.0
        texts = self.lesson.text.shards[: plan[parsing].steps]
        # Parts hold the parses of the starting model alone.
        self._parse_shards(parser, texts, parsing, self.runner if number == 1 else self.runner.live)
        for at, text in enumerate(texts, 1):
            read = partial(self._read_parses, f"{parsing} {at}")
            logprob += read().posteriors()[1]
            shards.append(self.shard(text, read))
        held_out = self.parse(parser, self.lesson.text.held_out)
        del parser
        data = self.data(shards, held_out)
        record: dict[str, Any] = {
            "iteration": number,
            "words": sum(shard.text.tokens - len(shard) for shard in shards),
            "log_likelihood": logprob / sum(shard.text.tokens for shard in shards),
            "epochs": {},
        }
        components: dict[str, Estimate] = {}
        for role, outcomes in outcome_counts(self.lesson.vocabulary, model.inventory).items():
            if self.components != "neural":
                components[role] = estimate_counts(
                    role, self.components, self.lesson.settings, data, outcomes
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
            self.effort(2).applied(self.lesson.settings.predictor),
            self.lesson.text.shards,
            self.lesson.text.held_out,
            self.lesson.hiding_chances,
            self.lesson.thread_pool,
            np.random.default_rng([self.lesson.settings.seed, len(ROLES) + 1]),
        )
        epochs = trainer.fit(SECOND_STAGE, plan[SECOND_STAGE].steps, self.progress, self.checkpoint)
        components = {**first_stage.components, SECOND_STAGE: trainer.network}
        return self._measured(components, {"epochs": [epoch._asdict() for epoch in epochs]})

    def held_out_ppl(self, model: StructuredModel) -> float:
        scores = replace(model).score_block(self.lesson.held_out, self.lesson.thread_pool.size)
        # As in a mixture, the words that it lacks share its `<unk>`.
        sharers = 1 + sum(not model.knows(word) for word in self.lesson.vocabulary.words)
        return math.exp(-scores.logprobs.mean()) * math.pow(sharers, scores.unknown.mean())

    def parser(self, model: StructuredModel) -> StructuredModel:
        """A copy, whose compiled tables are freed with it."""
        components = {role: model.components[role] for role in ROLES}
        em = self.lesson.settings.em
        search = SearchSettings(em.depth, em.threshold, LOOSE_POOL)
        return replace(model, components=components, search=search)

    def parse(self, parser: StructuredModel, text: Ids) -> Parses:
        text = self._in_words_of(parser, text)
        return find_parses(
            parser, text, self.lesson.settings.em.parses, self.lesson.thread_pool.size
        )

    def shard(self, text: TextShard, read_parses: Callable[[], Parses]) -> ParsedShard:
        return ParsedShard(
            text, read_parses, self.start.inventory.table, self.lesson.settings.em.draw
        )

    def data(self, shards: Sequence[Shard], held_out: Parses) -> TrainingData:
        examples = held_out.examples(self.lesson.text.held_out, self.start.inventory.table)
        return TrainingData(shards, examples, self.lesson.hiding_chances)

    def effort(self, number: int) -> Effort:
        em = self.lesson.settings.em
        return self.lesson.first_effort if number == 1 else Effort(em.epoch_share, em.rate_share)

    def workshop(self, model: StructuredModel, number: int, data: TrainingData) -> Workshop:
        outcomes = outcome_counts(self.lesson.vocabulary, model.inventory)

        def frequencies(role: str) -> Doubles:
            if role == "predictor":
                return self.lesson.text.outcome_frequencies()
            examples = data.train[0].load(np.random.default_rng(0))
            return examples.outcome_frequencies(role, outcomes[role])

        networks = {
            role: each for role in ROLES if isinstance(each := model.components[role], Network)
        }
        if model.vocabulary.words != self.lesson.vocabulary.words:
            networks = {
                role: carried_over(each, role, self.lesson.proxies)
                for role, each in networks.items()
            }
        return Workshop(
            self.lesson.settings,
            self.lesson.vocabulary,
            model.inventory,
            self.lesson.thread_pool,
            lambda: self.lesson.predictor_classes,
            frequencies,
            networks,
            self.effort(number),
            number,
        )

    def _measured(self, components: dict[str, Estimate], record: dict[str, Any]) -> StructuredModel:
        model = replace(
            self.start,
            vocabulary=self.lesson.vocabulary,
            components=components,
            search=self.lesson.settings.search,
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

        job = Expectation(self.lesson.settings.em.parses)
        for at, parses in runner.map(job, [parser], starmap(unparsed, enumerate(texts, 1))):
            self.checkpoint.save(f"{stage} {at}", *job.stored(parses))
            self.progress.step(stage, at)

    def _in_words_of(self, parser: StructuredModel, text: Ids) -> Ids:
        has_the_words = parser.vocabulary.words == self.lesson.vocabulary.words
        return text if has_the_words else self.lesson.proxies[text]

    def _read_parses(self, name: str) -> Parses:
        stored = self.checkpoint.load(name)
        if stored is None:
            raise TrainingError("the checkpoint was deleted during the run", "Start again")
        return Parses(**stored.arrays)
