"""Left-to-right perplexity. `</s>` counts as a token, and `<s>` does not."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from slm.arrays import Doubles
from slm.blocks import TextBlock
from slm.cluster.jobs import Models
from slm.cluster.runner import Workers, runner_of
from slm.evaluation.scoring_job import Scoring, Timed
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

    def add(self, block: TextBlock, scores: Scores, seconds: float = 0.0) -> None:
        self.seconds += seconds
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


def scored_blocks(
    models: Models, text: Iterable[TextBlock], workers: Workers, total: Perplexity
) -> Iterator[tuple[TextBlock, list[Timed]]]:
    """Each model's scores. Leaves out the sentences with no words, and counts them in `total`."""

    def with_words() -> Iterator[TextBlock]:
        for whole in text:
            block = whole.without_empty_sentences()
            total.skipped += len(whole) - len(block)
            if block:
                yield block

    runner = runner_of(workers)
    return runner.map(Scoring(), models, ((each, each) for each in runner.cut_text(with_words())))


def measure_perplexity(
    model: LanguageModel,
    text: Iterable[TextBlock],
    workers: Workers,
    after_block: Callable[[Perplexity], None] | None = None,
    observe: ScoreObserver | None = None,
) -> Perplexity:
    """Streams normalised sentences. Sums are taken in their order, whatever the workers."""
    total = Perplexity()
    for block, ((scores, seconds),) in scored_blocks([model], text, workers, total):
        total.add(block, scores, seconds)
        if observe:
            observe(block, scores)
        if after_block:
            after_block(total)
    return total
