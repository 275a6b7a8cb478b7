"""Runs EM's iterations and the second stage, keeping what lowers held-out perplexity."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from slm.io.errors import TrainingError
from slm.lm.stored_forms import restore, stored_form
from slm.lm.structured import ROLES, SECOND_STAGE, StructuredModel
from slm.train.checkpoint import Checkpoint
from slm.train.iteration import Em, stage_name
from slm.train.plan import Plan
from slm.train.recipe import Recipe, words_learned

logger = logging.getLogger(__name__)


def run_em(em: Em, plan: Plan, recipe: Recipe) -> StructuredModel:
    """The starting model is iteration 0. It competes, unless other words or forms are wanted."""
    start = em.start
    history = [{"iteration": 0, "held_out_ppl": em.held_out_ppl(start)}]
    before = history[0]["held_out_ppl"]
    sharing = ", with the new words sharing <unk>'s probability" if em.lesson.has_new_words else ""
    em.progress.note(f"Before EM: held-out perplexity {before:.2f}{sharing}.")
    best = None if em.lesson.has_new_words else replace(start, training=history[0])
    try:
        for model in _iterations(em, start, plan):
            number = len(history)
            history.append(dict(model.training))
            is_wanted = number == 1 and recipe.asks_for_a_form(start) and _differ(model, start)
            if best is None or is_wanted or _is_kept(em, model, best):
                best = replace(model)  # a copy, without the tables that parsing will compile
            em.progress.note(
                f"Iteration {number}: training log-likelihood {history[-1]['log_likelihood']:.4f} "
                f"a token at its start, held-out perplexity {_ppl(model):.2f} at its end"
                f"{' (kept)' if best.training['iteration'] == number else ''}."
            )
    except TrainingError as error:
        if best is None:
            raise
        logger.warning("EM stops in iteration %d, since %s.", len(history), error.cause)
    assert best is not None
    record = {**start.training, "em": history, "em_kept": best.training["iteration"]}
    if record["em_kept"]:
        words = best.training["words"]
        record |= {
            "preset": recipe.preset,
            "settings": asdict(em.lesson.settings),
            "text_words": words,
        }
        record["most_words"] = max(words, words_learned(start))
        record.pop(SECOND_STAGE, None)
    if SECOND_STAGE in plan:
        best = _with_second_stage(em, best, plan, record)
    elif SECOND_STAGE in start.components and SECOND_STAGE not in best.components:
        logger.warning("The old second stage does not carry over. --second-stage trains a new one.")
    # With the same words, whole models will be compared.
    if em.lesson.settings.em.keep_best and em.lesson.has_new_words:
        warn_if_worse(_ppl(best), before)
    return replace(best, training={**record, "held_out_ppl": _ppl(best)})


def warn_if_worse(ppl: float, before: float) -> None:
    if ppl > before:
        logger.warning(
            "The held-out perplexity, %.2f, is worse than the starting model's %.2f. "
            "Give more data, or combine the two with `slm mix`.",
            ppl,
            before,
        )


def _iterations(em: Em, model: StructuredModel, plan: Plan) -> Iterator[StructuredModel]:
    number = 1
    while stage_name(number, "parsing") in plan:
        model = _kept(em.checkpoint, f"model {number}", partial(em.iterate, model, number, plan))
        em.checkpoint.forget(stage_name(number, ""))
        yield model
        number += 1


def _with_second_stage(
    em: Em, model: StructuredModel, plan: Plan, record: dict[str, Any]
) -> StructuredModel:
    try:
        staged = em.add_second_stage(model, plan)
    except TrainingError as error:
        logger.warning("There is no second stage, since %s.", error.cause)
        return model
    is_kept = _is_kept(em, staged, model)
    em.progress.note(
        f"Second stage: held-out perplexity {_ppl(staged):.2f}{' (kept)' if is_kept else ''}."
    )
    record[SECOND_STAGE] = {**staged.training, "kept": is_kept}
    return staged if is_kept else model


def _is_kept(em: Em, model: StructuredModel, best: StructuredModel) -> bool:
    return not em.lesson.settings.em.keep_best or _ppl(model) < _ppl(best)


def _kept(
    checkpoint: Checkpoint, name: str, make: Callable[[], StructuredModel]
) -> StructuredModel:
    model = restore(checkpoint.remembered(name, lambda: stored_form(make())))
    assert isinstance(model, StructuredModel)
    return model


def _ppl(model: StructuredModel) -> float:
    return float(model.training["held_out_ppl"])


def _differ(one: StructuredModel, other: StructuredModel) -> bool:
    return any(one.components[role].to_json() != other.components[role].to_json() for role in ROLES)
