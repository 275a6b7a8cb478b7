"""Perplexity, over a stream of text that may be scored anywhere."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from slm._core.arrays import Doubles
from slm.data.blocks import TextBlock
from slm.lm.base import LanguageModel, Scores
from slm.lm.container import Stored, prefixed, unprefixed
from slm.lm.documents import DocumentReader
from slm.lm.ngram.model import NgramModel
from slm.parallel.jobs import Job, Models, Workers, runner_of


class Timed(NamedTuple):
    scores: Scores
    seconds: float


@dataclass(frozen=True)
class Scoring(Job[TextBlock, list[Timed]]):
    NAME = "ppl"

    def run(self, models: Models, piece: TextBlock, threads: int) -> list[Timed]:
        answer = []
        for model in models:
            model.prepare(threads)
            start = time.perf_counter()
            answer.append(Timed(model.score_block(piece, threads), time.perf_counter() - start))
        return answer

    def is_quick(self, models: Models) -> bool:
        return all(isinstance(model, NgramModel) for model in models)

    def content(self, piece: TextBlock) -> list[list[str]]:
        return piece.sentences()

    def stored(self, answer: list[Timed]) -> Stored:
        arrays = {
            str(at): {name: each for name, each in scores._asdict().items() if each is not None}
            for at, (scores, _) in enumerate(answer)
        }
        return Stored({"seconds": [each.seconds for each in answer]}, prefixed(arrays))

    def restored(self, stored: Stored) -> list[Timed]:
        return [
            Timed(Scores(**unprefixed(stored.arrays, str(at))), seconds)
            for at, seconds in enumerate(stored.fields["seconds"])
        ]


@dataclass
class Perplexity:
    sentences: int = 0
    skipped: int = 0  # sentences with no words
    words: int = 0
    oovs: int = 0
    logprob: float = 0.0  # natural; over all tokens, unknown ones as <unk>
    oov_logprob: float = 0.0
    open_logprob: float = 0.0  # with each unknown word's whole probability
    bytes: int = 0  # of the words in UTF-8, with a space or a line end after each
    seconds: float = 0.0  # scoring alone

    def add(self, block: TextBlock, scores: Scores, seconds: float = 0.0) -> None:
        self.seconds += seconds
        self.sentences += len(block)
        self.words += len(block.tokens) - len(block)
        self.oovs += int(scores.unknown.sum())
        closed = scores.closed
        self.logprob = _summed_in_order(self.logprob, closed)
        self.oov_logprob = _summed_in_order(self.oov_logprob, closed[scores.unknown])
        if scores.spelling is not None:
            self.open_logprob = _summed_in_order(self.open_logprob, scores.logprobs)
            self.bytes += int(block.byte_counts().sum())

    @property
    def tokens(self) -> int:
        return self.words + self.sentences

    @property
    def logprob10(self) -> float:
        return self.logprob / math.log(10)

    @property
    def ppl(self) -> float:
        return perplexity_of(self.logprob, self.tokens)

    @property
    def ppl_open(self) -> float:
        """This and `bits_per_byte` need a model with a speller."""
        return perplexity_of(self.open_logprob, self.tokens)

    @property
    def bits_per_byte(self) -> float:
        return -self.open_logprob / math.log(2) / self.bytes

    @property
    def ppl_no_oov(self) -> float:
        return perplexity_of(self.logprob - self.oov_logprob, self.tokens - self.oovs)


# Is told each block's scores, and the totals so far.
Observer = Callable[[TextBlock, Scores, Perplexity], None]


def _summed_in_order(total: float, values: Doubles) -> float:
    """So that no total depends on where blocks were cut."""
    return float(np.cumsum(np.append(total, values))[-1])


def perplexity_of(logprob: float, tokens: int) -> float:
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

    runner, job = runner_of(workers), Scoring()
    at_once, pieces = runner.at_once(job, models), runner.cut_text(with_words())
    for block, timed in runner.map(job, models, ((each, each) for each in pieces)):
        yield block, [Timed(scores, seconds / at_once) for scores, seconds in timed]


def measure_perplexity(
    model: LanguageModel,
    text: Iterable[TextBlock],
    workers: Workers,
    observe: Observer | None = None,
    documents: bool = False,
) -> Perplexity:
    """Streams normalised sentences. Sums are taken in their order, whatever the workers."""
    total, rescore = Perplexity(), rescorer(model, documents)
    for block, (timed,) in scored_blocks([model], text, workers, total):
        scores, seconds = rescore(block, timed)
        total.add(block, scores, seconds)
        if observe:
            observe(block, scores, total)
    return total


def rescorer(model: LanguageModel, documents: bool) -> Callable[[TextBlock, Timed], Timed]:
    """Takes each block in turn with its sentences' scores. With `documents`, it adds their past."""
    reader = DocumentReader(model)

    def rescore(block: TextBlock, timed: Timed) -> Timed:
        start = time.perf_counter()
        scores = reader.rescore(block, timed.scores) if documents else timed.scores
        return Timed(scores, timed.seconds + time.perf_counter() - start)

    return rescore
