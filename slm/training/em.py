"""Runs EM's iterations and the second stage, keeping what lowers held-out perplexity."""

import logging
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from slm.config.settings import ROLES
from slm.errors import TrainingError
from slm.models.stored_forms import restore, stored_form
from slm.models.structured import SECOND_STAGE, StructuredModel
from slm.training.checkpoint import Checkpoint
from slm.training.iteration import Em, stage_name
from slm.training.plan import Plan

logger = logging.getLogger(__name__)


def run_em(em: Em, plan: Plan) -> StructuredModel:
    """The starting model is iteration 0, and competes unless it has other words or another form."""
    history: list[dict[str, Any]] = []
    best, kept = None, 0
    model = replace(em.start, search=em.settings.search)
    if not em.has_new_words:
        history.append({"iteration": 0, "held_out_ppl": em.held_out_ppl(model)})
        em.progress.note(f"Before EM: held-out perplexity {history[0]['held_out_ppl']:.2f}.")
        best = replace(model, training=history[0])
    number = 1
    while stage_name(number, "parsing") in plan:
        try:
            model = _kept(
                em.checkpoint, f"model {number}", partial(em.iterate, model, number, plan)
            )
        except TrainingError as error:
            if best is None:
                raise
            logger.warning("EM stops in iteration %d: %s", number, error)
            break
        em.checkpoint.forget(stage_name(number, ""))
        history.append(dict(model.training))
        is_changed = number == 1 and _forms(model) != _forms(em.start)
        if best is None or is_changed or not em.settings.em.keep_best or _ppl(model) < _ppl(best):
            best, kept = replace(model), number
        em.progress.note(
            f"Iteration {number}: training log-likelihood {model.training['log_likelihood']:.4f} "
            f"a token at its start, held-out perplexity {_ppl(model):.2f} at its end"
            f"{' (kept)' if kept == number else ''}."
        )
        number += 1
    assert best is not None
    record = {**em.start.training, "em": history, "em_kept": kept}
    if kept:
        record.pop(SECOND_STAGE, None)
        record |= {"settings": asdict(em.settings), "text_words": em.text.words}
    if SECOND_STAGE in plan:
        staged = em.add_second_stage(best, plan)
        is_better = not em.settings.em.keep_best or _ppl(staged) < _ppl(best)
        em.progress.note(
            f"Second stage: held-out perplexity {_ppl(staged):.2f}{' (kept)' if is_better else ''}."
        )
        record[SECOND_STAGE] = {**staged.training, "kept": is_better}
        best = staged if is_better else best
    return replace(best, training={**record, "held_out_ppl": _ppl(best)})


def _kept(
    checkpoint: Checkpoint, name: str, make: Callable[[], StructuredModel]
) -> StructuredModel:
    model = restore(checkpoint.remembered(name, lambda: stored_form(make())))
    assert isinstance(model, StructuredModel)
    return model


def _ppl(model: StructuredModel) -> float:
    return float(model.training["held_out_ppl"])


def _forms(model: StructuredModel) -> list[object]:
    """A user who asks for other contexts or components gets them, better or not."""
    stored = [model.components[role].to_json() for role in ROLES]
    return [(each["kind"], each.get("smoothing"), each["context"]) for each in stored]
