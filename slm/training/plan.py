"""Which stages a run has, and how they share its time."""

from typing import Any

from slm.training.resolve import RunSettings
from slm.training.stage import Stage
from slm.training.stages.cache import FitCache
from slm.training.stages.documents import FitDocuments
from slm.training.stages.em import Em
from slm.training.stages.lstm import TrainLstm
from slm.training.stages.mixture import FitMixture
from slm.training.stages.ngram import CountNgram
from slm.training.stages.second_stage import SecondStage
from slm.training.stages.speller import TrainSpeller
from slm.training.stages.supervised import Supervised

_MOST_FOR_TREES = 0.6  # of the parser's time, if EM follows
_MOST_FOR_PARSER = 0.35  # of all the time, if LSTMs follow
_SECOND_STAGE_OVER_EM = 0.6


def plan(settings: RunSettings) -> list[Stage[Any]]:
    """A new stage is a file in `stages/`, and a line here."""
    on_text, stages = settings.on_text, list[Stage[Any]]()
    for_trees = 1.2 * settings.tree_words / (settings.tree_words + settings.text_words)
    for_trees = min(_MOST_FOR_TREES, max(0.15, for_trees))
    if settings.on_trees:
        stages.append(Supervised(for_trees))
    if settings.iterations:
        stages.append(Em(1 - for_trees))
    if on_text.em.second_stage:
        stages.append(SecondStage(_SECOND_STAGE_OVER_EM * (1 - for_trees)))
    for_parser, lstms = sum(stage.time for stage in stages) or 1, on_text.lstm.members
    for number in range(lstms):
        stages.append(TrainLstm(for_parser * (1 / _MOST_FOR_PARSER - 1) / lstms, number))
    if on_text.ngram_order:
        stages.append(CountNgram())
    stages.append(FitMixture())
    if on_text.cache:
        stages.append(FitCache())
    if on_text.speller:
        stages.append(TrainSpeller())
    if on_text.cache:
        stages.append(FitDocuments())
    return stages
