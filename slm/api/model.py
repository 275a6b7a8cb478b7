"""A language model of any kind, for Python programs. Scores are log10, as the kenlm package's."""

import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from slm._core.machine import available_cores, obey_forced_instruction_set
from slm.api.matching import UNBOUNDED_ORDER, order_of, score_words
from slm.data.blocks import blocks
from slm.data.corpus import words_by_chunk
from slm.data.text.characters import split_at_spaces
from slm.data.text.vocabulary import END, END_ID, START
from slm.io import composed, input_encoding, uncomposed
from slm.io.errors import SettingError
from slm.lm.base import LanguageModel
from slm.lm.container import Stored, check_destination
from slm.lm.ngram.arpa import ArpaModel, arpa_ending, save_arpa
from slm.lm.ngram.backoff import LN_10
from slm.lm.ngram.model import NgramModel
from slm.lm.storage import load_model, restore, save_model, stored_form

File = str | PathLike[str]
Sentence = TypeVar("Sentence")

_CACHED_WORDS = 1 << 16


@dataclass(frozen=True, eq=False, slots=True)
class State:
    """All that a model knows of a sentence so far. It never changes, and threads may share it.

    An n-gram model's states are equal when their last words are. Others equal only themselves.
    """

    _model: LanguageModel = field(repr=False)
    _inner: Any = field(repr=False)

    def _key(self) -> tuple[int, Any]:
        is_ngram = order_of(self._model) < UNBOUNDED_ORDER
        return id(self._model), self._inner if is_ngram else id(self._inner)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, State) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __deepcopy__(self, memo: object) -> "State":
        return self

    def get_mp_safe_state(self) -> None:
        """What pyctcdecode sends between processes in a state's place."""


class Model:
    """An slm model file, an ARPA file or a KenLM binary. Threads may share it, and it pickles.

    `raw` runs the model's tokeniser on all text. `depth` and `threshold` override its search.
    `words` is a file that lists a KenLM binary's words. `encoding` is its, or an ARPA file's.
    """

    def __init__(
        self,
        path: File,
        *,
        raw: bool = True,
        depth: int | None = None,
        threshold: float | None = None,
        words: File | None = None,
        encoding: str | None = None,
    ) -> None:
        if (depth is not None and depth < 1) or (threshold is not None and not threshold >= 0):
            raise SettingError(
                "the search would keep no parse",
                "Give a depth of 1 or more, and a threshold of 0 or more",
            )
        obey_forced_instruction_set()
        with input_encoding(encoding):
            model = load_model(os.fsdecode(path), None if words is None else os.fsdecode(words))
        self._adopt(model.with_search(depth, threshold), raw)

    def _adopt(self, model: LanguageModel, raw: bool) -> None:
        self._model, self._raw = model, raw
        self._words_of = lru_cache(_CACHED_WORDS)(partial(_words, model, raw))

    @property
    def order(self) -> int:
        """An n-gram model's order; or 1,000,000, if the whole sentence matters."""
        return order_of(self._model)

    @cached_property
    def vocabulary(self) -> tuple[str, ...]:
        """All that can be predicted: `</s>`, `<unk>`, then the words, as normalised."""
        return self._model.vocabulary.symbols[END_ID:]

    def __contains__(self, word: object) -> bool:
        """Whether it would be scored, and without `<unk>`."""
        if not isinstance(word, str | bytes):
            return False
        parts = self._words_of(word)
        return word in (START, END) or (bool(parts) and all(map(self._model.knows, parts)))

    def score(self, sentence: str, bos: bool = True, eos: bool = True) -> float:
        """log10 P(sentence). `bos` conditions on `<s>`, and `eos` includes `</s>`."""
        chunks = _chunks(self._model, sentence)
        words = list(chain.from_iterable(_by_chunk(self._model, self._raw, chunks)))
        logprobs = score_words(self._model, words, bos or _spells_start(chunks)).logprobs
        return math.fsum(logprobs if eos or _spells_end(chunks) else logprobs[:-1]) / LN_10

    def full_scores(
        self, sentence: str, bos: bool = True, eos: bool = True
    ) -> Iterator[tuple[float, int, bool]]:
        """(log10 probability, n-gram length, is unknown) for each token between spaces, and `</s>`.

        A token's parts are summed, and one that the normaliser drops gives (0.0, 0, False).
        """
        chunks = _chunks(self._model, sentence)
        by_chunk = _by_chunk(self._model, self._raw, chunks)
        words = list(chain.from_iterable(by_chunk))
        logprobs, unknown, orders = score_words(self._model, words, bos or _spells_start(chunks))
        assert orders is not None
        sizes = list(map(len, by_chunk))
        if _spells_end(chunks):
            sizes[-1] += 1
        elif eos:
            sizes.append(1)
        end = 0
        for size in sizes:
            start, end = end, end + size
            order = int(orders[end - 1]) if size else 0
            yield math.fsum(logprobs[start:end]) / LN_10, order, bool(unknown[start:end].any())

    def perplexity(self, sentence: str) -> float:
        """Over the model's own tokens and `</s>`, as `slm ppl` counts them."""
        tokens = len(_words(self._model, self._raw, sentence)) + 1
        return math.pow(10, -self.score(sentence) / tokens)

    def score_many(self, sentences: Iterable[str], threads: int | None = None) -> list[float]:
        """`score` for each. Shared prefixes are searched once, by default on every usable core."""
        split = (_words(self._model, self._raw, line) for line in checked_sentences(sentences))
        count = checked_threads(threads)
        return [
            math.fsum(logprobs) / LN_10
            for block in blocks(split, len)
            for logprobs in self._model.score(block, count)
        ]

    def start(self, prefix: str = "") -> State:
        """The state after `<s>` and the prefix."""
        return self.advance(State(self._model, self._model.start()), prefix)[0]

    def advance(self, state: State, word: str) -> tuple[State, float]:
        """The state after the word, and the word's log10 probability."""
        if word == END:
            return state, self.finish(state)
        inner, total = self._own(state), 0.0
        for part in self._words_of(word):
            inner, logprob = self._model.advance(inner, part)
            total += logprob
        return State(self._model, inner), total / LN_10

    def finish(self, state: State) -> float:
        """The log10 probability of `</s>`."""
        return self._model.finish(self._own(state)) / LN_10

    def distribution(self, state: State | str) -> NDArray[np.float64]:
        """The probability of each of `vocabulary`, after a state or a prefix."""
        return self._model.distribution(self._after(state))

    def next_words(self, state: State | str, top: int | None = None) -> list[tuple[str, float]]:
        """(word, probability) after a state or a prefix, most probable first."""
        if top is not None and top < 0:
            raise SettingError(f"there cannot be {top} words", "Give 1 or more, or None for all")
        return self._model.next_words(self._after(state))[: top or None]

    def save(self, path: File) -> None:
        """As ARPA if the name ends in `.arpa` or `.arpa.gz`."""
        path = os.fsdecode(path)
        if not arpa_ending(path):
            check_destination(path)
            save_model(self._model, path)
        elif isinstance(self._model, NgramModel) and not isinstance(self._model, ArpaModel):
            save_arpa(self._model, path)
        else:
            raise SettingError(
                "only an n-gram model that slm estimated can be written as ARPA",
                "End the name in .slm",
                path,
            )

    def _after(self, state: State | str) -> Any:
        return self._own(self.start(state) if isinstance(state, str) else state)

    def _own(self, state: State) -> Any:
        if not isinstance(state, State) or state._model is not self._model:
            raise SettingError(
                "this is not a state of this model", "Use one from its own start() or advance()"
            )
        return state._inner

    def __reduce__(self) -> tuple[Callable[..., "Model"], tuple[Stored, Path, bool]]:
        return _unpickled, (stored_form(self._model, Path.cwd()), Path.cwd(), self._raw)

    def __repr__(self) -> str:
        return f"<slm.Model {self._model.signature}>"


