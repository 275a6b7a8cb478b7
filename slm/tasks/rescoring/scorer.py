"""Gives hypotheses their features: first-pass scores, length, and each model's scores."""

import html
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from slm._core.arrays import Doubles
from slm.data.blocks import TextBlock
from slm.data.corpus import split_sentence
from slm.data.text.characters import split_at_spaces
from slm.data.text.mismatch import SAMPLE_WORDS, mismatch
from slm.lm.base import LanguageModel, Scores
from slm.tasks.rescoring.nbest import Hypothesis, NBest
from slm.tasks.wer.subwords import joined

# ARPA files write "impossible" as -99 or -100, and KenLM gives that to `<unk>` if a file has none.
_IMPOSSIBLE = -98 * math.log(10)
# One such word would outweigh all else, so it gets the probability of an open model's `<unk>`.
_CLOSED_UNKNOWN = math.log(0.001)
# Moses's tokeniser writes `don't` as `don &apos;t`.
_MOSES_ESCAPE = re.compile(r"(?: (?=&apos;[tT]\b))?(&(?:amp|lt|gt|apos|quot|#9[13]|#124);)")


def usable_logprob(logprob: float, unknown: bool, spelling: float = 0.0) -> float:
    """`logprob` includes the `spelling`, which may be as improbable as it likes."""
    if logprob - spelling > _IMPOSSIBLE:
        return logprob
    return (_CLOSED_UNKNOWN if unknown else _IMPOSSIBLE) + spelling


@dataclass
class Scorer:
    """A model, with its way of reading text."""

    model: LanguageModel
    name: str
    raw: bool = True
    case: str | None = None  # "lower" or "upper", for a model with no normaliser to do it
    mismatch: str | None = None  # set once it has met text that does not suit it
    _words_checked: int = field(default=0, init=False)

    def tokens(self, text: str) -> list[str]:
        text = joined(text)
        if self.raw and self.model.tokeniser and "&" in text:
            text = _MOSES_ESCAPE.sub(lambda found: html.unescape(found[1]), text)
        if self.case:
            text = text.upper() if self.case == "upper" else text.lower()
        return split_sentence(text, self.model.normaliser, self.model.tokeniser, self.raw).tokens

    def joins_words(self) -> bool:
        """Whether it reads several words of a hypothesis as one, as in Vietnamese."""
        spaced = (parts for parts in map(str.split, self.model.vocabulary.symbols) if parts[1:])
        return any(len(self.tokens(" ".join(parts))) == 1 for parts in spaced)

    def block(self, texts: Iterable[str]) -> TextBlock:
        return TextBlock.of(map(self.tokens, texts))

    def score(self, texts: Sequence[str], threads: int) -> Doubles:
        """The `sums` of each text."""
        places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
        block = self.block(places)
        return sums(block, self.token_scores(block, threads))[[places[text] for text in texts]]

    def token_scores(self, block: TextBlock, threads: int) -> Scores:
        scores = self.model.score_block(block, threads)
        logprobs = scores.logprobs.copy()
        for token in np.flatnonzero(~(scores.closed > _IMPOSSIBLE)):
            spelling = 0.0 if scores.spelling is None else scores.spelling[token]
            logprobs[token] = usable_logprob(logprobs[token], scores.unknown[token], spelling)
        if not self.mismatch and self._words_checked < SAMPLE_WORDS:
            self._words_checked += len(block.tokens)
            unused = None if self.raw else self.model.tokeniser
            self.mismatch = mismatch(
                block.word_counts(), self.model.knows, has_case_flag=True, unused_tokeniser=unused
            )
        return scores._replace(logprobs=logprobs)


def sums(block: TextBlock, scores: Scores) -> Doubles:
    """A row for each sentence: its log probability, and its count of unknown tokens."""
    return np.add.reduceat([scores.logprobs, scores.unknown], block.ends - block.lengths, axis=1).T


def own_features(hypotheses: Iterable[Hypothesis]) -> Doubles:
    lengths = ((x, len(split_at_spaces(joined(x.text)))) for x in hypotheses)
    return np.array([(x.score, x.old_lm, words) for x, words in lengths])


def list_features(scorers: Sequence[Scorer], lists: Sequence[NBest], threads: int) -> list[Doubles]:
    """For each list, a row for each hypothesis, in the order of `Weights.vector`."""
    hypotheses = [hypothesis for nbest in lists for hypothesis in nbest.hypotheses]
    texts = [each.text for each in hypotheses]
    features = np.hstack([own_features(hypotheses), *(x.score(texts, threads) for x in scorers)])
    return np.split(features, np.cumsum([len(nbest.hypotheses) for nbest in lists])[:-1])
