"""Each word's surprisal, what the beam of parses says about it, and the table of both, in bits."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, groupby, islice
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from slm._core.arrays import Doubles
from slm._core.machine import map_in_threads
from slm._core.search import Beam
from slm.data.blocks import TextBlock, blocks
from slm.data.corpus import Corpus, words_by_chunk
from slm.data.text.characters import split_at_spaces
from slm.data.text.vocabulary import UNKNOWN
from slm.io.progress import tick
from slm.lm.base import LanguageModel
from slm.lm.documents import DocumentReader, following
from slm.lm.mixture import simple_members
from slm.lm.structured import StructuredModel, parser_of
from slm.tasks.surprisal.diagnostics import Diagnostics
from slm.tasks.surprisal.stimuli import Layout, Stimulus, Token, read_stimuli

LN_2 = math.log(2)

Value = str | int | float | None

_COLUMNS = ("sentence_id", "token_id", "token", "surprisal", "unknown", "dropped", "scored_as")
_BEAM_COLUMNS = ("parse_entropy", "syntactic_surprisal", "lexical_surprisal")
_LEAST_WEIGHT = 500  # in a block, of a sentence that holds a copy of its document's past


class Measures(NamedTuple):
    """Of a word, or of several together. What a model cannot give is None."""

    surprisal: float
    unknown: bool
    parse_entropy: float | None = None  # after the word
    syntactic_surprisal: float | None = None
    next_entropy: float | None = None  # of the word after this one

    @property
    def lexical_surprisal(self) -> float | None:
        if self.syntactic_surprisal is None:
            return None
        return self.surprisal - self.syntactic_surprisal


def combined(parts: Sequence[Measures]) -> Measures:
    """Surprisals add up, and entropies are those after the last part."""
    syntactic = [part.syntactic_surprisal for part in parts]
    return parts[-1]._replace(
        surprisal=sum(part.surprisal for part in parts),
        unknown=any(part.unknown for part in parts),
        syntactic_surprisal=None if None in syntactic else math.fsum(filter(None, syntactic)),
    )


class Documents:
    """What earlier sentences have left, block after block."""

    def __init__(self, model: LanguageModel) -> None:
        self.reader = DocumentReader(model)
        self._model = self._next = model
        self._number = -1

    def model_of(self, words: Sequence[str], number: int) -> LanguageModel:
        """The model that predicts this sentence of that document. Moves on past the sentence."""
        model = self._next if number == self._number else self._model
        self._next, self._number = following(model, [words]), number
        return model


def surprisal_table(
    model: LanguageModel,
    corpus: Corpus,
    layout: Layout,
    raw: bool,
    next_entropy: bool,
    threads: int,
) -> tuple[list[str], Iterator[list[Value]]]:
    """The columns, and a row for each token as it was typed. Warnings follow the last row."""
    split = partial(_split_raw, model) if raw else split_at_spaces
    kept, stimuli = read_stimuli(corpus, layout, split)
    measured = [*_BEAM_COLUMNS, *["next_entropy"] * next_entropy]
    columns = [*_COLUMNS, *measured]
    for name in kept:
        while name in columns:
            name = f"input_{name}"
        columns.append(name)

    diagnostics = Diagnostics(model, raw)

    def has_words_alone(token: Token) -> bool:
        return raw and any(words_by_chunk(token.chunks, model.normaliser, model.tokeniser))

    def sentence_rows(
        number: int, stimulus: Stimulus, by_token: list[list[str]], parts: Iterator[Measures]
    ) -> Iterator[list[Value]]:
        last, whole = None, None  # the latest token that has words, and their measures
        for position, (token, words) in enumerate(zip(stimulus.tokens, by_token, strict=True), 1):
            row: list[Value] = [number, position, token.typed]
            if words:
                own = list(islice(parts, len(words)))
                last, whole, pairs = token, combined(own), zip(words, own, strict=True)
                scored_as = " ".join(UNKNOWN if part.unknown else word for word, part in pairs)
                row += [whole.surprisal, int(whole.unknown), 0, scored_as]
                row += [getattr(whole, name) for name in measured]
            elif last and whole and not stimulus.is_tree and has_words_alone(token):
                # So it is the rest of a word that holds spaces.
                text = f"{last.typed} {token.typed}"
                diagnostics.note_joined(stimulus.place, text, last.rows is not token.rows)
                shift = None if whole.syntactic_surprisal is None else 0.0
                rest = whole._replace(surprisal=0.0, syntactic_surprisal=shift)
                row += [0.0, int(whole.unknown), 0, "", *(getattr(rest, x) for x in measured)]
            else:
                row += [None, 0, 1, "", *[None] * len(measured)]
            for cells in token.rows:
                yield [*row, *(cells.get(name, "") for name in kept)]

    def rows() -> Iterator[list[Value]]:
        documents = Documents(model) if layout.documents else None
        least = _LEAST_WEIGHT if documents and next_entropy else 0
        runs = enumerate(groupby(stimuli, attrgetter("document")))
        numbered = enumerate(((at, each) for at, (_, run) in runs for each in run), 1)
        for block in blocks(numbered, lambda entry: max(least, len(entry[1][1].tokens))):
            by_token = [_words_by_token(model, stimulus, raw) for _, (_, stimulus) in block]
            sentences = [list(chain.from_iterable(words)) for words in by_token]
            numbers = [document for _, (document, _) in block]
            measures = measure_words(model, sentences, next_entropy, threads, documents, numbers)
            for at, (number, (_, stimulus)) in enumerate(block):
                tick(f"{number:,} sentences scored")
                diagnostics.note_sentence(stimulus.place, " ".join(stimulus.chunks), sentences[at])
                yield from sentence_rows(number, stimulus, by_token[at], iter(measures[at]))
        diagnostics.report()

    return columns, rows()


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
    tokeniser = model.tokeniser if raw and not stimulus.is_tree else None
    by_chunk = iter(words_by_chunk(stimulus.chunks, model.normaliser, tokeniser))
    return [
        list(chain.from_iterable(islice(by_chunk, len(token.chunks)))) for token in stimulus.tokens
    ]


def measure_words(
    model: LanguageModel,
    sentences: Sequence[Sequence[str]],
    next_entropy: bool,
    threads: int,
    documents: Documents | None = None,
    numbers: Sequence[int] = (),
) -> list[list[Measures]]:
    """`numbers` are of the sentences' documents. A mixture's beam is that of its first parser."""
    block = TextBlock.of(sentences)
    scores = model.score_block(block, threads)
    predictors = [model] * len(sentences)
    if documents:
        block.documents = np.array(numbers, np.int64)
        scores = documents.reader.rescore(block, scores)
        if next_entropy:
            predictors = list(map(documents.model_of, sentences, numbers))
    bits = block.by_sentence(0 - scores.logprobs / LN_2)
    unknown = block.by_sentence(scores.unknown)
    parsers = list(filter(None, map(parser_of, simple_members(model))))

    def measure(number: int) -> list[Measures]:
        words = sentences[number]
        columns = [bits[number].tolist(), unknown[number].tolist()]
        nothing = [None] * len(words)
        columns += _beam_measures(parsers[0], words) if parsers else (nothing, nothing)
        columns.append(_next_entropies(predictors[number], words) if next_entropy else nothing)
        return list(map(Measures, *columns))

    return map_in_threads(measure, range(len(sentences)), threads)


def entropy_bits(probabilities: Doubles) -> float:
    possible = probabilities[probabilities > 0]
    return max(0.0, -float(np.sum(possible * np.log2(possible))))


def _beam_measures(model: StructuredModel, words: Sequence[str]) -> tuple[list[float], list[float]]:
    state, entropies, shifts = model.start(), [], []
    for word in words:
        shifts.append(_shift_bits(model, state, word))
        state, _ = model.advance(state, word)
        entropies.append(entropy_bits(np.exp(state.log_weights())))
    return entropies, shifts


def _shift_bits(model: StructuredModel, state: Beam, word: str) -> float:
    """KL(the parses' weights given the word ‖ their weights before it)."""
    prior = state.log_weights()
    joint = prior + model.word_by_parse(state, word)
    posterior = joint - np.logaddexp.reduce(joint)
    return max(0.0, float(np.sum(np.exp(posterior) * (posterior - prior))) / LN_2)


def _next_entropies(model: LanguageModel, words: Sequence[str]) -> list[float]:
    state, entropies = model.start(), []
    for word in words:
        state, _ = model.advance(state, word)
        entropies.append(entropy_bits(model.distribution(state)))
    return entropies
