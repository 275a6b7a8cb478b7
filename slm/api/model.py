"""A language model of any kind, for Python programs. Scores are log10, as the kenlm package's."""

import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import cached_property, lru_cache, partial
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from slm._core.machine import available_cores, map_in_threads, obey_forced_instruction_set
from slm._core.ngram import LineScorer
from slm.api.matching import UNBOUNDED_ORDER, order_of, score_words
from slm.api.parses import Parses, parse_of
from slm.data.blocks import text_blocks
from slm.data.corpus import split_sentence, words_by_chunk
from slm.data.text.characters import split_at_spaces
from slm.data.text.vocabulary import END, END_ID, START
from slm.io import composed, input_encoding, uncomposed
from slm.io.errors import SettingError
from slm.lm.base import LanguageModel
from slm.lm.container import Stored, check_destination
from slm.lm.documents import DocumentReader, following
from slm.lm.ngram.arpa import arpa_ending, save_arpa
from slm.lm.ngram.backoff import LN_10
from slm.lm.ngram.model import NgramModel
from slm.lm.storage import load_model, restore, save_model, stored_form
from slm.tasks.parsing import parse_sentences
from slm.tasks.surprisal.measures import checked_measures, first_parser
from slm.tasks.surprisal.stimuli import Stimulus, tokens_of
from slm.tasks.surprisal.table import Surprisal

File = str | PathLike[str]
Sentence = TypeVar("Sentence")

_CACHED_WORDS = 1 << 16
_LINES_AT_ONCE, _BATCHES_AT_ONCE = 500, 16


class State:
    """All that a model knows of a sentence so far. It never changes, and threads may share it.

    An n-gram model's states are equal when no later word's score could differ. Others equal only
    themselves.
    """

    __slots__ = ("_begun", "_inner", "_model", "_scorer", "_words")

    def __init__(
        self,
        model: LanguageModel,
        scorer: LanguageModel,  # that model, after the document so far
        inner: Any,
        words: Any = None,  # the sentence, as (earlier ones, last) pairs
        begun: tuple[str, ...] = (),  # of a decoder's hot phrase
    ) -> None:
        self._model = model
        self._scorer = scorer
        self._inner = inner
        self._words = words
        self._begun = begun

    def _having_begun(self, begun: tuple[str, ...]) -> "State":
        return State(self._model, self._scorer, self._inner, self._words, begun)

    def _key(self) -> tuple[int, Any]:
        is_ngram = order_of(self._scorer) < UNBOUNDED_ORDER
        return id(self._model), self._inner if is_ngram else id(self._inner)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, State) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _sentence(self) -> list[str]:
        words, pair = [], self._words
        while pair:
            pair, word = pair
            words.append(word.decode() if isinstance(word, bytes) else word)
        return words[::-1]

    def __deepcopy__(self, memo: object) -> "State":
        return self

    def get_mp_safe_state(self) -> None:
        """What pyctcdecode sends between processes in a state's place."""


