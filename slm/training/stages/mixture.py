"""Scores the held-out text with the parser and any LSTMs, and fits the weights that mix them."""

import numpy as np

from slm.lm.base import LanguageModel
from slm.lm.mixture import Ensemble, fit_weights, mixed_logprobs
from slm.training.resolve import RunSettings
from slm.training.stage import Run, Stage, record_of


class FitMixture(Stage[LanguageModel]):
    name = "mixture"

    def describe(self, settings: RunSettings) -> str:
        if not settings.on_text.lstm.members:
            return "the parser alone, measured on held-out text"
        return "the weights of the parser and the LSTMs, on held-out text"

    def run(self, model: LanguageModel, run: Run) -> LanguageModel:
        members, threads = model.members or [model], run.thread_pool.size
        logprobs = np.array([each.logprobs(run.held_out, threads) for each in members])
        weights, ppls = fit_weights(logprobs), np.exp(-logprobs.mean(axis=1)).tolist()
        ppl = float(np.exp(-mixed_logprobs(logprobs, weights).mean()))
        settings = run.settings.on_text
        additions = {
            "repeats": settings.cache,
            "memory.members": len(members) - 1,
            "speller": settings.speller,
        }
        record = record_of(model)
        record |= {"additions": additions, "held_out_ppl": ppl, "member_ppls": ppls}
        if not isinstance(model, Ensemble):
            record.pop("memory", None)
            return model
        lstms = ", ".join(f"an LSTM {each:.2f}" for each in ppls[1:])
        run.progress.note(
            f"Held-out perplexity: the parser {ppls[0]:.2f}, {lstms}; mixed {ppl:.2f}."
        )
        return model.with_weights(weights)
