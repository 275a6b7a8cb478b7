"""A KenLM binary, through the kenlm package."""

import os
import re
import sys
import unicodedata
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from slm._core.arrays import Doubles
from slm.data.blocks import TextBlock
from slm.data.text.normaliser import AS_TYPED
from slm.data.text.vocabulary import END, RESERVED, UNKNOWN, Vocabulary
from slm.io.errors import InputError, ModelFileError, warn
from slm.io.resources import install_command
from slm.lm.base import OutsideModel, Scores
from slm.lm.ngram.arpa_reader import UNLISTED_UNKNOWN_LOGPROB10
from slm.lm.ngram.backoff import LN_10

MAGIC = b"mmap lm "
_LEAST_MASS = 0.99
# The package's messages start with its own source file and function.
_SOURCE_PLACE = re.compile(r"^.*? threw \w+( because `.*?')?\. ")


class KenlmModel(OutsideModel):
    """`words` may hold any others too. They give it a `vocabulary`, and change no score."""

    keeps_spellings = True  # it may, and it cannot list its words to show otherwise

    def __init__(self, path: str | os.PathLike[str], words: Iterable[str] | None = None) -> None:
        self.path, self._name = str(Path(path).resolve()), path
        self.normaliser, self.tokeniser = AS_TYPED, None
        self._model, self._new_state = _load(path)
        self.order: int = self._model.order
        self.has_unknown = self._logprobs10(None, [UNKNOWN])[0] > UNLISTED_UNKNOWN_LOGPROB10
        self._vocabulary = None
        if words is not None:
            spellings = dict.fromkeys(map(self._spelling, words))
            self._vocabulary = Vocabulary(list(filter(self.knows, spellings)))

    @property
    def vocabulary(self) -> Vocabulary:  # type: ignore[override]
        if self._vocabulary is None:
            raise InputError(
                "a KenLM binary cannot list its words, and they are needed here",
                "List them with --words FILE (`words=` in Python), or use the ARPA file",
                self._name,
            )
        return self._vocabulary

    @property
    def has_words(self) -> bool:
        return self._vocabulary is not None

    def warn_of_missing_words(self) -> None:
        mass = self.distribution(None).sum()
        if mass < _LEAST_MASS:
            warn(
                f"the listed words have only {mass:.1%} of its unigram probability, so the "
                "list seems incomplete, and next-word probabilities will sum to less than 1.",
                self._name,
            )

    @property
    def method(self) -> str:
        return f"order:{self.order}"

    @property
    def signature(self) -> str:
        if self.has_words:
            return super().signature
        return f"vocab:unlisted|norm:{self.normaliser.name}|{self.method}|eos:yes"

    def knows(self, word: str) -> bool:
        return self._spelling(word) != UNKNOWN

    def _spelling(self, word: str) -> str:
        """The word as it is spelled, or else with accents composed, or else `<unk>`."""
        if word not in RESERVED and "\0" not in word:
            for spelling in (word, unicodedata.normalize("NFC", word)):
                if spelling in self._model:
                    return spelling
        return UNKNOWN

    def prepare(self, threads: int) -> None:
        """Loading has done it all."""

    def start(self, bos: bool = True) -> Any:
        state = self._new_state()
        (self._model.BeginSentenceWrite if bos else self._model.NullContextWrite)(state)
        return state

    def step(self, state: Any, word: str) -> tuple[Any, tuple[float, int, bool]]:
        """The next state, and the package's own full score."""
        score = self._model.BaseFullScore(state, word, after := self._new_state())
        return after, (score.log_prob, score.ngram_length, score.oov)

    def advance(self, state: Any, word: str) -> tuple[Any, float]:
        after = self._new_state()
        logprob10 = self._model.BaseScore(state, self._spelling(word), after)
        return after, LN_10 * logprob10

    def finish(self, state: Any) -> float:
        return LN_10 * self._logprobs10(state, [END])[0]

    def distribution(self, state: Any) -> Doubles:
        logprobs10 = self._logprobs10(state, (END, UNKNOWN, *self.vocabulary.words))
        probabilities: Doubles = 10 ** np.array(logprobs10)
        return probabilities

    def score_block(self, block: TextBlock, threads: int, bos: bool = True) -> Scores:
        """On one thread, since the package keeps the interpreter's lock. `bos` reads `<s>`."""
        known = list(map(self._spelling, block.words))
        lines = map(" ".join, TextBlock(known, block.tokens).sentences())
        scores = [score for line in lines for score in self._model.full_scores(line, bos=bos)]
        logprobs10, orders, unknown = np.array(scores, np.float64).reshape(-1, 3).T
        return Scores(LN_10 * logprobs10, unknown > 0, orders.astype(np.int32))

    def _logprobs10(self, state: Any, words: Iterable[str]) -> list[float]:
        """The state None has no context."""
        if state is None:
            state = self._new_state()
            self._model.NullContextWrite(state)
        score, scratch = self._model.BaseScore, self._new_state()
        return [score(state, word, scratch) for word in words]


def _package() -> Any:
    """The real one, though a program may have put slm's own under its name."""
    if getattr(stand_in := sys.modules.get("kenlm"), "__name__", "") != "slm.kenlm":
        return import_module("kenlm")
    del sys.modules["kenlm"]
    try:
        return import_module("kenlm")
    finally:
        sys.modules["kenlm"] = stand_in  # type: ignore[assignment]


def _load(path: str | os.PathLike[str]) -> tuple[Any, Any]:
    """The package's model, and its class of states."""
    try:
        kenlm = _package()
    except ImportError:
        raise ModelFileError(
            "this is a KenLM binary, which needs the kenlm package",
            f"Use the ARPA file, or on Python 3.12 or older run `{install_command('kenlm')}`",
            path,
        ) from None
    config = kenlm.Config()
    config.show_progress = False
    try:
        return kenlm.Model(os.fsencode(path), config), kenlm.State
    except (OSError, UnicodeError) as error:
        message = " ".join(str(error.__cause__ or error).split())
        reason = _SOURCE_PLACE.sub("", message).rstrip(".")
        raise ModelFileError(
            f"kenlm cannot load this binary ({reason})",
            "Build it again with build_binary, or use the ARPA file",
            path,
        ) from None
