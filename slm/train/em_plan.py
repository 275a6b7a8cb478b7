"""Plans EM: how many iterations, on how many shards, with how many steps."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from slm.data.text.vocabulary import END_ID
from slm.lm.structured import ROLES, SECOND_STAGE
from slm.train.examples import TrainingData, batch_count
from slm.train.iteration import Em, stage_name
from slm.train.plan import (
    Plan,
    full_stage,
    kept_plan,
    seconds_for_each_event,
    seconds_of,
    shortened,
    sooner,
)
from slm.train.progress import Stage
from slm.train.request import Request
from slm.train.settings import NetworkSettings
from slm.train.shards import TextShard

_LARGE_TEXT = 2_000_000  # words; a second iteration would add little to so much
_BUDGET_FOR_PLANNED_WORK = 0.92  # of the time that is left
_PROBE_TOKENS = 8000
_MOST_FOR_PARSING = 0.4  # of a budget that networks have to share
_SECOND_STAGE_COST = 2.5  # times a predictor's, for the beam's other contexts
_COUNTING_COST = 1.0  # times the parsing's


def plan_em(em: Em, request: Request, deadline: float | None) -> Plan:
    """Also says what the plan is."""
    text, vocabulary = em.lesson.text, em.lesson.vocabulary
    iterations = request.em
    if iterations is None:
        iterations = 0 if not request.text else 1 if text.words > _LARGE_TEXT else 2
    new_words = sum(word not in em.start.vocabulary for word in vocabulary.words)
    em.progress.note(
        f"EM on {sum(map(len, text.shards)):,} sentences ({text.words:,} words), with "
        f"{len(text.held_out):,} tokens held out: a vocabulary of {vocabulary.size:,}, "
        f"of which {new_words:,} are new."
    )
    until = sooner(deadline, _BUDGET_FOR_PLANNED_WORK)
    plan = kept_plan(
        em.checkpoint, "em plan", lambda: _fitted(em, iterations, request.em is None, until)
    )
    em.progress.planned(plan)
    parsing, shards = plan.get(stage_name(1, "parsing")), len(text.shards)
    if parsing and parsing.steps < shards:
        em.progress.note(f"There is time for {parsing.steps:,} of the text's {shards:,} shards.")
    return plan


def _fitted(em: Em, iterations: int, may_drop_iterations: bool, deadline: float | None) -> Plan:
    """To meet a deadline, it gives up optional iterations, then shards, and then steps."""
    costs = _Costs(em)
    seconds = None if deadline is None else deadline - time.monotonic()
    shards = len(em.lesson.text.shards)
    plan = costs.plan(iterations, shards)
    if seconds is None or seconds_of(plan) <= seconds:
        return plan
    if may_drop_iterations:
        iterations = min(iterations, 1)
        plan = costs.plan(iterations, shards)
    parsing = sum(stage.seconds for stage in plan.values() if not stage.epochs)
    one_pass = sum(stage.seconds / (stage.epochs or 1) for stage in plan.values())
    if em.components == "neural":
        one_pass = max(one_pass, parsing / _MOST_FOR_PARSING)
    shards = min(shards, max(1, math.floor(shards * seconds / one_pass)))
    return shortened(costs.plan(iterations, shards), seconds)


class _Costs:
    """Seconds for each token parsed and each event learned, from a probe on a few sentences."""

    def __init__(self, em: Em) -> None:
        self._em = em
        text = em.lesson.text.shards[0].read()
        ends = np.flatnonzero(text == END_ID) + 1
        ends = ends[: np.searchsorted(ends, _PROBE_TOKENS) + 1]
        probe = replace(em.lesson.text.shards[0], sentences=len(ends), tokens=int(ends[-1]))
        parser = em.parser(em.start)
        em.parse(parser, text[: ends[0]])  # so that compiling is not timed
        start = time.perf_counter()
        parses = em.parse(parser, probe.read())
        self._parsing = (time.perf_counter() - start) / probe.tokens
        self._saved_share = 1 - em.lesson.thread_pool.size / max(
            em.lesson.thread_pool.size, em.runner.cores()
        )
        self._learning: dict[str, float] = {}
        self._settings: Mapping[int, dict[str, NetworkSettings]] = {1: {}, 2: {}}
        if em.components != "neural":
            return
        examples = parses.examples(probe.read(), parser.inventory.table)
        chances = np.zeros(len(em.lesson.vocabulary.symbols))
        data = TrainingData([em.shard(probe, lambda: parses)], examples, chances)
        workshop = em.workshop(em.start, 1, data)
        for role in ROLES:
            self._learning[role] = seconds_for_each_event(workshop.trainer(role, data))
            self._settings[1][role] = workshop.role_settings(role)
            self._settings[2][role] = em.effort(2).applied(em.lesson.settings.network(role))

    def plan(self, iterations: int, shards: int) -> Plan:
        chosen = self._em.lesson.text.shards[:shards]
        # The held-out text is parsed, and then scored. A cluster shares only the shards' parsing.
        tokens = sum(shard.tokens for shard in chosen) + 2 * len(self._em.lesson.text.held_out)
        parsing = self._parsing * tokens * (1 if self._learning else 1 + _COUNTING_COST)
        parsing -= self._parsing * sum(shard.tokens for shard in chosen) * self._saved_share
        plan = {}
        for number in range(1, iterations + 1):
            plan[stage_name(number, "parsing")] = Stage(shards, 0, parsing)
            for role, settings in self._settings[min(number, 2)].items():
                stage = self._stage(chosen, role, settings, self._learning[role])
                plan[stage_name(number, role)] = stage
        if self._em.lesson.settings.em.second_stage:
            each = _SECOND_STAGE_COST * self._learning["predictor"] + self._parsing
            settings = self._settings[2]["predictor"]
            plan[SECOND_STAGE] = self._stage(
                self._em.lesson.text.shards, "predictor", settings, each
            )
        return plan

    def _stage(
        self, shards: Sequence[TextShard], role: str, settings: NetworkSettings, seconds_each: float
    ) -> Stage:
        steps = sum(batch_count(shard, role, settings.batch) for shard in shards)
        events = sum(shard.count(role) for shard in shards)
        return full_stage(
            steps, settings.epochs, events, len(self._em.lesson.text.held_out), seconds_each
        )