def load(
    path: File,
    *,
    raw: bool = True,
    depth: int | None = None,
    threshold: float | None = None,
    words: File | None = None,
    encoding: str | None = None,
) -> Model:
    """The same as `Model(path)`."""
    return Model(path, raw=raw, depth=depth, threshold=threshold, words=words, encoding=encoding)


def wrapped(model: LanguageModel, raw: bool = True) -> Model:
    wrapper = Model.__new__(Model)
    wrapper._adopt(model, raw)
    return wrapper


def checked_threads(threads: int | None) -> int:
    if threads is not None and threads < 1:
        raise SettingError(f"there cannot be {threads} threads", "Give 1 or more, or None")
    return threads or available_cores()


def checked_sentences(sentences: Iterable[Sentence]) -> Iterable[Sentence]:
    if isinstance(sentences, str):
        raise SettingError("this is one string, and sentences are needed", "Give a list of them")
    return sentences


# A Model that version 0.1 pickled looks for `Stored` under this name.
sys.modules["slm.models.stored_forms"] = sys.modules[Stored.__module__]


def _unpickled(stored: Stored, folder: Path, raw: bool) -> Model:
    obey_forced_instruction_set()
    return wrapped(restore(stored, folder), raw)


def _chunks(model: LanguageModel, text: str | bytes) -> list[str]:
    """The kenlm package takes bytes too."""
    decoded = text.decode(errors="surrogateescape") if isinstance(text, bytes) else text
    if not isinstance(decoded, str):
        raise TypeError(f"expected text, not {type(text).__name__}; join words with spaces")
    if not decoded.isascii():
        with uncomposed() if model.keeps_spellings else nullcontext():
            decoded = composed(decoded)
    return split_at_spaces(decoded)


def _spells_start(chunks: list[str]) -> bool:
    return bool(chunks) and chunks[0].lower() == START


def _spells_end(chunks: list[str]) -> bool:
    return bool(chunks) and chunks[-1].lower() == END


def _by_chunk(model: LanguageModel, raw: bool, chunks: list[str]) -> list[list[str]]:
    return words_by_chunk(chunks, model.normaliser, model.tokeniser if raw else None)


def _words(model: LanguageModel, raw: bool, text: str | bytes) -> list[str]:
    return list(chain.from_iterable(_by_chunk(model, raw, _chunks(model, text))))
