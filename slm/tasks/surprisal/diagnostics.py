"""Tells the user what a model could not see in their stimuli."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from slm.data.blocks import TextBlock
from slm.data.corpus import split_sentence
from slm.data.text.mismatch import warn_of_mismatch
from slm.data.text.normaliser import KEEPABLE
from slm.data.text.vocabulary import UNKNOWN
from slm.io import composed
from slm.io.errors import first_few, warn
from slm.lm.base import LanguageModel
from slm.lm.structured import StructuredModel

_WORDS_LISTED = 50
_PAIRS_LISTED = 5
_MOST_NOTED = 50_000  # sentences, and distinct words; so that a corpus does not fill the memory
_MOST_SEARCHED_AGAIN = 1000  # words
_WIDER = 3  # times the depth, and nats more of the threshold
_WIDEST = 1000
_SETTLED_BITS = 1


class Diagnostics:
    """Unknown words, and different sentences that the normaliser makes the same."""

    def __init__(self, model: LanguageModel, raw: bool) -> None:
        self._model = model
        self._unused_tokeniser = None if raw else model.tokeniser
        self._words: Counter[str] = Counter()
        self._first_with_words: dict[str, tuple[str, str]] = {}
        self._merged: dict[tuple[str, str], str] = {}
        self._joined: dict[bool, str] = {}  # the first within a cell, and the first across cells
        self._sample: dict[tuple[str, ...], str] = {}  # the first sentences, and their places
        self._sentences = self._unknown = self._sampled = 0

    def note_words(self, words: Sequence[str]) -> None:
        self._unknown += len(words) - sum(map(self._model.knows, words))
        if len(self._words) < _MOST_NOTED:
            self._words.update(words)

    def note_joined(self, place: str, text: str, is_across_cells: bool) -> None:
        self._joined.setdefault(
            is_across_cells,
            f"{place}: a word of the model runs over {text!r}"
            f"{', from one row or region into the next' * is_across_cells}. The first token of "
            "any such word has its whole surprisal, and the others have 0.",
        )

    def note_sentence(self, place: str, text: str, words: Sequence[str]) -> None:
        self.note_words(words)
        self._sentences += 1
        if self._sampled < _MOST_SEARCHED_AGAIN:
            self._sample.setdefault(tuple(words[:_MOST_SEARCHED_AGAIN]), place)
            self._sampled += len(words)
        if words and self._sentences <= _MOST_NOTED:
            first = self._first_with_words.setdefault(" ".join(words), (place, text))
            self.note_same_words(f"{first[0]} and {place}", first[1], text)

    def note_same_words(self, places: str, one: str, other: str) -> None:
        if one != other and (kinds := self._lost_differences(one, other)):
            self._merged.setdefault(
                (one, other),
                f"{places}: {one!r} and {other!r} are the same to this model. "
                f"To tell them apart, train one with --keep {','.join(kinds)}.",
            )

    def _lost_differences(self, one: str, other: str) -> list[str]:
        """Empty if they differ only in spacing or spelling, as `don't` and `do n’t` do."""
        split = self._model.tokeniser.split if self._model.tokeniser else str.split
        normalisers = {
            kind: replace(self._model.normaliser, **{f"keep_{kind}": True}) for kind in KEEPABLE
        }
        return [
            kind
            for kind, normaliser in normalisers.items()
            if normaliser.tokens(split(one)) != normaliser.tokens(split(other))
        ]

    def report(self) -> None:
        knows = self._model.knows
        unknown = Counter({word: n for word, n in self._words.items() if not knows(word)})
        if unknown.keys() - {UNKNOWN}:
            listed = first_few([word for word, _ in unknown.most_common()], _WORDS_LISTED, " ")
            how = "by their spelling" if self._model.has_speller else "as <unk>"
            warn(f"Unknown words, scored {how} ({self._unknown:,} in all): {listed}")
        warn_of_mismatch(self._words, knows, unused_tokeniser=self._unused_tokeniser)
        for message in [*self._joined.values(), *list(self._merged.values())[:_PAIRS_LISTED]]:
            warn(message)
        if (more := len(self._merged) - _PAIRS_LISTED) > 0:
            warn(f"So are {more:,} more pairs of stimuli.")

    def report_unsettled(self, parser: StructuredModel, threads: int) -> None:
        """Searches the first sentences again, with a wider beam."""
        depth, threshold = _WIDER * parser.search.depth, parser.search.threshold + _WIDER
        if not self._sampled or depth > _WIDEST:
            return
        block = TextBlock.of(list(self._sample))
        own, wider = (
            each.score_block(block, threads).logprobs
            for each in (parser, parser.with_search(depth, threshold))
        )
        changes = np.abs(wider - own) * (block.tokens > 0) / math.log(2)
        if changed := int((changes > _SETTLED_BITS).sum()):
            at = int(changes.argmax())
            place = list(self._sample.values())[np.searchsorted(block.ends, at, "right")]
            warn(
                f"A wider beam changes {changed:,} of the first {len(changes) - len(block):,} "
                f"words by over {_SETTLED_BITS} bit, and {block.words[block.tokens[at]]!r} at "
                f"{place} by {changes[at]:.1f}. Try --depth {depth} --threshold {threshold:g}."
            )


def read_prefix(model: LanguageModel, prefix: str, raw: bool) -> list[str]:
    """The model's words for the start of a sentence, with a warning of any that it lacks."""
    prefix = composed(prefix, "the prefix")
    tokens = split_sentence(prefix, model.normaliser, model.tokeniser, raw).tokens
    diagnostics = Diagnostics(model.without_speller(), raw)  # a prefix is only read
    diagnostics.note_words(tokens)
    diagnostics.report()
    return tokens
