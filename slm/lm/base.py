"""What every language model can do, and what those that are built from other models share."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from slm._core.arrays import Doubles, Ids
from slm.data.blocks import TextBlock
from slm.data.text.normaliser import Normaliser
from slm.data.text.pieces import restore_tokeniser
from slm.data.text.tokeniser import Tokeniser
from slm.data.text.vocabulary import END_ID, Vocabulary
from slm.lm.container import Stored, checked_words

Kind = TypeVar("Kind", bound="LanguageModel")
Composite = TypeVar("Composite", bound="CompositeModel")


class Scores(NamedTuple):
    """A value for each token of a block, sentence ends included."""

    logprobs: Doubles
    unknown: NDArray[np.bool_]  # whether it was scored as `<unk>`
    orders: Ids | None = None  # the length of the longest matching n-gram, if there are n-grams
    # With a speller: log P(the word | that it is unknown), which `logprobs` includes.
    spelling: Doubles | None = None

    @property
    def closed(self) -> Doubles:
        """The log probabilities with each unknown word scored as `<unk>`."""
        return self.logprobs if self.spelling is None else self.logprobs - self.spelling

    def at(self, places: NDArray[Any]) -> "Scores":
        return Scores(*(None if each is None else each[places] for each in self))  # type: ignore[arg-type]

    def with_spelling(self, spelling: Doubles | None) -> "Scores":
        """Of scores that have none."""
        if spelling is None:
            return self
        return self._replace(logprobs=self.logprobs + spelling, spelling=spelling)


class LanguageModel(ABC):
    """Words are normalised tokens, and logarithms are natural. Threads may share a model.

    An unknown word is read as `<unk>`. Its score is that of `<unk>`, plus its `spelling`.
    """

    KIND: str  # its name in a model file, and in `storage.KINDS`
    normaliser: Normaliser
    tokeniser: Tokeniser | None  # None if text is only split at spaces
    vocabulary: Vocabulary
    members: tuple["LanguageModel", ...] = ()  # the models that it is built from
    keeps_spellings = False  # whether it tells apart words that composing accents would merge

    @property
    def signature(self) -> str:
        """What a score depends on, besides the tokens and the trained weights."""
        vocabulary = f"{self.vocabulary_size}-{self.vocabulary_digest}"
        return f"vocab:{vocabulary}|norm:{self.normaliser.name}|{self.method}|eos:yes"

    @property
    def vocabulary_size(self) -> int:
        """This and the digest need no list of the words, which a large n-gram is slow to give."""
        return self.vocabulary.size

    @property
    def vocabulary_digest(self) -> str:
        return self.vocabulary.digest

    @property
    @abstractmethod
    def method(self) -> str:
        """The model's own part of the signature."""

    def find(self, kind: type[Kind]) -> Iterator[Kind]:
        """All models of that kind in its tree of members, itself included."""
        if isinstance(self, kind):
            yield self
        for member in self.members:
            yield from member.find(kind)

    def store(self) -> Stored:
        """Its own fields and arrays. Its members' and its normaliser's are added to them."""
        raise TypeError(f"a {type(self).__name__} cannot be stored")

    def knows(self, word: str) -> bool:
        """Whether this is an ordinary word; `<unk>` is not."""
        return word in self.vocabulary

    def spelling(self, word: str) -> float:
        """log P(the word | that it is unknown); 0 if it is known, or there is no speller."""
        return 0.0

    def without_speller(self) -> "LanguageModel":
        return self

    def without_cache(self) -> "LanguageModel":
        return self

    @property
    def has_speller(self) -> bool:
        return any(member.has_speller for member in self.members)

    def with_search(self, depth: int | None, threshold: float | None) -> "LanguageModel":
        """None keeps the model's own value. A model that does not search ignores both."""
        return self

    @abstractmethod
    def prepare(self, threads: int) -> None:
        """Does now whatever the first score would have to wait for."""

    @abstractmethod
    def start(self) -> Any:
        """The state after `<s>`. States never change."""

    @abstractmethod
    def advance(self, state: Any, word: str) -> tuple[Any, float]:
        """The state after the word, and the word's log probability."""

    @abstractmethod
    def finish(self, state: Any) -> float:
        """The log probability of `</s>`."""

    @abstractmethod
    def distribution(self, state: Any) -> Doubles:
        """The probability of each of `vocabulary.symbols`, from `</s>` on."""

    @abstractmethod
    def score_block(self, block: TextBlock, threads: int) -> Scores:
        """No score depends on the threads, or on the other sentences."""

    def score(self, sentences: Iterable[Sequence[str]], threads: int) -> list[Doubles]:
        """For each sentence, the log probability of each word and then of `</s>`."""
        block = TextBlock.of(sentences)
        return block.by_sentence(self.score_block(block, threads).logprobs)

    def next_words(self, state: Any) -> list[tuple[str, float]]:
        """Every word, `</s>` and `<unk>`, with its probability, most probable first."""
        probabilities = self.distribution(state)
        order = np.argsort(-probabilities, kind="stable")
        words = self.vocabulary.symbols[END_ID:]
        return [(words[outcome], float(probabilities[outcome])) for outcome in order]


