"""Left-to-right perplexity. `</s>` counts as a token, and `<s>` does not."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from slm.arrays import Doubles
from slm.blocks import TextBlock
from slm.models.protocol import LanguageModel, Scores

ScoreObserver = Callable[[TextBlock, Scores], None]


@dataclass
class Perplexity:
    sentences: int = 0
    skipped: int = 0  # sentences with no words
    words: int = 0
    oovs: int = 0
    logprob: float = 0.0  # natural; over all tokens, unknown ones as <unk>
    oov_logprob: float = 0.0
    seconds: float = 0.0  # scoring alone

    def score(self, model: LanguageModel, block: TextBlock, threads: int) -> Scores:
        """Adds the block's scores, and the time that they took."""
        model.prepare(threads)
        start = time.perf_counter()
        scores = model.score_block(block, threads)
        self.seconds += time.perf_counter() - start
        self.add(block, scores)
        return scores

    def add(self, block: TextBlock, scores: Scores) -> None:
        self.sentences += len(block)
        self.words += len(block.tokens) - len(block)
        self.oovs += int(scores.unknown.sum())
        self.logprob = _summed_in_order(self.logprob, scores.logprobs)
        self.oov_logprob = _summed_in_order(self.oov_logprob, scores.logprobs[scores.unknown])

    @property
    def tokens(self) -> int:
        return self.words + self.sentences

    @property
    def logprob10(self) -> float:
        return self.logprob / math.log(10)

    @property
    def ppl(self) -> float:
        return _perplexity(self.logprob, self.tokens)

    @property
    def ppl_no_oov(self) -> float:
        return _perplexity(self.logprob - self.oov_logprob, self.tokens - self.oovs)


def _summed_in_order(total: float, values: Doubles) -> float:
    """So that no total depends on where blocks were cut."""
    return float(np.cumsum(np.append(total, values))[-1])


def _perplexity(logprob: float, tokens: int) -> float:
    try:
        return math.exp(-logprob / tokens)
    except OverflowError:
        return math.inf


def scorable_blocks(text: Iterable[TextBlock], total: Perplexity) -> Iterator[TextBlock]:
    """Leaves out the sentences with no words, and counts them in `total`."""
    for whole in text:
        block = whole.without_empty_sentences()
        total.skipped += len(whole) - len(block)
        if block:
            yield block


def measure_perplexity(
    model: LanguageModel,
    text: Iterable[TextBlock],
    threads: int,
    after_block: Callable[[Perplexity], None] | None = None,
    observe: ScoreObserver | None = None,
) -> Perplexity:
    """Streams normalised sentences. Sums are taken in their order, whatever the threads."""
    total = Perplexity()
    for block in scorable_blocks(text, total):
        scores = total.score(model, block, threads)
        if observe:
            observe(block, scores)
        if after_block:
            after_block(total)
    return total
