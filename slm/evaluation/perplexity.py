"""Left-to-right perplexity. `</s>` counts as a token, and `<s>` does not."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from slm.evaluation.blocks import blocks
from slm.models.protocol import LanguageModel


@dataclass
class Perplexity:
    sentences: int = 0
    skipped: int = 0  # sentences with no words
    words: int = 0
    oovs: int = 0
    logprob: float = 0.0  # natural; over all tokens, unknown ones as <unk>
    oov_logprob: float = 0.0
    seconds: float = 0.0  # scoring alone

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


def _perplexity(logprob: float, tokens: int) -> float:
    try:
        return math.exp(-logprob / tokens)
    except OverflowError:
        return math.inf


def measure_perplexity(
    model: LanguageModel,
    sentences: Iterable[Sequence[str]],
    threads: int,
    after_block: Callable[[Perplexity], None] | None = None,
) -> Perplexity:
    """Streams normalised sentences. Sums are taken in their order, whatever the threads."""
    total = Perplexity()
    for block in blocks(sentences, len):
        scored = [words for words in block if words]
        total.skipped += len(block) - len(scored)
        model.prepare(threads)
        start = time.perf_counter()
        scores = model.score(scored, threads)
        total.seconds += time.perf_counter() - start
        for words, logprobs in zip(scored, scores, strict=True):
            unknown = [at for at, word in enumerate(words) if word not in model.vocabulary]
            total.sentences += 1
            total.words += len(words)
            total.oovs += len(unknown)
            total.logprob += float(logprobs.sum())
            total.oov_logprob += float(logprobs[unknown].sum())
        if after_block and scored:
            after_block(total)
    return total
