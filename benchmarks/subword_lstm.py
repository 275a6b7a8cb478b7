"""The peer for documents: a PyTorch LSTM of subwords that runs on across sentences, with the
continuous cache of Grave, Joulin and Usunier (2017).
"""

import io
import math
import time
from collections.abc import Iterator
from itertools import product

import sentencepiece
import torch
from torch import Tensor

from benchmarks.lstm import Batch, Design, Lstm
from benchmarks.lstm_training import BATCH_TOKENS, fit

PIECES = 4000
DESIGN = Design(192, 384, 1, dropout=0.3, rate=0.01, weight_decay=0.08)
_STREAMS = 15
_PIECE_DROPOUT = 0.03
_ROWS_AT_ONCE = 512
# The cache's window, sharpness and weight are chosen among these, on dev.
_WINDOWS = (4000, 16000)
_SHARPNESSES = (0.9, 1.4, 2.0, 2.8, 4.0, 6.0)
_WEIGHTS = (0.2, 0.3, 0.4, 0.45, 0.5, 0.55, 0.6, 0.7)


class RunningLstm(Lstm):
    state: tuple[Tensor, ...] | None = None  # after the last batch of training

    def logprobs(self, batch: Batch, rows: int = 0) -> Tensor:
        inputs, _, targets = batch
        outputs, state = self.lstm(self.dropout(self.embedding(inputs)), self.state)
        self.state = tuple(each.detach() for each in state)
        return self._output_logprobs(self.projection(self.dropout(outputs.flatten(0, 1))), targets)

    @torch.inference_mode()
    def read(self, text: Tensor) -> tuple[Tensor, Tensor]:
        """The output before each piece, and its log probability. The text ends a sentence."""
        outputs = self.lstm(self.embedding(text.roll(1)))[0]
        parts = self.projection(outputs).split(_ROWS_AT_ONCE), text.split(_ROWS_AT_ONCE)
        return outputs, torch.cat(list(map(self._output_logprobs, *parts)))


def as_pieces(train: list[str], *others: list[str]) -> list[Tensor]:
    """Sentences as running text, by byte-pair encoding. No character is unknown."""
    stored = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(train),
        model_writer=stored,
        model_type="bpe",
        vocab_size=PIECES,
        byte_fallback=True,
        normalization_rule_name="identity",
        num_threads=1,
        minloglevel=2,
    )
    pieces = sentencepiece.SentencePieceProcessor(model_proto=stored.getvalue())
    return [
        torch.tensor([each for ids in pieces.encode(text, add_eos=True) for each in ids])
        for text in (train, *others)
    ]


def _batches(text: Tensor) -> Iterator[Batch]:
    steps, length = BATCH_TOKENS // _STREAMS, len(text) // _STREAMS
    while True:
        shift = int(torch.randint(len(text), ()))
        streams = text.roll(shift)[: length * _STREAMS].view(_STREAMS, length).T
        for first in range(0, length - steps, steps):
            inputs, targets = streams[first : first + steps], streams[first + 1 : first + steps + 1]
            dropped = torch.rand(inputs.shape) < _PIECE_DROPOUT
            yield inputs.masked_fill(dropped, 0), targets >= 0, targets.flatten()


def train_running_lstm(train: Tensor, dev: Tensor, seconds: float) -> RunningLstm:
    """`seconds` are the processor's, summed over the threads."""
    torch.manual_seed(1)
    return fit(
        RunningLstm(PIECES, DESIGN),
        _batches(train),
        lambda lstm: math.exp(-lstm.read(dev)[1].mean()),
        seconds,
        time.process_time,
    )


def _cache(outputs: Tensor, text: Tensor, window: int, sharpnesses: tuple[float, ...]) -> Tensor:
    """(sharpnesses, pieces): the share of earlier positions' votes that each piece gets."""
    shares, places = torch.zeros(len(sharpnesses), len(text)), torch.arange(len(text))
    for first in range(1, len(text), _ROWS_AT_ONCE):
        now = slice(first, first + _ROWS_AT_ONCE)
        past = slice(max(0, first - window), now.stop)
        likeness = outputs[now] @ outputs[past].T
        likeness.masked_fill_(places[past] >= places[now, None], -math.inf)
        is_same = text[past] == text[now, None]
        for at, sharpness in enumerate(sharpnesses):
            shares[at, now] = ((sharpness * likeness).softmax(1) * is_same).sum(1)
    return shares


def _mixed(logprobs: Tensor, shares: Tensor, weight: float) -> float:
    return float(((1 - weight) * logprobs.double().exp() + weight * shares).log().sum())


def test_logprobs(lstm: RunningLstm, dev: Tensor, test: Tensor) -> tuple[float, float]:
    """The whole test text's, without the cache and with it."""
    (outputs, logprobs), tried = lstm.read(dev), {}
    for window in _WINDOWS:
        caches = zip(_SHARPNESSES, _cache(outputs, dev, window, _SHARPNESSES), strict=True)
        for (sharpness, shares), weight in product(caches, _WEIGHTS):
            tried[window, sharpness, weight] = _mixed(logprobs, shares, weight)
    window, sharpness, weight = max(tried, key=tried.__getitem__)
    print(f"The cache has a window of {window}, sharpness {sharpness} and weight {weight}.")
    outputs, logprobs = lstm.read(test)
    (shares,) = _cache(outputs, test, window, (sharpness,))
    return float(logprobs.double().sum()), _mixed(logprobs, shares, weight)
