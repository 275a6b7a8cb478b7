"""Scores the held-out text with the parser and any LSTMs, and fits the weights that mix them."""

from slm.lm.base import LanguageModel
from slm.lm.mixture import Ensemble, fit_weights
from slm.training.resolve import RunSettings
from slm.training.settings import as_json
from slm.training.stage import Run, Stage, record_of


class FitMixture(Stage[LanguageModel]):
    name = "mixture"

    def describe(self, settings: RunSettings) -> str:
        if not settings.on_text.lstm.members:
            return "the parser alone, measured on held-out text"
        return "the weights of the parser and the LSTMs, on held-out text"

    def run(self, model: LanguageModel, run: Run) -> LanguageModel:
        members, settings, record = model.members or [model], run.settings.on_text, record_of(model)
        ppls = list(map(run.held_out_ppl, members))
        if isinstance(model, Ensemble):
            model = model.with_weights(fit_weights(model.over_union(list(map(run.score, members)))))
            lstms = ", ".join(f"an LSTM {each:.2f}" for each in ppls[1:])
            run.progress.note(f"Held-out perplexity: the parser {ppls[0]:.2f}, {lstms}.")
        else:
            record.pop("memory", None)
        if run.inputs.spool and not (run.settings.iterations or settings.em.second_stage):
            record |= {"preset": run.settings.preset, "settings": as_json(settings)}
        # The record keeps the names `memory` and `repeats`, since programs read it.
        added = {"repeats": settings.cache, "memory.members": len(members) - 1}
        record |= {"additions": {**added, "speller": settings.speller}, "member_ppls": ppls}
        return model
