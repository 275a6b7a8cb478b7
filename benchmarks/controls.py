"""A model of a parser and other members beside the same model without its parser."""

import copy
from collections.abc import Sequence

import numpy as np

from slm.data.blocks import TextBlock
from slm.lm.base import CompositeModel, LanguageModel
from slm.lm.mixture import Ensemble, fit_weights
from slm.tasks.perplexity import Perplexity, measure_perplexity


def with_ensemble(model: LanguageModel, ensemble: Ensemble) -> LanguageModel:
    """The cache and the speller around it stay as they were fitted."""
    if isinstance(model, Ensemble) or not isinstance(model, CompositeModel):
        return ensemble
    changed = copy.copy(model)
    changed.members = (with_ensemble(model.members[0], ensemble),)
    return changed


def controls(
    model: LanguageModel, dev: Sequence[TextBlock], threads: int
) -> dict[str, LanguageModel]:
    _, *others = next(model.find(Ensemble)).members
    scores = [[each.score_block(block, threads).closed for each in others] for block in dev]
    control = with_ensemble(model, Ensemble(others, fit_weights(np.hstack(scores))))
    return {"whole": model, "without its parser": control}


def print_with_controls(
    model: LanguageModel, dev: Sequence[TextBlock], test: Sequence[TextBlock], threads: int
) -> Perplexity:
    """Gives the whole model's figures with `--documents`."""
    print("| model | `ppl` by sentence | `ppl`, `--documents` | `ppl_open`, `--documents` |")
    print("|---" * 4 + "|")
    totals = []
    for name, each in controls(model, dev, threads).items():
        alone = measure_perplexity(each, test, threads)
        totals.append(measure_perplexity(each, test, threads, documents=True))
        figures = alone.ppl, totals[-1].ppl, totals[-1].ppl_open
        print(f"| {name} | {' | '.join(f'{figure:.1f}' for figure in figures)} |", flush=True)
    print(f"\nThe test has {totals[0].tokens:,} tokens.")
    return totals[0]
