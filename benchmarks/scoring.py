"""Scoring beside a 2×200 LSTM over the same tokens and vocabulary: in bulk, and word by word.

The LSTM's speed does not depend on its weights, so it is not trained.
"""

import subprocess
import sys
from collections.abc import Sequence
from functools import partial

import torch

import slm
from benchmarks.lstm import Design, Lstm, Sentences, fastest_scoring
from benchmarks.timing import best_seconds, print_rates, seconds_of
from slm.data.blocks import text_blocks
from slm.lm.storage import load_model
from slm.tasks.perplexity import measure_perplexity

CUTOFF_SHARES = ((0.2,), (0.02, 0.2), (0.05, 0.2, 0.5))
_STEPPED_SENTENCES = 150

Text = Sequence[Sequence[str]]


def _peers(words: int) -> list[list[Lstm]]:
    return [
        [Lstm(words, Design(cutoff_shares=each)) for each in kind] for kind in ([()], CUTOFF_SHARES)
    ]


def compare_scoring(model_path: str, test: str, text: Text, threads: int, rounds: int) -> None:
    model = load_model(model_path)
    model.prepare(threads)
    sentences = list(map(model.vocabulary.ids, text))
    command = [sys.executable, "-m", "slm", "ppl", model_path, test, "--threads", str(threads)]
    rivals = {
        "slm, scoring alone": lambda: measure_perplexity(model, text_blocks(text), threads),
        "slm ppl, with start-up and reading": partial(
            subprocess.run, command, check=True, capture_output=True
        ),
    }
    for lstms in _peers(len(model.vocabulary.symbols)):
        rivals[lstms[0].design.name] = fastest_scoring(lstms, sentences)
    tokens = sum(len(ids) + 1 for ids in sentences)
    print_rates("scoring, tokens/s", tokens, best_seconds(rivals, rounds))


def compare_stepping(model_path: str, text: Text, threads: int, rounds: int) -> None:
    """The LSTM gets ids, and its best library and number of threads. slm gets the words."""
    model, vocabulary = slm.load(model_path), load_model(model_path).vocabulary
    text = text[:: max(1, len(text) // _STEPPED_SENTENCES)]
    sentences = list(map(vocabulary.ids, text))

    def ours() -> None:
        for words in text:
            state = model.start()
            for word in words:
                state, _ = model.advance(state, word)
            model.finish(state)

    def theirs(lstm: Lstm, count: int, some: Sentences) -> None:
        torch.set_num_threads(count)
        lstm.score_word_by_word(some)
        torch.set_num_threads(threads)

    ours()
    rivals = {"slm": ours}
    for lstms in _peers(len(vocabulary.symbols)):
        variants = [variant for lstm in lstms for variant in lstm.on_each_library()]
        setups = [partial(theirs, lstm, count) for lstm in variants for count in {1, threads}]
        best = min(setups, key=lambda run: seconds_of(partial(run, sentences[:20]), settle=0))
        rivals[lstms[0].design.name] = partial(best, sentences)
    tokens = sum(len(ids) + 1 for ids in sentences)
    print_rates("a word at a time from Python, tokens/s", tokens, best_seconds(rivals, rounds))
