"""`slm ppl` beside a 2×200 LSTM over the same tokens and vocabulary.

The LSTM's speed does not depend on its weights, so it is not trained. It gets sentences sorted by
length and made into tensors in advance, a softmax over real tokens only, and its best batch size.
"""

import subprocess
import sys
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from benchmarks.timing import best_seconds, print_rates, seconds_of
from slm.corpus import Source, read_sentences
from slm.evaluation.perplexity import measure_perplexity
from slm.models.storage import load_model
from slm.text.vocabulary import END_ID, START_ID

WIDTH, LAYERS = 200, 2
BATCH_SIZES = (8, 16, 32, 64, 128, 256)
SOFTMAX_ROWS = (128, 512, 4096)  # fewer rows keep the logits in the cache
CUTOFF_SHARES = ((0.2,), (0.02, 0.2), (0.05, 0.2, 0.5))  # of the vocabulary, for adaptive softmax
_TUNING_STRIDE = 8

Batch = tuple[Tensor, Tensor, Tensor]  # padded inputs, the mask of real tokens, their targets


class Lstm(nn.Module):
    def __init__(self, words: int, rows: int, cutoff_shares: Sequence[float] = ()) -> None:
        super().__init__()
        self.rows = rows
        self.embedding = nn.Embedding(words, WIDTH)
        self.lstm = nn.LSTM(WIDTH, WIDTH, LAYERS)
        if cutoff_shares:
            cutoffs = [round(share * words) for share in cutoff_shares]
            self.output: nn.Module = nn.AdaptiveLogSoftmaxWithLoss(WIDTH, words, cutoffs)
        else:
            self.output = nn.Linear(WIDTH, words)

    @torch.inference_mode()
    def score(self, batches: Sequence[Batch]) -> float:
        total = 0.0
        for inputs, real, targets in batches:
            states = self.lstm(self.embedding(inputs))[0][real]
            for rows, wanted in zip(states.split(self.rows), targets.split(self.rows), strict=True):
                if isinstance(self.output, nn.Linear):
                    total -= nn.functional.cross_entropy(self.output(rows), wanted, reduction="sum")
                else:
                    total += self.output(rows, wanted).output.sum()
        return float(total)


def make_batches(sentences: Sequence[list[int]], size: int) -> list[Batch]:
    ordered = sorted(sentences, key=len)
    batches = []
    for start in range(0, len(ordered), size):
        group = ordered[start : start + size]
        inputs = pad_sequence([torch.tensor([START_ID, *ids]) for ids in group])
        targets = pad_sequence([torch.tensor([*ids, END_ID]) for ids in group], padding_value=-1)
        batches.append((inputs, targets >= 0, targets[targets >= 0]))
    return batches


def tuned(lstms: Sequence[Lstm], sentences: Sequence[list[int]]) -> tuple[Lstm, int]:
    """The fastest network and batch size, each timed on a sample of the real batches."""

    def seconds_per_token(lstm: Lstm, size: int) -> float:
        sample = make_batches(sentences, size)[_TUNING_STRIDE // 2 :: _TUNING_STRIDE]
        sample = sample or make_batches(sentences, size)
        return seconds_of(partial(lstm.score, sample)) / sum(len(batch[2]) for batch in sample)

    best = min(lstms, key=lambda lstm: seconds_per_token(lstm, BATCH_SIZES[3]))
    return best, min(BATCH_SIZES, key=partial(seconds_per_token, best))


def compare_scoring(model_path: str, test: str, threads: int, rounds: int) -> None:
    model = load_model(model_path)
    model.prepare(threads)
    text = [
        each.tokens for each in read_sentences(Source((test,)), model.normaliser) if each.tokens
    ]
    sentences = list(map(model.vocabulary.ids, text))
    words = len(model.vocabulary.symbols)
    peers = {
        "full": [Lstm(words, rows) for rows in SOFTMAX_ROWS],
        "adaptive": [
            Lstm(words, rows, cuts) for rows in SOFTMAX_ROWS[1:] for cuts in CUTOFF_SHARES
        ],
    }
    command = [sys.executable, "-m", "slm", "ppl", model_path, test, "--threads", str(threads)]
    rivals = {
        "slm, scoring alone": partial(measure_perplexity, model, text, threads),
        "slm ppl, with start-up and reading": partial(
            subprocess.run, command, check=True, capture_output=True
        ),
    }
    for softmax, lstms in peers.items():
        lstm, size = tuned([each.eval() for each in lstms], sentences)
        name = f"LSTM, {softmax} softmax, batches of {size}"
        rivals[name] = partial(lstm.score, make_batches(sentences, size))
    tokens = sum(len(ids) + 1 for ids in sentences)
    print_rates("scoring, tokens/s", tokens, best_seconds(rivals, rounds))
