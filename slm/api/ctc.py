"""An adapter for pyctcdecode. The decoder only calls its methods, so nothing of it is imported."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from slm.api.model import Model, State
from slm.data.text.conventions import ESCAPED, fold
from slm.io import composed
from slm.lm.ngram.backoff import LN_10
from slm.tasks.rescoring.hotwords import Hotwords, Phrases, key_of

# Past this many letters, pyctcdecode's own models raise an unknown word's penalty in proportion.
_TYPICAL_LETTERS = 6
# After a mark, a listed word may be split otherwise than alone, so more than one is tried.
_COMPLETIONS_TRIED = 4


class PyctcdecodeModel:
    """The `language_model` of a `pyctcdecode.BeamSearchDecoderCTC`.

    A word scores alpha · ln P + beta. `unk_score_offset` is added to the log10 P of a word that
    the model or `unigrams` lacks, and to the score of a partial word that begins no other word.
    It stands for the word's spelling, as with KenLM, so the model's own speller is not used.
    A word of `hotwords` gets no such offset, and its ln P rises by `hotword_weight`.
    """

    def __init__(
        self,
        model: Model,
        unigrams: Iterable[str] | None = None,
        alpha: float = 0.5,
        beta: float = 1.5,
        unk_score_offset: float = -10.0,
        *,
        hotwords: Phrases = (),
        hotword_weight: float = 6.0,
    ) -> None:
        self._hotwords = Hotwords.of(hotwords, hotword_weight)
        self._hot = sorted(self._hotwords.words)
        self.alpha, self.beta, self.unk_score_offset = alpha, beta, unk_score_offset
        self._model = model
        self._normaliser = model._model.normaliser
        self._unigrams: set[str] | None = None
        if unigrams is not None:
            known = [word for word in unigrams if word in model]
            self._unigrams = {*known, *map(self._spelling, known)}
        words = model.vocabulary[2:] if self._unigrams is None else self._unigrams
        unescaped = (ESCAPED.sub(r"\1", word) for word in words if "\\" in word)
        self._words = sorted(chain(words, unescaped))
        # What a tokeniser cuts inside a run of letters: did|n't, can|not.
        conventions = model._model.tokeniser.to_json() if model._model.tokeniser else {}
        self._endings = [*conventions.get("clitics", ()), *conventions.get("seamless", ())]
        self._longest = max(map(len, chain(self._words, self._endings)), default=0)

    @property
    def order(self) -> int:
        return self._model.order

    def get_start_state(self) -> State:
        return self._model.start()

    def score(
        self, prev_state: State, word: str, is_last_word: bool = False
    ) -> tuple[float, State]:
        """The last word may be empty. It is then no word, and earns no beta."""
        state, logprob10 = self._model.advance(prev_state, word)
        logprob10 -= self._model._spelling(word)
        # As in pyctcdecode, a list with none of the model's words rules no word out.
        is_known = self._knows(word) if self._unigrams else word in self._model
        if self._hot:
            begun, boost = self._hotwords.advance(prev_state._begun, word)
            state, logprob10 = state._having_begun(begun), logprob10 + boost / LN_10
            is_known |= self._starts_hot_word(word, whole=True)
        if self._normaliser.token(word) and not is_known:
            logprob10 += self.unk_score_offset
        if is_last_word:
            logprob10 += self._model.finish(state)
        return self.alpha * LN_10 * logprob10 + (self.beta if word else 0), state

    def score_partial_token(self, partial_token: str) -> float:
        if self._hot and self._starts_hot_word(partial_token):
            return 0.0
        if self._continuations(partial_token) or any(
            self._knows(partial_token + rest) for rest in self._likely_rests(partial_token)
        ):
            return 0.0
        return self.unk_score_offset * max(1, len(partial_token) / _TYPICAL_LETTERS)

    def _starts_hot_word(self, text: str, whole: bool = False) -> bool:
        start = key_of(text)
        at = bisect_left(self._hot, start)
        return any(x == start if whole else x.startswith(start) for x in self._hot[at : at + 1])

    def _knows(self, word: str) -> bool:
        if word not in self._model:
            return False
        if self._unigrams is None or self._spelling(word) in self._unigrams:
            return True
        return self._unigrams.issuperset(self._model._words_of(word))

    def _spelling(self, start: str) -> str:
        """Normalised as the start of a longer word, which is no number and no punctuation."""
        return (self._normaliser.token(f"{composed(start)}x") or "")[:-1]

    def _continuations(self, start: str) -> list[str]:
        """What the first few listed words with this start have after it."""
        spelling = self._spelling(start)
        at = bisect_left(self._words, spelling)
        nearest = self._words[at : at + _COMPLETIONS_TRIED]
        return [word[len(spelling) :] for word in nearest if word.startswith(spelling)]

    def _likely_rests(self, start: str) -> Iterator[str]:
        """A word may be several of the model's, or a number, or have marks that are dropped."""
        yield from ("", "0")
        for cut in range(max(0, len(start) - self._longest), len(start) + 1):
            yield from self._continuations(start[cut:])
            tail = fold(start[cut:])
            yield from (each[len(tail) :] for each in self._endings if each.startswith(tail))

    def reset_params(self, **params: Any) -> None:
        for name in ("alpha", "beta", "unk_score_offset"):
            if params.get(name) is not None:
                setattr(self, name, float(params[name]))
