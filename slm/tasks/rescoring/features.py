"""The features that have names: hot words, word features, and the decoder's columns."""

import math
from collections.abc import Iterable
from functools import lru_cache

from slm.data.blocks import TextBlock
from slm.data.text.characters import split_at_spaces
from slm.io.errors import InputError
from slm.lm.mixture import simple_members
from slm.lm.ngram.kenlm_binary import KenlmModel
from slm.lm.ngram.model import NgramModel
from slm.tasks.rescoring.hotwords import Hotwords
from slm.tasks.rescoring.nbest import NBest
from slm.tasks.rescoring.scorer import Scorer
from slm.tasks.rescoring.weights import HOTWORDS, Weights
from slm.tasks.wer.subwords import joined

# A decoder has learned word frequencies and spellings of its own, and pays by the letter or piece.
# With these, tuning can avoid counting such things twice.
WORD_FEATURES = ("characters", "tokens", "spelling", "unigram")
_CACHED_WORDS = 20_000


class WordFeatures:
    """Sums over a hypothesis's words, each taken alone."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self._first_model = scorer, simple_members(scorer.model)[0]
        self._of_word = lru_cache(_CACHED_WORDS)(self._measure)

    def of(self, text: str, name: str) -> float:
        at = WORD_FEATURES.index(name)
        return sum(self._of_word(word)[at] for word in split_at_spaces(joined(text)))

    def _measure(self, word: str) -> tuple[float, ...]:
        tokens = self._scorer.tokens(word)
        spelling = sum(map(self._scorer.model.spelling, tokens))
        return len(word), len(tokens), spelling, sum(map(self._unigram, tokens))

    def _unigram(self, token: str) -> float:
        """Up to a constant. A network's words are in order of frequency, so Zipf's law gives it."""
        model = self._first_model
        if isinstance(model, NgramModel | KenlmModel):
            return float(model.score_block(TextBlock.of([[token]]), 1, bos=False).logprobs[0])
        vocabulary = model.vocabulary
        return -math.log(vocabulary.ids([token])[0] if token in vocabulary else vocabulary.size)


def features_to_tune(scorer: Scorer, given: Weights) -> list[str]:
    """Empty if the model has no speller, or the user gave a weight that they would offset."""
    offset = given.lm_weights[0], given.unknown_penalties[0], given.word_penalty
    if not (scorer.model.has_speller and all(map(math.isnan, offset))):
        return []
    return [name for name in WORD_FEATURES if name != "tokens" or scorer.model.tokeniser]


def named_features(
    nbest: NBest, names: Iterable[str], hotwords: Hotwords | None, words: WordFeatures
) -> list[list[float]]:
    """A column for each name."""

    def column(name: str) -> list[float]:
        if name == HOTWORDS:
            return [hotwords.count(text) if hotwords else 0.0 for text in nbest.texts]
        if name in WORD_FEATURES:
            return [words.of(text, name) for text in nbest.texts]
        try:
            return [each.columns[name] for each in nbest.hypotheses]
        except KeyError:
            raise InputError(
                f"a hypothesis of {nbest.id!r} lacks the score {name!r}, which has a weight",
                "Give it to each. Those to weigh are: "
                + ", ".join([*nbest.columns, *WORD_FEATURES]),
                nbest.path,
                nbest.line,
            ) from None

    return list(map(column, names))
