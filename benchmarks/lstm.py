"""The peer: an LSTM language model in PyTorch, reset at each sentence, and its fastest scoring.

It gets sentences sorted by length and made into tensors in advance, a softmax over real tokens
only, and its best batch size. Its output layer runs on BLAS or on oneDNN, whichever is faster here.
"""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.mkldnn import to_mkldnn

from benchmarks.peer import ONEDNN_CHOICES
from benchmarks.timing import seconds_of
from slm.data.text.vocabulary import END_ID, START_ID

BATCH_SIZES = (32, 64, 128, 256, 512)
SOFTMAX_ROWS = (128, 512, 4096)  # fewer rows keep the logits in the cache
_TUNING_STRIDE = 16

Sentences = Sequence[Sequence[int]]
Batch = tuple[Tensor, Tensor, Tensor]  # padded inputs, the mask of real tokens, their targets


class Design(NamedTuple):
    width: int = 200
    hidden: int = 200
    layers: int = 2
    cutoff_shares: tuple[float, ...] = ()  # of the vocabulary; none for a full, tied softmax
    dropout: float = 0.0
    rate: float = 0.0
    weight_decay: float = 0.0

    @property
    def name(self) -> str:
        softmax = "adaptive" if self.cutoff_shares else "full"
        return f"{self.layers}×{self.hidden} LSTM, {softmax} softmax"


class Lstm(nn.Module):
    def __init__(self, words: int, design: Design) -> None:
        super().__init__()
        self.design, width = design, design.width
        self.embedding = nn.Embedding(words, width)
        nn.init.uniform_(self.embedding.weight, -0.1, 0.1)
        between = design.dropout if design.layers > 1 else 0
        self.lstm = nn.LSTM(width, design.hidden, design.layers, dropout=between)
        self.dropout = nn.Dropout(design.dropout)
        is_narrower = width != design.hidden
        self.projection = nn.Linear(design.hidden, width, False) if is_narrower else nn.Identity()
        if design.cutoff_shares:
            cutoffs = [round(share * words) for share in design.cutoff_shares]
            self.output: nn.Module = nn.AdaptiveLogSoftmaxWithLoss(width, words, cutoffs)
        else:
            self.output = nn.Linear(width, words)
            self.output.weight = self.embedding.weight
        self.learns_on_onednn = False
        self.eval()

    def logprobs(self, batch: Batch, rows: int = SOFTMAX_ROWS[-1]) -> Tensor:
        inputs, real, targets = batch
        states = self.lstm(self.dropout(self.embedding(inputs)))[0][real]
        features = self.projection(self.dropout(states))
        return torch.cat(
            list(map(self._output_logprobs, features.split(rows), targets.split(rows)))
        )

    def _output_logprobs(self, features: Tensor, targets: Tensor) -> Tensor:
        if self.design.cutoff_shares:
            return self.output(features, targets).output
        if self.training and self.learns_on_onednn:
            logits = self.output(features.to_mkldnn()).to_dense()
        else:
            logits = self.output(features)
        return -nn.functional.cross_entropy(logits, targets, reduction="none")

    @torch.inference_mode()
    def score(self, batches: Sequence[Batch], rows: int = SOFTMAX_ROWS[-1]) -> float:
        return sum(float(self.logprobs(batch, rows).sum()) for batch in batches)

    @torch.inference_mode()
    def score_word_by_word(self, sentences: Sentences) -> float:
        """As a decoder would: each word's probability is read before the next word is known."""
        total, zeros = 0.0, torch.zeros(1, self.design.hidden)
        for ids in sentences:
            states = [(zeros, zeros)] * self.design.layers
            for word, target in zip([START_ID, *ids], [*ids, END_ID], strict=True):
                x = self.embedding.weight[word : word + 1]
                for layer, weights in enumerate(self.lstm.all_weights):
                    x, _ = states[layer] = torch.lstm_cell(x, states[layer], *weights)
                total += float(self._output_logprobs(self.projection(x), torch.tensor([target])))
        return total

    def on_each_library(self) -> list["Lstm"]:
        variants = [copy.deepcopy(self) for _ in ONEDNN_CHOICES]
        for variant in variants[1:]:
            variant.output = to_mkldnn(variant.output)
        return variants


def make_batch(sentences: Sentences) -> Batch:
    inputs = pad_sequence([torch.tensor([START_ID, *ids]) for ids in sentences])
    targets = pad_sequence([torch.tensor([*ids, END_ID]) for ids in sentences], padding_value=-1)
    return inputs, targets >= 0, targets[targets >= 0]


def make_batches(sentences: Sentences, size: int) -> list[Batch]:
    ordered = sorted(sentences, key=len)
    return [make_batch(ordered[start : start + size]) for start in range(0, len(ordered), size)]


def fastest_scoring(lstms: Sequence[Lstm], sentences: Sentences) -> Callable[[], float]:
    """Of these networks' set-ups, each timed on a sample of the real batches."""

    def seconds_per_token(lstm: Lstm, rows: int, size: int) -> float:
        batches = made[size]
        sample = batches[_TUNING_STRIDE // 2 :: _TUNING_STRIDE] or batches
        seconds = min(seconds_of(partial(lstm.score, sample, rows), settle=0) for _ in range(2))
        return seconds / sum(len(targets) for _, _, targets in sample)

    made = {size: make_batches(sentences, size) for size in BATCH_SIZES}
    variants = [variant for lstm in lstms for variant in lstm.on_each_library()]
    best, rows = min(product(variants, SOFTMAX_ROWS), key=lambda c: seconds_per_token(*c, 128))
    size = min(BATCH_SIZES, key=partial(seconds_per_token, best, rows))
    return partial(best.score, made[size], rows)
