"""The rows of `slm surprisal`: a token as it was typed, and the measures of its words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, islice
from operator import attrgetter

from slm.data.blocks import blocks
from slm.data.corpus import Corpus, words_by_chunk
from slm.data.text.characters import split_at_spaces
from slm.data.text.vocabulary import UNKNOWN
from slm.io.errors import SettingError
from slm.io.progress import tick
from slm.lm.base import LanguageModel
from slm.tasks.surprisal.diagnostics import Diagnostics
from slm.tasks.surprisal.given_trees import measure_analyses, with_analyses_joined
from slm.tasks.surprisal.measures import (
    OF_NEXT_WORD,
    Documents,
    Measures,
    combined,
    first_parser,
    measure_words,
)
from slm.tasks.surprisal.stimuli import Layout, Stimulus, Token, read_stimuli

Value = str | int | float | None
Table = tuple[list[str], Iterator[list[Value]]]  # the columns and the rows

_COLUMNS = ("sentence_id", "token_id", "token", "surprisal", "unknown", "dropped", "scored_as")
_BEAM_COLUMNS = ("parse_entropy", "syntactic_surprisal", "lexical_surprisal")
_LEAST_WEIGHT = 500  # in a block, of a sentence that holds a copy of its document's past


@dataclass(frozen=True)
class Surprisal:
    model: LanguageModel
    raw: bool
    threads: int
    measures: Sequence[str] = ()
    documents: bool = False
    given_trees: bool = False
    checks_beam: bool = True  # which costs as much as some thousands of words

    def __post_init__(self) -> None:
        if self.given_trees and not first_parser(self.model):
            raise SettingError("this model has no parser", "Leave out --given-trees")

    def of_files(self, corpus: Corpus, layout: Layout) -> Table:
        return self.of_stimuli(*read_stimuli(corpus, layout, self.split))

    def split(self, text: str) -> list[str]:
        return _split_raw(self.model, text) if self.raw else split_at_spaces(text)

    def of_stimuli(self, kept: Sequence[str], stimuli: Iterator[Stimulus]) -> Table:
        """`kept` are the columns that the tokens bring. Warnings follow the last row."""
        columns = [*_COLUMNS, *_BEAM_COLUMNS, *self.measures]
        for name in kept:
            while name in columns:
                name = f"input_{name}"
            columns.append(name)
        stimuli = with_analyses_joined(stimuli) if self.given_trees else stimuli
        return columns, self._rows(kept, stimuli)

    def _rows(self, kept: Sequence[str], stimuli: Iterator[Stimulus]) -> Iterator[list[Value]]:
        model, diagnostics, number = self.model, Diagnostics(self.model, self.raw), 0
        documents = Documents(model) if self.documents else None
        entropy = any(name in OF_NEXT_WORD for name in self.measures)
        least, parser = _LEAST_WEIGHT if documents and entropy else 0, first_parser(model)
        runs = enumerate(groupby(stimuli, attrgetter("document")))
        numbered = ((at, each) for at, (_, run) in runs for each in run)
        for block in blocks(numbered, lambda entry: max(least, len(entry[1].tokens))):
            numbers, own = zip(*block, strict=True)
            by_token = [_words_by_token(model, stimulus, self.raw) for stimulus in own]
            sentences = [list(chain.from_iterable(words)) for words in by_token]
            if self.given_trees and parser:
                measures = list(map(partial(measure_analyses, model, parser), own, sentences))
            else:
                measures = measure_words(
                    model, sentences, entropy, self.threads, documents, numbers
                )
            for at, stimulus in enumerate(own):
                if stimulus.is_context:
                    continue
                number += 1
                tick(f"{number:,} sentences scored")
                diagnostics.note_sentence(stimulus.place, " ".join(stimulus.chunks), sentences[at])
                rows = self._token_rows(stimulus, by_token[at], iter(measures[at]), diagnostics)
                for token, row in zip(stimulus.tokens, rows, strict=True):
                    for cells in token.rows:
                        yield [number, *row, *(cells.get(name, "") for name in kept)]
        diagnostics.report()
        if parser and self.checks_beam and not self.given_trees:
            diagnostics.report_unsettled(parser, self.threads)

    def _token_rows(
        self,
        stimulus: Stimulus,
        by_token: list[list[str]],
        parts: Iterator[Measures],
        diagnostics: Diagnostics,
    ) -> Iterator[list[Value]]:
        values = attrgetter(*_BEAM_COLUMNS, *self.measures)
        last, whole = None, None  # the latest token that has words, and their measures
        for position, (token, words) in enumerate(zip(stimulus.tokens, by_token, strict=True), 1):
            row: list[Value] = [position, token.typed]
            if words:
                own = list(islice(parts, len(words)))
                last, whole, pairs = token, combined(own), zip(words, own, strict=True)
                scored_as = " ".join([UNKNOWN if part.unknown else word for word, part in pairs])
                yield [*row, whole.surprisal, int(whole.unknown), 0, scored_as, *values(whole)]
            elif last and whole and not stimulus.trees and self._has_words_alone(token):
                # So it is the rest of a word that holds spaces.
                text = f"{last.typed} {token.typed}"
                diagnostics.note_joined(stimulus.place, text, last.rows is not token.rows)
                yield [*row, 0.0, int(whole.unknown), 0, "", *values(whole.unchanged())]
            else:
                yield [*row, None, 0, 1, "", *[None] * (len(_BEAM_COLUMNS) + len(self.measures))]

    def _has_words_alone(self, token: Token) -> bool:
        model = self.model
        return self.raw and any(words_by_chunk(token.chunks, model.normaliser, model.tokeniser))


def _split_raw(model: LanguageModel, text: str) -> list[str]:
    """In raw text, a no-break space is only a space, unless it stands inside a known word."""
    if text.isprintable():
        return split_at_spaces(text)
    chunks = []
    for chunk in split_at_spaces(text):
        parts, whole = chunk.split(), chunk.strip()
        chunks += [whole] if parts[1:] and _has_spaced_word(model, whole) else parts
    return chunks


def _has_spaced_word(model: LanguageModel, chunk: str) -> bool:
    (words,) = words_by_chunk([chunk], model.normaliser, model.tokeniser)
    spaced = [word for word in words if word.split()[1:]]
    # A tokeniser has parted all but its treebank's words already.
    return bool(spaced) if model.tokeniser else any(map(model.knows, spaced))


def _words_by_token(model: LanguageModel, stimulus: Stimulus, raw: bool) -> list[list[str]]:
    tokeniser = model.tokeniser if raw and not stimulus.trees else None
    by_chunk = iter(words_by_chunk(stimulus.chunks, model.normaliser, tokeniser))
    return [
        list(chain.from_iterable(islice(by_chunk, len(token.chunks)))) for token in stimulus.tokens
    ]
