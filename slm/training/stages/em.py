"""N-best EM: parse the text, fit the components to those parses, and do it again."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from slm._core.arrays import Ids
from slm.data.blocks import TextBlock
from slm.data.text.vocabulary import END_ID, UNKNOWN
from slm.io.errors import TrainingError
from slm.lm.storage import restore, stored_form
from slm.lm.structured import (
    LOOSE_POOL,
    ROLES,
    SECOND_STAGE,
    SearchSettings,
    StructuredModel,
    parser_in,
)
from slm.nn.network import Network
from slm.training.budget import seconds_of, seconds_per_event, shortened, workload
from slm.training.components import ComponentTraining, shards_of
from slm.training.examples import Examples, TrainingData
from slm.training.expectation import Expectation, ParsedText, Parses, find_parses
from slm.training.progress import Schedule, Workload
from slm.training.resolve import RunSettings
from slm.training.settings import as_json
from slm.training.shards import TextShard
from slm.training.stage import Run, Stage, warn_if_worse

_PROBE_TOKENS = 8000
_PROBE_TOKENS_A_SECOND = 15  # of a long budget, which a cold first step should not decide
_MOST_FOR_PARSING = 0.4  # of a budget that networks have to share
_COUNTING_COST = 1.0  # times the parsing's

logger = logging.getLogger(__name__)


class Em(Stage[StructuredModel]):
    """Keeps the iteration with the lowest held-out perplexity.

    The starting model is iteration 0. It competes, unless other words or forms are wanted.
    """

    name = "em"

    def describe(self, settings: RunSettings) -> str:
        iterations = f"{settings.iterations} iteration{'s' * (settings.iterations > 1)}"
        words = f"{settings.text_words:,} words, with a vocabulary of {settings.vocabulary.size:,}"
        return f"{iterations} on {words}; {settings.on_text.em.parses} parses of each sentence"

    def run(self, model: StructuredModel, run: Run) -> StructuredModel:
        settings, text, start = run.settings, run.text, model
        new_words = sum(word not in start.vocabulary for word in settings.vocabulary.words)
        run.progress.note(
            f"EM on {text.sentences:,} sentences ({text.words:,} words), with "
            f"{len(text.held_out):,} tokens held out: a vocabulary of "
            f"{settings.vocabulary.size:,}, of which {new_words:,} are new."
        )
        schedule = run.schedule(self, lambda: _schedule(start, run))
        if (shards := schedule[_part(1, "parsing")].steps) < len(text.shards):
            run.progress.note(
                f"There is time for {shards:,} of the text's {len(text.shards):,} shards."
            )
        before = held_out_ppl(start, run)
        sharing = ", with the new words sharing <unk>'s probability" * settings.has_new_words
        run.progress.note(f"Before EM: held-out perplexity {before:.2f}{sharing}.")
        history = [{"iteration": 0, "held_out_ppl": before}]
        best = self._best_iteration(start, history, schedule, run)

        ppl, kept = best.training["held_out_ppl"], best.training["iteration"]
        record = {**start.training, "em": history, "em_kept": kept, "held_out_ppl": ppl}
        if kept:
            record.pop(SECOND_STAGE, None)
            record |= {
                "preset": settings.preset,
                "settings": as_json(settings.on_text),
                "text_words": best.training["words"],
                "most_words": max(best.training["words"], settings.words_learned),
            }
            if SECOND_STAGE in start.components and not settings.on_text.em.second_stage:
                logger.warning(
                    "The old second stage does not carry over. --second-stage trains a new one."
                )
        # With the same words, whole models will be compared.
        if settings.on_text.em.keep_best and settings.has_new_words:
            warn_if_worse(ppl, before)
        return replace(best, training=record)

    def _best_iteration(
        self, start: StructuredModel, history: list[dict[str, Any]], schedule: Schedule, run: Run
    ) -> StructuredModel:
        """Adds each iteration's record to the history."""
        settings, model = run.settings, start
        best = None if settings.has_new_words else replace(start, training=history[0])
        while _part(number := len(history), "parsing") in schedule:
            try:
                model = _remembered(_Iteration(model, number, run), schedule)
            except TrainingError as error:
                if best is None:
                    raise
                logger.warning("EM stops in iteration %d, since %s.", number, error.cause)
                break
            history.append(record := model.training)
            if (
                best is None
                or not settings.on_text.em.keep_best
                or record["held_out_ppl"] < best.training["held_out_ppl"]
                or (number == 1 and settings.wants_new_form and _differ(model, start))
            ):
                best = replace(model)  # a copy, without the tables that parsing will compile
            run.progress.note(
                f"Iteration {number}: training log-likelihood {record['log_likelihood']:.4f} "
                f"a token at its start, held-out perplexity {record['held_out_ppl']:.2f} at its end"
                f"{' (kept)' if best.training is record else ''}."
            )
        assert best is not None
        return best