class Model:
    """An slm model file, an ARPA file or a KenLM binary. Threads may share it, and it pickles.

    `raw` runs the model's tokeniser on all text. `depth` and `threshold` override its search.
    `words` is a file that lists a KenLM binary's words. `encoding` is its, or an ARPA file's.
    `closed`, here or in one call, scores an unknown word as `<unk>` and leaves out its spelling.
    Without `cache`, a word is no likelier for having been used in its sentence.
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
        closed: bool = False,
        cache: bool = True,
    ) -> None:
        if (depth is not None and depth < 1) or (threshold is not None and not threshold >= 0):
            raise SettingError(
                "the search would keep no parse",
                "Give a depth of 1 or more, and a threshold of 0 or more",
            )
        obey_forced_instruction_set()
        with input_encoding(encoding):
            model = load_model(os.fsdecode(path), None if words is None else os.fsdecode(words))
        model = model.without_speller() if closed else model
        model = model if cache else model.without_cache()
        self._adopt(model.with_search(depth, threshold), raw)

    def _adopt(self, model: LanguageModel, raw: bool) -> None:
        self._model, self._raw = model, raw
        self._words_of = lru_cache(_CACHED_WORDS)(partial(_words, model, raw))
        self._lines = None
        if isinstance(model, NgramModel) and model.takes_plain_text:
            self._lines = LineScorer(model.trie)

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

    def score(
        self, sentence: str, bos: bool = True, eos: bool = True, *, closed: bool = False
    ) -> float:
        """log10 P(sentence). `bos` conditions on `<s>`, and `eos` includes `</s>`."""
        if self._lines and (total := self._lines.score(sentence, bos, eos)) is not None:
            return total
        chunks = _chunks(self._model, sentence)
        words = list(chain.from_iterable(_by_chunk(self._model, self._raw, chunks)))
        logprobs = score_words(self._scorer(closed), words, bos or _spells_start(chunks)).logprobs
        return math.fsum(logprobs if eos or _spells_end(chunks) else logprobs[:-1]) / LN_10

    def full_scores(
        self, sentence: str, bos: bool = True, eos: bool = True, *, closed: bool = False
    ) -> Iterator[tuple[float, int, bool]]:
        """(log10 probability, n-gram length, is unknown) for each token between spaces, and `</s>`.

        A token's parts are summed, and one that the normaliser drops gives (0.0, 0, False).
        """
        chunks = _chunks(self._model, sentence)
        by_chunk = _by_chunk(self._model, self._raw, chunks)
        words = list(chain.from_iterable(by_chunk))
        logprobs, unknown, orders, _ = score_words(
            self._scorer(closed), words, bos or _spells_start(chunks)
        )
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

    def perplexity(self, sentence: str, *, closed: bool = False) -> float:
        """Over the model's own tokens and `</s>`, as `slm ppl` counts them."""
        tokens = len(_words(self._model, self._raw, sentence)) + 1
        return math.pow(10, -self.score(sentence, closed=closed) / tokens)

    def score_many(
        self,
        sentences: Iterable[str],
        threads: int | None = None,
        *,
        documents: bool = False,
        closed: bool = False,
    ) -> list[float]:
        """`score` for each. Shared prefixes are searched once, by default on every usable core.

        With `documents`, each follows the sentences before it, back to the last blank one.
        """
        model, count, totals = self._scorer(closed), checked_threads(threads), list[float]()
        lines = checked_sentences(sentences)
        if isinstance(model, NgramModel) and self._lines and not documents:
            return self._score_plain(model, iter(lines), count)
        split = (_words(model, self._raw, line) if line.strip() else "" for line in lines)
        reader = DocumentReader(model)
        for block in text_blocks(split):
            scores = model.score_block(block, count)
            scores = reader.rescore(block, scores) if documents else scores
            totals += (math.fsum(each) / LN_10 for each in block.by_sentence(scores.logprobs))
        return totals

    def _score_plain(self, model: NgramModel, lines: Iterator[str], threads: int) -> list[float]:
        def score(some: list[str]) -> list[float]:
            pairs = zip(some, LineScorer(model.trie).score_many(some), strict=True)
            return [self.score(line) if total is None else total for line, total in pairs]

        batches, totals = iter(lambda: list(islice(lines, _LINES_AT_ONCE)), []), list[float]()
        while some := list(islice(batches, _BATCHES_AT_ONCE * threads)):
            totals += chain.from_iterable(map_in_threads(score, some, threads))
        return totals

    def surprisal(
        self,
        sentences: str | Iterable[str],
        documents: bool = False,
        measures: str | Iterable[str] = (),
        *,
        threads: int | None = None,
    ) -> list[dict[str, Any]]:
        """The rows of `slm surprisal`, as `pandas.DataFrame` takes them.

        With `documents`, each sentence follows those before it, back to the last blank one.
        """
        if hasattr(sentences, "columns") or isinstance(documents, str | list | tuple):
            raise TypeError("give one column of sentences, and any measures as measures=[...]")
        lines = sentences.splitlines() if isinstance(sentences, str) else sentences
        names = checked_measures(measures.split(",") if isinstance(measures, str) else measures)
        table = Surprisal(
            self._model, self._raw, checked_threads(threads), names, documents, checks_beam=False
        )

        def stimuli() -> Iterator[Stimulus]:
            document = 0
            for number, line in enumerate(lines):
                chunks = table.split(" ".join(_chunks(self._model, line)))
                document += not chunks
                yield Stimulus(f"sentence {number + 1}", tokens_of(chunks, {}), document)

        columns, rows = table.of_stimuli((), stimuli())
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def parse(self, sentence: str, nbest: int = 1) -> Parses:
        """Up to `nbest` bracketed trees, best first. `nltk.Tree.fromstring` reads each."""
        if (parser := first_parser(self._model)) is None:
            raise SettingError("this model has no parser", "Load one that `slm train` wrote")
        if nbest < 1:
            raise SettingError(f"there cannot be {nbest} parses", "Give 1 or more")
        line = " ".join(_chunks(self._model, sentence))
        words = split_sentence(line, parser.normaliser, parser.tokeniser, self._raw)
        (trees,) = parse_sentences(parser, [words], nbest, False, 1)
        return Parses(parse_of(*tree) for tree in trees)

    def start(self, prefix: str = "", after: State | None = None) -> State:
        """The state after `<s>` and the prefix.

        With `after`, this sentence follows that state's in one document, whose words help it.
        """
        scorer = self._model
        if after is not None:
            scorer = following(self._own(after)._scorer, [after._sentence()])
        state = State(self._model, scorer, scorer.start())
        return state if prefix == "" else self.advance(state, prefix)[0]

    def advance(self, state: State, word: str) -> tuple[State, float]:
        """The state after the word, and the word's log10 probability."""
        model = self._model
        is_plain = self._lines and type(state) is State and state._scorer is model
        if is_plain and (step := self._lines.advance(state._inner, word)):  # type: ignore[union-attr]
            return State(model, model, step[0], (state._words, word)), step[1]
        if word == END:
            return state, self.finish(state)
        scorer, inner, words, total = self._own(state)._scorer, state._inner, state._words, 0.0
        for part in self._words_of(word):
            inner, logprob = scorer.advance(inner, part)
            words, total = (words, part), total + logprob
        return State(self._model, scorer, inner, words), total / LN_10

    def finish(self, state: State) -> float:
        """The log10 probability of `</s>`."""
        return self._own(state)._scorer.finish(state._inner) / LN_10

    def distribution(self, state: State | str) -> NDArray[np.float64]:
        """The probability of each of `vocabulary`, after a state or a prefix."""
        state = self._after(state)
        return state._scorer.distribution(state._inner)

    def next_words(self, state: State | str, top: int | None = None) -> list[tuple[str, float]]:
        """(word, probability) after a state or a prefix, most probable first."""
        if top is not None and top < 0:
            raise SettingError(f"there cannot be {top} words", "Give 1 or more, or None for all")
        state = self._after(state)
        return state._scorer.next_words(state._inner)[: top or None]

    def save(self, path: File) -> None:
        """As ARPA if the name ends in `.arpa` or `.arpa.gz`."""
        path = os.fsdecode(path)
        if not arpa_ending(path):
            check_destination(path)
            save_model(self._model, path)
        elif isinstance(self._model, NgramModel):
            save_arpa(self._model, path)
        else:
            raise SettingError(
                "only an n-gram model can be written as ARPA",
                "End the name in .slm",
                path,
            )

    def _spelling(self, word: str) -> float:
        """That part of its log10 probability."""
        return sum(map(self._model.spelling, self._words_of(word))) / LN_10

    def _scorer(self, closed: bool) -> LanguageModel:
        return self._model.without_speller() if closed else self._model

    def _after(self, state: State | str) -> State:
        return self._own(self.start(state) if isinstance(state, str) else state)

    def _own(self, state: State) -> State:
        if not isinstance(state, State) or state._model is not self._model:
            raise SettingError(
                "this is not a state of this model", "Use one from its own start() or advance()"
            )
        return state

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
    closed: bool = False,
    cache: bool = True,
) -> Model:
    """The same as `Model(path)`."""
    return Model(
        path,
        raw=raw,
        depth=depth,
        threshold=threshold,
        words=words,
        encoding=encoding,
        closed=closed,
        cache=cache,
    )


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
