"""Scores the held-out text with the parser and any other members, and fits their weights."""

from slm.lm.base import LanguageModel
from slm.lm.lstm import LstmModel
from slm.lm.mixture import Ensemble, fit_weights
from slm.training.resolve import RunSettings
from slm.training.settings import as_json
from slm.training.stage import Run, Stage, record_of

_NAMES = {"structured": "the parser", "lstm": "an LSTM", "trie": "the n-gram"}


class FitMixture(Stage[LanguageModel]):
    name = "mixture"

    def describe(self, settings: RunSettings) -> str:
        if not (settings.on_text.lstm.members or settings.on_text.ngram_order):
            return "the parser alone, measured on held-out text"
        return "the weights of the parser and the other members, on held-out text"

    def run(self, model: LanguageModel, run: Run) -> LanguageModel:
        members, settings, record = model.members or [model], run.settings.on_text, record_of(model)
        ppls = list(map(run.held_out_ppl, members))
        if isinstance(model, Ensemble):
            model = model.with_weights(fit_weights(model.over_union(list(map(run.score, members)))))
            shown = (f"{_NAMES[x.KIND]} {ppl:.2f}" for x, ppl in zip(members, ppls, strict=True))
            run.progress.note(f"Held-out perplexity: {', '.join(shown)}.")
        if not (lstms := len(list(model.find(LstmModel)))):
            record.pop("memory", None)
        if run.inputs.spool and not (run.settings.iterations or settings.em.second_stage):
            record |= {"preset": run.settings.preset, "settings": as_json(settings)}
        # The record keeps the names `memory` and `repeats`, since programs read it.
        added = {"repeats": settings.cache, "memory.members": lstms}
        added |= {"speller": settings.speller, "ngram_order": settings.ngram_order}
        record |= {"additions": added, "member_ppls": ppls}
        return model
