"""Trains the peer LSTM for a given time, with the help that slm's own networks get.

That is AdamW on a falling rate, weight averaging, word dropout, the best of several checks on dev,
and words hidden so that `<unk>` is as frequent as in dev. Batches hold sentences of like length.
"""

import copy
import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import TypeVar

import numpy as np
import torch
from torch.optim.swa_utils import AveragedModel

from benchmarks.lstm import Batch, Design, Lstm, make_batch, make_batches
from benchmarks.peer import ONEDNN_CHOICES
from benchmarks.timing import seconds_of
from slm._core.arrays import Ids
from slm.data.text.vocabulary import END_ID, UNKNOWN_ID
from slm.nn.optimisers import AdamW
from slm.training.shards import split_sentences
from slm.training.word_statistics import counts_by_stretch, hide_words, hiding_chances, unknown_rate

Kind = TypeVar("Kind", bound=Lstm)

BATCH_TOKENS = 600
_POOL = 200  # sentences that are sorted by length together
_WORD_DROPOUT = 0.05
_CHECKS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0)  # as shares of the time
_WARM_UP_STEPS = 50
_STEPS_BETWEEN_AVERAGES = 8


def sentences_of(text: Ids) -> list[list[int]]:
    return [ids.tolist() for ids in split_sentences(text)]


def perplexity(lstm: Lstm, text: Ids) -> float:
    return math.exp(-lstm.score(make_batches(sentences_of(text), 64)) / len(text))


def _batches(train: Ids, dev: Ids, words: int) -> Iterator[Batch]:
    random = np.random.default_rng(1)
    chances = hiding_chances(counts_by_stretch(train[train != END_ID], words), unknown_rate(dev))
    while True:
        sentences = sentences_of(hide_words(train, chances, random))
        random.shuffle(sentences)
        groups = []
        for first in range(0, len(sentences), _POOL):
            pool = sorted(sentences[first : first + _POOL], key=len)
            numbers = np.cumsum([len(ids) + 1 for ids in pool]) // BATCH_TOKENS
            groups += [
                [pool[at] for at in np.flatnonzero(numbers == n)] for n in np.unique(numbers)
            ]
        random.shuffle(groups)
        for inputs, real, targets in map(make_batch, groups):
            dropped = (torch.rand(inputs.shape) < _WORD_DROPOUT) & (inputs > UNKNOWN_ID)
            yield inputs.masked_fill(dropped, UNKNOWN_ID), real, targets


def _choose_library(lstm: Lstm, batches: list[Batch]) -> None:
    def steps(onednn: bool) -> None:
        lstm.learns_on_onednn = onednn
        for batch in batches:
            lstm.logprobs(batch).sum().backward()

    steps(False)
    lstm.learns_on_onednn = min(ONEDNN_CHOICES, key=lambda on: seconds_of(lambda: steps(on)))


def _recent_average(old: torch.Tensor, new: torch.Tensor, steps: int) -> torch.Tensor:
    """Over about the last tenth of the steps so far."""
    return old.lerp(new, 9 / (steps + 9))


def train_lstm(design: Design, words: int, train: Ids, dev: Ids, seconds: float) -> Lstm:
    torch.manual_seed(1)
    measure = partial(perplexity, text=dev)
    return fit(Lstm(words, design), _batches(train, dev, words), measure, seconds)


def fit(
    lstm: Kind,
    batches: Iterator[Batch],
    dev_perplexity: Callable[[Kind], float],
    seconds: float,
    clock: Callable[[], float] = time.perf_counter,
) -> Kind:
    """Its checks on dev are not counted in the time."""
    design, best = lstm.design, copy.deepcopy(lstm)
    average = AveragedModel(lstm, avg_fn=_recent_average).eval()
    lstm.train()
    _choose_library(lstm, list(islice(batches, 5)))
    groups = [
        {"params": [each for each in lstm.parameters() if each.ndim == ndim], "weight_decay": decay}
        for ndim, decay in ((2, design.weight_decay), (1, 0))
    ]
    optimiser = torch.optim.AdamW(groups, eps=AdamW.EPSILON, fused=True)
    lowest, spent, step = math.inf, 0.0, 0
    for share in _CHECKS:
        start = clock() - spent
        while (spent := clock() - start) < share * seconds:
            step += 1
            for group in optimiser.param_groups:
                group["lr"] = design.rate * min(step / _WARM_UP_STEPS, 1 - spent / seconds)
            optimiser.zero_grad()
            (-lstm.logprobs(next(batches)).sum() / BATCH_TOKENS).backward()
            torch.nn.utils.clip_grad_norm_(lstm.parameters(), 1.0)
            optimiser.step()
            if step % _STEPS_BETWEEN_AVERAGES == 0:
                average.update_parameters(lstm)
        ppl, tokens = dev_perplexity(average.module), step * BATCH_TOKENS
        print(f"{design.name}: {tokens:,} tokens, dev perplexity {ppl:.1f}", flush=True)
        if ppl < lowest:
            lowest = ppl
            best.load_state_dict(average.module.state_dict())
    return best
