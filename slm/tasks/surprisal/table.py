"""The table of surprisals: a row for each token as it was typed."""

from collections.abc import Iterator
from itertools import chain, islice

from slm.data.blocks import blocks
from slm.data.corpus import words_by_chunk
from slm.lm.base import LanguageModel
from slm.tasks.surprisal.losses import Losses
from slm.tasks.surprisal.measures import Measures, combined, measure_words
from slm.tasks.surprisal.reading import Stimuli
from slm.tasks.surprisal.stimulus import Spacing, Stimulus

Value = str | int | float | None

_FIRST_COLUMNS = (
    "sentence_id",
    "token_id",
    "token",
    "surprisal",
    "unknown",
    "dropped",
    "scored_as",
)
_BEAM_COLUMNS = ("parse_entropy", "syntactic_surprisal", "lexical_surprisal")


def spacing_for(model: LanguageModel, raw: bool) -> Spacing:
    def has_spaced_word(chunk: str) -> bool:
        (words,) = words_by_chunk([chunk], model.normaliser, model.tokeniser)
        spaced = [word for word in words if word.split()[1:]]
        # A tokeniser has parted all but its treebank's words already.
        return bool(spaced) if model.tokeniser else any(map(model.knows, spaced))

    return Spacing(raw, has_spaced_word)


class SurprisalTable:
    def __init__(self, model: LanguageModel, stimuli: Stimuli, next_entropy: bool) -> None:
        self._model, self._stimuli, self._next_entropy = model, stimuli, next_entropy
        self._measured = [*_BEAM_COLUMNS, *["next_entropy"] * next_entropy]
        self.columns = [*_FIRST_COLUMNS, *self._measured]
        for name in stimuli.columns:
            while name in self.columns:
                name = f"input_{name}"
            self.columns.append(name)

    def rows(self, threads: int) -> Iterator[list[Value]]:
        """Streams them, and at the end warns of what the model could not see."""
        losses = Losses(self._model)
        numbered = enumerate(self._stimuli.sentences, 1)
        for block in blocks(numbered, lambda entry: len(entry[1].tokens)):
            by_token = [self._words_by_token(stimulus) for _, stimulus in block]
            sentences = [list(chain.from_iterable(words)) for words in by_token]
            measures = measure_words(self._model, sentences, self._next_entropy, threads)
            for at, (number, stimulus) in enumerate(block):
                losses.note_sentence(stimulus.place, " ".join(stimulus.chunks), sentences[at])
                yield from self._sentence_rows(number, stimulus, by_token[at], iter(measures[at]))
        losses.report()

    def _words_by_token(self, stimulus: Stimulus) -> list[list[str]]:
        tokeniser = self._model.tokeniser if stimulus.raw else None
        by_chunk = iter(words_by_chunk(stimulus.chunks, self._model.normaliser, tokeniser))
        return [
            list(chain.from_iterable(islice(by_chunk, len(token.chunks))))
            for token in stimulus.tokens
        ]

    def _sentence_rows(
        self, number: int, stimulus: Stimulus, by_token: list[list[str]], parts: Iterator[Measures]
    ) -> Iterator[list[Value]]:
        for position, (token, words) in enumerate(zip(stimulus.tokens, by_token, strict=True), 1):
            row: list[Value] = [number, position, token.typed]
            if words:
                whole = combined(list(islice(parts, len(words))))
                row += [whole.surprisal, int(whole.unknown), 0, " ".join(words)]
                row += [getattr(whole, name) for name in self._measured]
            else:
                row += [None, 0, 1, "", *[None] * len(self._measured)]
            for cells in token.rows:
                yield [*row, *(cells.get(name, "") for name in self._stimuli.columns)]
