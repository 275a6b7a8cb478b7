"""An adapter for pyctcdecode. The decoder only calls its methods, so nothing of it is imported."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import Any

from slm.api.model import Model, State
from slm.lm.ngram.backoff import LN_10

# Past this many letters, pyctcdecode's own models raise an unknown word's penalty in proportion.
_TYPICAL_LETTERS = 6
_LONGEST_CLITIC = 3


class PyctcdecodeModel:
    """The `language_model` of a `pyctcdecode.BeamSearchDecoderCTC`.

    A word scores alpha · ln P + beta. `unk_score_offset` is added to an unknown word's log10 P, and
    to the score of a partial word that begins none of `unigrams` (by default, the vocabulary).
    """

    def __init__(
        self,
        model: Model,
        unigrams: Iterable[str] | None = None,
        alpha: float = 0.5,
        beta: float = 1.5,
        unk_score_offset: float = -10.0,
    ) -> None:
        self.alpha, self.beta, self.unk_score_offset = alpha, beta, unk_score_offset
        self._model = model
        self._normaliser = model._model.normaliser
        words = model.vocabulary[2:] if unigrams is None else self._normaliser.tokens(unigrams)
        self._words = sorted(words)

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
        if self._normaliser.token(word) and word not in self._model:
            logprob10 += self.unk_score_offset
        if is_last_word:
            logprob10 += self._model.finish(state)
        return self.alpha * LN_10 * logprob10 + (self.beta if word else 0), state

    def score_partial_token(self, partial_token: str) -> float:
        # With a letter after it, an N is not taken for the symbol of a number.
        spelling = (self._normaliser.token(f"{partial_token}x") or "")[:-1]
        if self._begins_a_word(spelling) or self._begins_a_contraction(spelling):
            return 0.0
        return self.unk_score_offset * max(1, len(partial_token) / _TYPICAL_LETTERS)

    def _begins_a_word(self, spelling: str) -> bool:
        at = bisect_left(self._words, spelling)
        return at < len(self._words) and self._words[at].startswith(spelling)

    def _begins_a_contraction(self, spelling: str) -> bool:
        """`didn` may become `didn't`, which a treebank's vocabulary has as `did` and `n't`."""
        for cut in range(max(1, len(spelling) - _LONGEST_CLITIC), len(spelling)):
            stem, ending = spelling[:cut], spelling[cut:]
            if (
                self._begins_a_word(ending if "'" in ending else f"{ending}'")
                and stem in self._model
            ):
                return True
        return False

    def reset_params(self, **params: Any) -> None:
        for name in ("alpha", "beta", "unk_score_offset"):
            if params.get(name) is not None:
                setattr(self, name, float(params[name]))