class OutsideModel(LanguageModel):
    """Its file stores no normaliser or tokeniser, so it takes whatever tokens it is given."""

    path: str | None  # absolute; None if there is no file to read again
    has_unknown: bool  # whether it lists `<unk>`


class CompositeModel(LanguageModel):
    """A model that is built from others. It reads text as its leading member does."""

    def __init__(self, members: Sequence[LanguageModel], leader: int = 0) -> None:
        self.members = tuple(members)
        self.normaliser, self.tokeniser = members[leader].normaliser, members[leader].tokeniser
        self._leader = leader
        is_wanted = any(member.keeps_spellings for member in members)
        self.keeps_spellings = is_wanted and self.normaliser.as_typed

    @property
    def vocabulary(self) -> Vocabulary:  # type: ignore[override]
        return self.members[self._leader].vocabulary

    def score_block(self, block: TextBlock, threads: int) -> Scores:
        return self.from_members(block, [each.score_block(block, threads) for each in self.members])

    @abstractmethod
    def from_members(self, block: TextBlock, scores: Sequence[Scores]) -> Scores:
        """Its scores of the block, given each member's."""

    def knows(self, word: str) -> bool:
        return any(member.knows(word) for member in self.members)

    def _with_members(self: Composite, members: Iterable[LanguageModel]) -> Composite:
        model = copy.copy(self)
        model.members = tuple(members)
        return model

    def with_search(self: Composite, depth: int | None, threshold: float | None) -> Composite:
        return self._with_members(each.with_search(depth, threshold) for each in self.members)

    def spelling(self, word: str) -> float:
        """By the first member that has a speller."""
        spellers = () if self.knows(word) else (each for each in self.members if each.has_speller)
        return next((member.spelling(word) for member in spellers), 0.0)

    def without_speller(self) -> LanguageModel:
        return self._with_members(member.without_speller() for member in self.members)

    def without_cache(self) -> LanguageModel:
        return self._with_members(member.without_cache() for member in self.members)

    def prepare(self, threads: int) -> None:
        for member in self.members:
            member.prepare(threads)


def score_given(
    model: LanguageModel, block: TextBlock, threads: int, known: dict[LanguageModel, Scores]
) -> Scores:
    """`known` has the block's scores by some of the innermost models. The others' join it."""
    if isinstance(model, CompositeModel):
        members = [score_given(member, block, threads, known) for member in model.members]
        return model.from_members(block, members)
    if model not in known:
        known[model] = model.score_block(block, threads)
    return known[model]


def restore_text_rules(
    fields: Mapping[str, Any],
) -> tuple[Normaliser, Tokeniser | None, Vocabulary]:
    """The three things that turn text into a stored model's word ids."""
    vocabulary = Vocabulary(
        checked_words(fields["vocabulary"]), checked_words(fields.get("signatures", []))
    )
    return *restore_reading(fields), vocabulary


def restore_reading(fields: Mapping[str, Any]) -> tuple[Normaliser, Tokeniser | None]:
    tokeniser = None if fields["tokeniser"] is None else restore_tokeniser(fields["tokeniser"])
    return Normaliser.from_json(fields["normaliser"]), tokeniser


def stored_vocabulary(vocabulary: Vocabulary) -> dict[str, Any]:
    signatures = {"signatures": vocabulary.signatures} if vocabulary.signatures else {}
    return {"vocabulary": vocabulary.words, **signatures}
