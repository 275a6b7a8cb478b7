"""Trains a speller on the distinct words of the training data."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from slm.data.text.vocabulary import UNKNOWN, Vocabulary
from slm.lm.base import LanguageModel
from slm.lm.speller import BYTES, SpellerModel, spelled_out, spelling_logprobs
from slm.training.ngrams import train_ngram
from slm.training.resolve import RunSettings
from slm.training.stage import Run, Stage

_ORDER = 6
_MOST_WORDS = 50_000  # each adds about 200 bytes to the model
_LONGEST_WORD = 50
_LEAST_NEW_SHARE = 0.01  # a toy language's speller knows little but its few words


class TrainSpeller(Stage[LanguageModel]):
    name = "speller"

    def describe(self, settings: RunSettings) -> str:
        return f"a {_ORDER}-gram of the characters of distinct words"

    def run(self, model: LanguageModel, run: Run) -> LanguageModel:
        inputs = run.inputs
        counts = inputs.treebank.word_counts() if inputs.treebank else Counter()
        counts.update(+Counter(inputs.spool.word_counts(inputs.set_aside)) if inputs.spool else ())
        return with_speller(model, counts)


def with_speller(model: LanguageModel, counts: Mapping[str, int]) -> SpellerModel:
    """It learns from each word once, since new words are like the rare ones."""
    known = model.vocabulary.words
    ranked = Vocabulary.most_frequent(counts, len(known) + _MOST_WORDS).words
    words = list(dict.fromkeys([*ranked, *known]))
    # If there are too many, the commonest known words go first.
    words = words[max(0, min(len(ranked) - _MOST_WORDS, len(known) - _MOST_WORDS // 4)) :]
    words = [word[:_LONGEST_WORD] for word in words[:_MOST_WORDS]] or [UNKNOWN]
    # A character that comes once is spelled as bytes, which teaches how often those come.
    seen = Counter(character for word in words for character in word)
    alphabet = Vocabulary([*sorted(each for each in seen if seen[each] > 1), *BYTES])
    text = [spelled_out(words, alphabet)]
    characters = train_ngram(text, _ORDER, vocabulary=alphabet, warns=False)
    taken = np.exp(spelling_logprobs(characters, ["", *model.vocabulary.words])).sum()
    return SpellerModel(model, characters, max(_LEAST_NEW_SHARE, 1 - float(taken)))