def held_out_ppl(model: StructuredModel, run: Run) -> float:
    """Over the text's vocabulary. As in a mixture, words that the model lacks share its `<unk>`."""
    vocabulary = run.settings.vocabulary
    words = [w if w in vocabulary or not model.knows(w) else UNKNOWN for w in run.held_out.words]
    held_out = TextBlock(words, run.held_out.tokens)
    logprobs, unknown, *_ = replace(model).score_block(held_out, run.thread_pool.size)
    sharers = 1 + sum(not model.knows(word) for word in vocabulary.words)
    return float(np.exp(-logprobs.mean()) * sharers ** unknown.mean())


def _part(iteration: int, name: str) -> str:
    return f"iteration {iteration} {name}"


def _differ(one: StructuredModel, other: StructuredModel) -> bool:
    return any(one.components[role].to_json() != other.components[role].to_json() for role in ROLES)


def _remembered(iteration: "_Iteration", schedule: Schedule) -> StructuredModel:
    checkpoint, number = iteration.run.checkpoint, iteration.number
    stored = checkpoint.remembered(f"model {number}", lambda: stored_form(iteration.fit(schedule)))
    checkpoint.forget(_part(number, ""))
    return parser_in([restore(stored)])


class _Iteration:
    """Only the first iteration's model may have another vocabulary than the text."""

    def __init__(self, model: StructuredModel, number: int, run: Run) -> None:
        self.model, self.number, self.run = model, number, run
        self._settings = run.settings.on_text
        self._has_the_words = model.vocabulary.words == run.settings.vocabulary.words

    def fit(self, schedule: Schedule) -> StructuredModel:
        """The next model, whose `training` record is that of this iteration alone."""
        run, texts = self.run, self.run.text.shards[: schedule[_part(self.number, "parsing")].steps]
        parser = self.parser()
        shards = self._parse_shards(parser, texts)
        held_out = self.parse(parser, run.text.held_out).examples(
            run.text.held_out, parser.inventory.table
        )
        del parser
        components, curves = self.training(shards, held_out).fit(
            run.settings.components,
            lambda trainer: run.fit(trainer, _part(self.number, trainer.name), schedule),
        )
        logprob = sum(shard.read_parses().posteriors()[1] for shard in shards)
        record = {
            "iteration": self.number,
            "words": sum(text.tokens - text.sentences for text in texts),
            "log_likelihood": logprob / sum(text.tokens for text in texts),
            "epochs": curves,
        }
        model = replace(
            self.model,
            vocabulary=run.settings.vocabulary,
            components=components,
            search=self._settings.search,
            training=record,
        )
        record["held_out_ppl"] = held_out_ppl(model, run)
        return model

    def parser(self) -> StructuredModel:
        """A copy with EM's search, whose compiled tables are freed with it."""
        em = self._settings.em
        if self.model.looks_ahead:
            depth, pool = em.lookahead_depth, math.ceil(em.parses / em.lookahead_depth)
        else:
            depth, pool = em.depth, LOOSE_POOL
        search = SearchSettings(depth, em.threshold, pool)
        return replace(self.model.first_stage(), search=search)

    def parse(self, parser: StructuredModel, text: Ids) -> Parses:
        threads = self.run.thread_pool.size
        return find_parses(parser, self._known(text), self._settings.em.parses, threads)

    def shard(self, text: TextShard, read_parses: Callable[[], Parses]) -> ParsedText:
        return ParsedText(text, read_parses, self.model.inventory.table, self._settings.em.draw)

    def training(self, shards: Sequence[ParsedText], held_out: Examples) -> ComponentTraining:
        run, earlier = self.run, dict(self.model.components)
        for role, each in earlier.items():
            if isinstance(each, Network) and role != SECOND_STAGE and not self._has_the_words:
                earlier[role] = run.carried_over(each, role == "predictor")
        return ComponentTraining(
            self._settings,
            run.settings.vocabulary,
            self.model.inventory,
            TrainingData(shards, held_out, run.word_statistics),
            run.thread_pool,
            earlier,
            run.settings.first_effort if self.number == 1 else self._settings.em.effort,
            self.number,
        )

    def _parse_shards(
        self, parser: StructuredModel, texts: Sequence[TextShard]
    ) -> list[ParsedText]:
        """Into the checkpoint, apart from those that it has."""
        name, checkpoint = _part(self.number, "parsing"), self.run.checkpoint
        # Parts hold the parses of the starting model alone.
        runner = self.run.runner if self.number == 1 else self.run.runner.live
        job = Expectation(self._settings.em.parses)
        pieces = (
            (at, None if checkpoint.has(f"{name} {at}") else self._known(text.read()))
            for at, text in enumerate(texts, 1)
        )
        for at, parses in runner.map(job, [parser], pieces):
            checkpoint.save(f"{name} {at}", *job.stored(parses))
            self.run.progress.step(name, at)

        def read_parses(at: int) -> Parses:
            if (stored := checkpoint.load(f"{name} {at}")) is None:
                raise TrainingError("the checkpoint was deleted during the run", "Start again")
            return job.restored(stored)

        return [self.shard(text, partial(read_parses, at)) for at, text in enumerate(texts, 1)]

    def _known(self, text: Ids) -> Ids:
        return text if self._has_the_words else self.run.proxies[text]


