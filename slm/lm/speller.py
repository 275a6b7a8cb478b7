"""An open vocabulary: P(w | h) = P(<unk> | h) · P(w's spelling), for an unknown word w.

The speller is an n-gram model of characters. A character that it lacks is spelled as its UTF-8
bytes, so every string has a probability. What it gives to the empty string and to known words is
divided out. A little goes to runs of bytes that spell no new string, so the total is at most 1.
"""

import math
from collections.abc import Container, Iterable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from slm._core.arrays import Doubles
from slm.data.blocks import TextBlock
from slm.data.text.normaliser import AS_TYPED
from slm.data.text.vocabulary import UNKNOWN
from slm.lm.base import CompositeModel, LanguageModel, Scores
from slm.lm.container import Stored, prefixed, unprefixed
from slm.lm.ngram.model import NgramModel

BYTES = tuple(f"<0x{byte:02X}>" for byte in range(256))
_CACHED_WORDS = 1 << 16


def spelled_out(words: Iterable[str], characters: Container[str]) -> TextBlock:
    """A sentence for each word, of its characters or else their bytes."""

    def symbols(character: str) -> Sequence[str]:
        return character if character in characters else [BYTES[b] for b in character.encode()]

    return TextBlock.of([[each for one in word for each in symbols(one)] for word in words])


def spelling_logprobs(characters: NgramModel, words: Sequence[str]) -> Doubles:
    block = spelled_out(words, characters.vocabulary)
    logprobs = characters.score_block(block, 1).logprobs
    return np.array([math.fsum(each) for each in block.by_sentence(logprobs)])


def _new_word_logprobs(characters: NgramModel, new_share: float, words: Sequence[str]) -> Doubles:
    """A typed `<unk>` stands for any unknown word, and is not spelled."""
    logprobs = spelling_logprobs(characters, words) - math.log(new_share)
    return np.where([word != UNKNOWN for word in words], logprobs, 0.0)


class SpellerModel(CompositeModel):
    KIND = "speller"

    def __init__(self, model: LanguageModel, characters: NgramModel, new_share: float) -> None:
        """`new_share` is what `characters` leaves to strings that are new and not empty."""
        if not 0 < new_share <= 1:
            raise ValueError("the speller's share of new words is out of range")
        super().__init__([model.without_speller()])
        self.characters, self.new_share = characters, new_share
        # Neither refers to `self`, since a cycle would keep the model in memory after its last use.
        self._spellings = spellings = partial(_new_word_logprobs, characters, new_share)
        self._cached_spelling = lru_cache(_CACHED_WORDS)(lambda word: spellings([word])[0])

    @property
    def method(self) -> str:
        return f"{self.members[0].method}|speller:{self.characters.order}"

    @property
    def has_speller(self) -> bool:
        return True

    def without_speller(self) -> LanguageModel:
        return self.members[0]

    def spelling(self, word: str) -> float:
        return 0.0 if self.knows(word) else float(self._cached_spelling(word))

    def start(self) -> Any:
        return self.members[0].start()

    def advance(self, state: Any, word: str) -> tuple[Any, float]:
        state, logprob = self.members[0].advance(state, word)
        return state, logprob + self.spelling(word)

    def finish(self, state: Any) -> float:
        return self.members[0].finish(state)

    def distribution(self, state: Any) -> Doubles:
        return self.members[0].distribution(state)

    def from_members(self, block: TextBlock, scores: Sequence[Scores]) -> Scores:
        (closed,) = scores
        unknown, by_word = np.unique(block.tokens[closed.unknown]), np.zeros(len(block.words))
        by_word[unknown] = self._spellings([block.words[at] for at in unknown])
        return closed.with_spelling(by_word[block.tokens])

    def store(self) -> Stored:
        fields, arrays = self.characters.store()
        own = {"characters": fields, "new_share": self.new_share}
        return Stored(own, prefixed({"characters": arrays}))

    @classmethod
    def restore(cls, stored: Stored, members: Sequence[LanguageModel]) -> "SpellerModel":
        fields = {
            **stored.fields["characters"],
            "normaliser": AS_TYPED.to_json(),
            "tokeniser": None,
        }
        characters = NgramModel.restore(Stored(fields, unprefixed(stored.arrays, "characters")), ())
        (model,) = members
        return cls(model, characters, float(stored.fields["new_share"]))
