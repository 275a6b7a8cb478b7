"""`slm ppl` beside a 2×200 LSTM over the same tokens and vocabulary.

The LSTM's speed does not depend on its weights, so it is not trained. It gets sentences sorted by
length and made into tensors in advance, a softmax over real tokens only, and its best batch size.
Its output layer runs on BLAS or on oneDNN, whichever is faster here.
"""

import subprocess
import sys
from collections.abc import Sequence
from functools import partial
from itertools import product

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.mkldnn import to_mkldnn

from benchmarks.peer import ONEDNN_CHOICES
from benchmarks.timing import best_seconds, print_rates, seconds_of
from slm.blocks import text_blocks
from slm.corpus import Source, read_sentences
from slm.evaluation.perplexity import measure_perplexity
from slm.models.storage import load_model
from slm.text.vocabulary import END_ID, START_ID

WIDTH, LAYERS = 200, 2
BATCH_SIZES = (8, 16, 32, 64, 128, 256, 512)
SOFTMAX_ROWS = (128, 512, 4096)  # fewer rows keep the logits in the cache
CUTOFF_SHARES = ((0.2,), (0.02, 0.2), (0.05, 0.2, 0.5))  # of the vocabulary, for adaptive softmax
_TUNING_STRIDE = 12

Batch = tuple[Tensor, Tensor, Tensor]  # padded inputs, the mask of real tokens, their targets


class Lstm(nn.Module):
    def __init__(self, words: int, rows: int, cutoff_shares: Sequence[float], onednn: bool) -> None:
        super().__init__()
        self.rows = rows
        self.is_adaptive = bool(cutoff_shares)
        self.name = f"{'adaptive' if cutoff_shares else 'full'} softmax{' on oneDNN' * onednn}"
        self.embedding = nn.Embedding(words, WIDTH)
        self.lstm = nn.LSTM(WIDTH, WIDTH, LAYERS)
        if cutoff_shares:
            cutoffs = [round(share * words) for share in cutoff_shares]
            self.output: nn.Module = nn.AdaptiveLogSoftmaxWithLoss(WIDTH, words, cutoffs)
        else:
            self.output = nn.Linear(WIDTH, words)
        self.eval()
        if onednn:
            self.output = to_mkldnn(self.output)

    @torch.inference_mode()
    def score(self, batches: Sequence[Batch]) -> float:
        total = 0.0
        for inputs, real, targets in batches:
            states = self.lstm(self.embedding(inputs))[0][real]
            for rows, wanted in zip(states.split(self.rows), targets.split(self.rows), strict=True):
                if self.is_adaptive:
                    total += self.output(rows, wanted).output.sum()
                else:
                    total -= nn.functional.cross_entropy(self.output(rows), wanted, reduction="sum")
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
        batches = make_batches(sentences, size)
        sample = batches[_TUNING_STRIDE // 2 :: _TUNING_STRIDE] or batches
        seconds = min(seconds_of(partial(lstm.score, sample)) for _ in range(2))
        return seconds / sum(len(targets) for _, _, targets in sample)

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
    peers = (
        [Lstm(words, *each) for each in product(SOFTMAX_ROWS, [()], ONEDNN_CHOICES)],
        [Lstm(words, *each) for each in product(SOFTMAX_ROWS[1:], CUTOFF_SHARES, ONEDNN_CHOICES)],
    )
    command = [sys.executable, "-m", "slm", "ppl", model_path, test, "--threads", str(threads)]
    rivals = {
        "slm, scoring alone": lambda: measure_perplexity(model, text_blocks(text), threads),
        "slm ppl, with start-up and reading": partial(
            subprocess.run, command, check=True, capture_output=True
        ),
    }
    for lstms in peers:
        lstm, size = tuned(lstms, sentences)
        name = f"LSTM, {lstm.name}, batches of {size}"
        rivals[name] = partial(lstm.score, make_batches(sentences, size))
    tokens = sum(len(ids) + 1 for ids in sentences)
    print_rates("scoring, tokens/s", tokens, best_seconds(rivals, rounds))