def _schedule(model: StructuredModel, run: Run) -> Schedule:
    """To meet a deadline, it gives up optional iterations, then shards, and then steps."""
    estimate = _probe(_Iteration(model, 1, run))
    iterations, shards, seconds = run.settings.iterations, len(run.text.shards), run.seconds_left()
    schedule = estimate(iterations, shards)
    if seconds is None or seconds_of(schedule) <= seconds:
        return schedule
    if run.settings.may_drop_iterations:
        iterations, schedule = 1, estimate(1, shards)
    one_pass = sum(part.seconds / (part.epochs or 1) for part in schedule.values())
    if run.settings.components == "neural":
        parsing = sum(part.seconds for part in schedule.values() if not part.epochs)
        one_pass = max(one_pass, parsing / _MOST_FOR_PARSING)
    shards = min(shards, max(1, math.floor(shards * seconds / one_pass)))
    return shortened(estimate(iterations, shards), seconds)


def _probe(iteration: _Iteration) -> Callable[[int, int], Schedule]:
    """Times a few sentences, and gives the schedule of so many iterations on so many shards."""
    run, settings = iteration.run, iteration.run.settings.on_text
    text = run.text.shards[0].read()
    ends = np.flatnonzero(text == END_ID) + 1
    tokens = max(_PROBE_TOKENS, _PROBE_TOKENS_A_SECOND * (run.seconds_left() or 0))
    ends = ends[: np.searchsorted(ends, tokens) + 1]
    sample = replace(run.text.shards[0], sentences=len(ends), tokens=int(ends[-1]))
    parser = iteration.parser()
    iteration.parse(parser, text[: ends[0]])  # so that compiling is not timed
    start = time.perf_counter()
    parses = iteration.parse(parser, sample.read())
    parsing = (time.perf_counter() - start) / sample.tokens
    own_share = run.thread_pool.size / max(run.thread_pool.size, run.runner.cores())

    examples = parses.examples(sample.read(), parser.inventory.table)
    training = iteration.training([iteration.shard(sample, lambda: parses)], examples)
    trainers = map(training.trainer, ROLES if run.settings.components == "neural" else ())
    networks = {each.name: (each.settings, seconds_per_event(each)) for each in trainers}

    def estimate(iterations: int, count: int) -> Schedule:
        shards, held_out = run.text.shards[:count], len(run.text.held_out)
        tokens = sum(shard.tokens for shard in shards)
        # The held-out text is parsed, and then scored. A cluster shares only the shards' parsing.
        work = own_share * tokens + 2 * held_out + (0 if networks else _COUNTING_COST * tokens)
        schedule = {}
        for number in range(1, iterations + 1):
            schedule[_part(number, "parsing")] = Workload(count, 0, parsing * work)
            for role, (first, seconds) in networks.items():
                own = first if number == 1 else settings.em.effort.applied(settings.network(role))
                used = shards_of(role, shards, settings.em.sample)
                schedule[_part(number, role)] = workload(
                    role, used, own, held_out, seconds, run.own_share(len(used))
                )
        return schedule

    return estimate
