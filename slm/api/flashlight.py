"""An adapter for flashlight's decoders, which torchaudio's `ctc_decoder` uses."""

from collections.abc import Sequence
from typing import Any

from slm.api.model import Model, State
from slm.io.resources import check_installed
from slm.lm.ngram.backoff import LN_10
from slm.tasks.rescoring.hotwords import Hotwords, Phrases, Words, key_of


def flashlight_lm(
    model: Model, words: Sequence[str], *, hotwords: Phrases = (), hotword_weight: float = 6.0
) -> Any:
    """The `lm` of a lexicon decoder. `words` are its word dictionary's, in order.

    Scores are log10, as its KenLM's. A hot word's probability is multiplied by exp(hotword_weight).
    """
    check_installed("flashlight", "flashlight_lm", "flashlight-text")
    from flashlight.lib.text.decoder import LM, LMState

    boosts = Hotwords.of(hotwords, hotword_weight / LN_10)
    hot = boosts.words

    class Adapter(LM):  # type: ignore[misc]
        def __init__(self) -> None:
            LM.__init__(self)
            # By the decoder's state: ours, any hot phrase begun, and the last word's score.
            self._states: dict[Any, tuple[State, Words, float]] = {}

        def start(self, start_with_nothing: bool) -> Any:
            self._states = {(root := LMState()): (model.start(), (), 0.0)}
            return root

        def score(self, state: Any, index: int) -> tuple[Any, float]:
            if (child := state.child(index)) not in self._states:
                own, begun, _ = self._states[state]
                own, logprob10 = model.advance(own, words[index])
                begun, boost = boosts.advance(begun, words[index])
                if hot and key_of(words[index]) in hot:  # the user has given its spelling
                    logprob10 -= model._spelling(words[index])
                self._states[child] = own, begun, logprob10 + boost
            return child, self._states[child][2]

        def finish(self, state: Any) -> tuple[Any, float]:
            return state.child(-1), model.finish(self._states[state][0])

    return Adapter()
