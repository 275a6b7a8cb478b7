"""A back-off word n-gram model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from slm._core.arrays import Doubles, Ids
from slm._core.machine import map_in_threads
from slm._core.ngram import NgramState, NgramTrie
from slm.data.blocks import TextBlock
from slm.data.contexts import MAX_ITEMS
from slm.data.text.normaliser import Normaliser
from slm.data.text.tokeniser import Tokeniser
from slm.data.text.vocabulary import END_ID, NONE_ID, UNKNOWN_ID, Vocabulary
from slm.lm.base import LanguageModel, Scores, restore_reading, restore_text_rules
from slm.lm.container import Stored
from slm.lm.ngram.backoff import Backoff
from slm.lm.ngram.levels import migrated
from slm.lm.ngram.table import Table

_LEAST_FOR_A_THREAD = 10_000  # tokens


@dataclass(eq=False)
class NgramModel(LanguageModel):
    """Scoring reads only the table, so a large model opens at once."""

    KIND = "trie"

    normaliser: Normaliser
    tokeniser: Tokeniser | None
    table: Table
    training: Mapping[str, Any]  # a record of how it was made, which no score depends on

    def __post_init__(self) -> None:
        self.trie: NgramTrie = self.table.trie
        self.keeps_spellings = not self.table.layout.is_composed

    @cached_property
    def vocabulary(self) -> Vocabulary:  # type: ignore[override]
        return Vocabulary(self.trie.words())

    @property
    def vocabulary_size(self) -> int:
        return self.table.layout.levels[0].count - UNKNOWN_ID

    @property
    def vocabulary_digest(self) -> str:
        return self.table.layout.digest

    @property
    def order(self) -> int:
        return self.table.order

    @property
    def method(self) -> str:
        return f"order:{self.order}"

    @property
    def takes_plain_text(self) -> bool:
        """Whether splitting at spaces is all that its text needs."""
        return self.normaliser.as_typed and not self.tokeniser

    def knows(self, word: str) -> bool:
        return self.trie.word_id(word) != UNKNOWN_ID

    def prepare(self, threads: int) -> None:
        """There is nothing to do."""

    def start(self, bos: bool = True) -> NgramState:
        return self.trie.start(bos)

    def advance(self, state: NgramState, word: str) -> tuple[NgramState, float]:
        return self.trie.advance(state, word)

    def finish(self, state: NgramState) -> float:
        return self.trie.advance(state, None)[1]

    def distribution(self, state: NgramState) -> Doubles:
        return np.exp(self.trie.distribution(state)[END_ID:])

    def score_block(self, block: TextBlock, threads: int, bos: bool = True) -> Scores:
        """Without `bos`, its first sentence has no `<s>`."""
        by_word = self.trie.ids(block.words)
        by_word[0] = END_ID
        words = by_word.take(block.tokens)
        count = min(threads, 1 + len(words) // _LEAST_FOR_A_THREAD)
        parts: list[Ids] = np.split(words, block.ends[len(block) * np.arange(1, count) // count])
        if not bos:
            parts[0] = np.insert(parts[0], 0, NONE_ID)
        scored = zip(*map_in_threads(self.trie.score, parts, count), strict=True)
        logprobs, orders = (np.concatenate(each)[not bos :] for each in scored)
        return Scores(logprobs, words == UNKNOWN_ID, orders)

    def store(self) -> Stored:
        fields = {"layout": msgspec.to_builtins(self.table.layout), "training": self.training}
        return Stored(fields, self.table.arrays)

    @staticmethod
    def restore(stored: Stored, members: Sequence[LanguageModel]) -> "NgramModel":
        fields, arrays = stored
        if "layout" in fields:
            table = Table.restore(fields["layout"], arrays)
        else:
            backoff = Backoff.restore(arrays, int(fields["order"]) - 1)
            if len(backoff.levels) > MAX_ITEMS:
                raise ValueError("the table has too many levels")
            table = migrated(restore_text_rules(fields)[2].words, backoff)
        return NgramModel(*restore_reading(fields), table, dict(fields["training"]))
