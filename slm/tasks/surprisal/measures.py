"""A word's surprisal, and what the beam of parses says about it. Everything is in bits."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from slm._core.arrays import Doubles
from slm._core.machine import map_in_threads
from slm._core.search import Beam
from slm.data.blocks import TextBlock
from slm.lm.base import LanguageModel
from slm.lm.ensemble import parser_of
from slm.lm.mixture import simple_members
from slm.lm.structured import StructuredModel

LN_2 = math.log(2)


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


def measure_words(
    model: LanguageModel, sentences: Sequence[Sequence[str]], next_entropy: bool, threads: int
) -> list[list[Measures]]:
    """A mixture's beam is that of its first structured member."""
    block = TextBlock.of(sentences)
    scores = model.score_block(block, threads)
    bits = block.by_sentence(0 - scores.logprobs / LN_2)
    unknown = block.by_sentence(scores.unknown)
    parsers = list(filter(None, map(parser_of, simple_members(model))))

    def measure(number: int) -> list[Measures]:
        words = sentences[number]
        columns = [bits[number].tolist(), unknown[number].tolist()]
        nothing = [None] * len(words)
        columns += _beam_measures(parsers[0], words) if parsers else (nothing, nothing)
        columns.append(_next_entropies(model, words) if next_entropy else nothing)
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
