"""Each word's surprisal in bits, its syntactic part, and what the parser did there."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from slm._core.arrays import Doubles
from slm._core.machine import map_in_threads
from slm.data.blocks import TextBlock
from slm.io.errors import SettingError
from slm.lm.base import LanguageModel, Scores, score_given
from slm.lm.documents import DocumentReader, following
from slm.lm.mixture import simple_members
from slm.lm.structured import StructuredModel, parser_of
from slm.tasks.surprisal.beam import BeamMeasures, measure_beam

LN_2 = math.log(2)

OF_NEXT_WORD = ("entropy", "entropy_reduction", "next_entropy")  # these need whole distributions
OF_BEAM = ("open_nodes", "closed_nodes", "depth", "reanalysis")
MEASURES = (*OF_NEXT_WORD[:2], *OF_BEAM)
_SUMMED = ("surprisal", "syntactic_surprisal", "open_nodes", "closed_nodes", "entropy_reduction")


class Measures(NamedTuple):
    """Of a word, or of several together. What a model cannot give is None."""

    surprisal: float
    unknown: bool
    parse_entropy: float | None = None  # after the word
    syntactic_surprisal: float | None = None
    open_nodes: float | None = None
    closed_nodes: float | None = None
    depth: float | None = None
    reanalysis: float | None = None
    entropy: float | None = None  # of the word after this one
    entropy_reduction: float | None = None

    @property
    def lexical_surprisal(self) -> float | None:
        if self.syntactic_surprisal is None:
            return None
        return max(0.0, self.surprisal - self.syntactic_surprisal)

    @property
    def next_entropy(self) -> float | None:
        return self.entropy

    def unchanged(self) -> "Measures":
        """Of a token that only goes on with this word."""
        changes = (name for name in (*_SUMMED, "reanalysis") if getattr(self, name) is not None)
        return self._replace(**dict.fromkeys(changes, 0.0))  # type: ignore[arg-type]


def checked_measures(names: Iterable[str]) -> tuple[str, ...]:
    chosen = [each for name in names for each in (MEASURES if name == "all" else [name])]
    for name in chosen:
        if name not in MEASURES:
            raise SettingError(
                f"there is no measure {name!r}", f"Choose from {', '.join(MEASURES)}, or all"
            )
    return tuple(dict.fromkeys(chosen))


def combined(parts: Sequence[Measures]) -> Measures:
    """Changes add up, and states are those after the last part."""
    last = parts[-1]
    if len(parts) == 1:
        return last
    names = (name for name in _SUMMED if getattr(last, name) is not None)
    sums = {name: sum(getattr(part, name) for part in parts) for name in names}
    if last.reanalysis is not None:
        sums["reanalysis"] = 1 - math.prod(1 - (part.reanalysis or 0) for part in parts)
    return last._replace(unknown=any(part.unknown for part in parts), **sums)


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


def first_parser(model: LanguageModel) -> StructuredModel | None:
    return next(filter(None, map(parser_of, simple_members(model))), None)


def measure_words(
    model: LanguageModel,
    sentences: Sequence[Sequence[str]],
    entropy: bool,
    threads: int,
    documents: Documents | None = None,
    numbers: Sequence[int] = (),
) -> list[list[Measures]]:
    """`numbers` are of the sentences' documents. A mixture's beam is that of its first parser."""
    block, parser = TextBlock.of(sentences), first_parser(model)
    known: dict[LanguageModel, Scores] = {}
    if parser:
        beam = measure_beam(parser, block, threads)
        known[parser] = parser.scores_of(block, beam.logprobs)
    scores = score_given(model, block, threads, known)
    if documents:
        block.documents = np.array(numbers, np.int64)
        scores = documents.reader.rescore(block, scores)
    columns = [0 - scores.logprobs / LN_2, scores.unknown]
    if parser:
        columns += beam.entropy / LN_2, _syntactic_bits(beam, scores.closed)
        columns += beam.opened, beam.closed, beam.depth, beam.reanalysis
    words = list(map(Measures, *(column.tolist() for column in columns)))
    measures = [words[start : end - 1] for start, end in pairwise([0, *block.ends.tolist()])]
    if not entropy:
        return measures
    models = list(map(documents.model_of, sentences, numbers)) if documents else None
    return map_in_threads(
        lambda at: _with_entropies(models[at] if models else model, sentences[at], measures[at]),
        range(len(sentences)),
        threads,
    )


def _syntactic_bits(beam: BeamMeasures, logprobs: Doubles) -> Doubles:
    """The word has the whole model's probability. Other words share the rest as the parser says."""
    own, parsers = np.exp(logprobs), np.exp(beam.logprobs)
    kin = ((beam.category - parsers) / np.maximum(1 - parsers, 1e-12)).clip(0, 1)
    with np.errstate(divide="ignore"):
        category = np.logaddexp(logprobs, np.log((1 - own).clip(0) * kin))
    bits: Doubles = (0 - category / LN_2).clip(0)
    return bits


def entropy_bits(probabilities: Doubles) -> float:
    possible = probabilities[probabilities > 0]
    return max(0.0, -float(np.sum(possible * np.log2(possible))))


def _with_entropies(
    model: LanguageModel, words: Sequence[str], measures: list[Measures]
) -> list[Measures]:
    state = model.start()
    entropies = [entropy_bits(model.distribution(state))]
    for word in words:
        state, _ = model.advance(state, word)
        entropies.append(entropy_bits(model.distribution(state)))
    return [
        each._replace(entropy=after, entropy_reduction=max(0.0, before - after))
        for each, (before, after) in zip(measures, pairwise(entropies), strict=True)
    ]
