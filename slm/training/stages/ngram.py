"""Counts a Kneser-Ney n-gram of the running text, and adds it to the model."""

from slm.data.blocks import TextBlock
from slm.data.text.vocabulary import END_ID, closed_ids
from slm.lm.base import LanguageModel
from slm.lm.mixture import Ensemble
from slm.training.ngrams import Resources, train_ngram
from slm.training.resolve import RunSettings
from slm.training.stage import Run, Stage

_MOST_WORDS_UNPRUNED = 3_000_000  # so that the n-gram is not most of the file


class CountNgram(Stage[LanguageModel]):
    name = "ngram"

    def describe(self, settings: RunSettings) -> str:
        return f"a {settings.on_text.ngram_order}-gram of {settings.text_words:,} words"

    def run(self, model: LanguageModel, run: Run) -> LanguageModel:
        order, symbols = run.settings.on_text.ngram_order, model.vocabulary.symbols
        words, least = (
            list(symbols[END_ID:]),
            round((run.text.words // _MOST_WORDS_UNPRUNED) ** 0.5),
        )
        ngram = train_ngram(
            (
                TextBlock(words, closed_ids(x.read(), len(symbols)) - END_ID)
                for x in run.text.shards
            ),
            order,
            vocabulary=model.vocabulary,
            normaliser=model.normaliser,
            tokeniser=model.tokeniser,
            prune=[0, 0, least][:order],
            resources=Resources(
                threads=run.thread_pool.size, folder=str(run.text.shards[0].path.parent)
            ),
            warns=False,
        )
        return Ensemble([*(model.members or [model]), ngram])
