"""Each word's score, as SRILM's `ngram -ppl FILE -debug 2 -unk` prints it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from slm.data.blocks import TextBlock
from slm.data.text.characters import NO_BREAK_SPACE
from slm.data.text.vocabulary import END, START, UNKNOWN
from slm.lm.base import LanguageModel, OutsideModel, Scores
from slm.lm.mixture import simple_members
from slm.lm.ngram.backoff import LN_10


@dataclass
class _Totals:
    sentences: int = 0
    words: int = 0
    oovs: int = 0  # words that went unscored
    logprob10: float = 0.0

    def __str__(self) -> str:
        scored = self.words - self.oovs
        return (
            f"{self.sentences} sentences, {self.words} words, {self.oovs} OOVs\n"
            f"0 zeroprobs, logprob= {self.logprob10:.7g} "
            f"ppl= {self._perplexity(scored + self.sentences)} ppl1= {self._perplexity(scored)}"
        )

    def _perplexity(self, tokens: int) -> str:
        try:
            return f"{10 ** (-self.logprob10 / tokens):.7g}" if tokens else "undefined"
        except OverflowError:
            return str(math.inf)


class SrilmReport:
    """An unknown word is scored as `<unk>`, or counts as an OOV if the model has no `<unk>`."""

    def __init__(self, model: LanguageModel) -> None:
        members = simple_members(model)
        self._closed = all(isinstance(m, OutsideModel) and not m.has_unknown for m in members)
        self._tag = "slm" if members == [model] else "mix"
        self._file = _Totals()

    def sentences(self, block: TextBlock, scores: Scores) -> Iterator[str]:
        """A paragraph for each."""
        logprobs10, unknown = (scores.logprobs / LN_10).tolist(), scores.unknown.tolist()
        if scores.orders is None:
            tags = [self._tag] * len(unknown)
        else:
            tags = [f"{order}gram" for order in scores.orders.tolist()]
        tokens = zip(logprobs10, unknown, tags, strict=True)
        for sentence in block.sentences():
            # Scripts read these lines by column.
            words = [word.replace(" ", NO_BREAK_SPACE) for word in sentence]
            lines, context, totals = [" ".join(words)], f"{START} ", _Totals(1, len(words))
            for word, (logprob10, is_unknown, tag) in zip([*words, END], tokens, strict=False):
                if is_unknown and self._closed:
                    totals.oovs += 1
                    score = "[OOV] 0 [ -inf ]"
                else:
                    totals.logprob10 += logprob10
                    score = f"[{tag}] {10**logprob10:.7g} [ {logprob10:.7g} ]"
                shown = UNKNOWN if is_unknown else word
                lines.append(f"\tp( {shown} | {context}) \t= {score}")
                context = f"{shown} ..."
            self._file.sentences += 1
            self._file.words += totals.words
            self._file.oovs += totals.oovs
            self._file.logprob10 += totals.logprob10
            yield "\n".join([*lines, str(totals), ""])

    def summary(self, name: str) -> str:
        return f"file {name}: {self._file}"
